"""The USB controller's rules. tests/image shows it at work with a whole firmware."""

import pytest

from nestkey.emulator import Violation

CRYSTAL = "poke 0x40000000, 1; await 0x40000100"
ENABLE = "poke 0x40027500, 1; await 0x40027158; await 0x40000124"
PULL_UP = "poke 0x40027504, 1"
ON = f"{CRYSTAL}; {ENABLE}; poke 0x40027510, 3"


def send(address=0x2000_0000, length=64):
    return f"poke 0x40027614, {address}; poke 0x40027618, {length}; poke 0x40027008, 1"


REFUSED = {
    "without the crystal": f"{ENABLE}; {PULL_UP}",
    "in use without the crystal": f"{ON}; {PULL_UP}; poke 0x40000004, 1",
    "before the controller and its supply": f"{CRYSTAL}; poke 0x40027500, 1; {PULL_UP}",
    "while the controller is off": send(),
    "DMA at 0x100, outside RAM": f"{ON}; {send(address=0x100)}",
    "DMA at 0x2000ffe0, outside RAM": f"{ON}; {send(address=0x2000_FFE0)}",
    "more than a packet": f"{ON}; {send(length=65)}",
    "host has not taken": f"{ON}; {send()}; {send()}",
    "did not finish a control transfer": f"{ON}; {PULL_UP}",
    "stalled request 6": f"{ON}; {PULL_UP}; await 0x4002715C; poke 0x40027054, 1",
    "did not appear on USB": ON,
    "before it is selected": f"{ON}; poke 0x4002750C, 0x181",
    "read of 1 bytes": "ldr r0, =0x40027500; ldrb r0, [r0]",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_a_board_or_a_host_would_not_tolerate_is_refused(boot, message):
    with pytest.raises(Violation, match=message):
        boot(REFUSED[message]).enumerate()
