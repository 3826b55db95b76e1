"""The watchdog, the fault handler, the LED and the noise source."""

from itertools import pairwise

import pytest
from fido2.hid import CTAPHID

from nestkey.ceremonies.client import log_in, register
from nestkey.emulator import CYCLES_PER_MS, EmulatedKey, Reset
from nestkey.emulator.cycles import SP
from nestkey.emulator.image import readable
from rig import ES256, HYBRID_87, RK, Raw, connect, login_request, refused, replug

RAM_START = 0x2000_0000


def while_signing(image):
    key = EmulatedKey(image, hard_faults=True)
    ctap = connect(key)
    credential, _ = register(ctap, HYBRID_87, options=RK)
    key.wait(100)
    Raw(ctap.device).send(CTAPHID.CBOR, login_request(credential))
    key.wait(30)
    while key.chip.nvic.active:
        key.wait(0.01)
    return key, credential


def test_an_idle_key_feeds_the_watchdog_and_a_hung_one_is_reset(image):
    key, credential = while_signing(image)
    resets = len(key.chip.resets)
    key.wait(20_000)
    assert len(key.chip.resets) == resets
    spare = 0x9_0000
    key.flash[spare : spare + 6] = b"\x62\xb6\x30\xbf\xfd\xe7"  # CPSIE, then WFI for ever
    while key.chip.nvic.active:
        key.wait(0.01)
    key.chip.cpu.jump(spare)
    assert key.wait_until(lambda: key.chip.resets[-1][1] == Reset.WATCHDOG, 17_000)
    log_in(connect(key), credential)


@pytest.mark.parametrize("cause", ["panic", "overflow"])
def test_a_fault_wipes_ram_flickers_and_resets_with_the_store_whole(image, cause):
    key, credential = while_signing(image)
    flash, resets, changes = bytes(key.flash), len(key.chip.resets), len(key.led_changes)
    if cause == "panic":
        symbols = key.images[0].symbols
        key.chip.cpu.jump(
            next(symbols[it].start for it in symbols if readable(it).endswith("panic_fmt"))
        )
    else:
        # As if the caller had used all but 8 bytes of the stack.
        key.chip.cpu.set(SP, RAM_START + 8)
    key.wait(100)
    assert not any(key.ram[: key.chip.stack_top - RAM_START - 256]) and not any(key.ram[-4096:])
    assert key.wait_until(lambda: len(key.chip.resets) > resets, 2000)
    assert len(key.led_changes) - changes >= 6 and key.flash == flash
    log_in(connect(key), credential, discover=True)


def test_a_wink_is_one_flash_and_a_prompt_blinks(key, ctap):
    def phases():
        cycles = [cycle for cycle, _ in key.led_changes]
        key.led_changes.clear()
        return {round((b - a) / CYCLES_PER_MS / 50) * 50 for a, b in pairwise(cycles)}

    key.auto_touch = False
    phases()
    ctap.device.wink()
    key.wait(2000)
    assert phases() == {1000}
    Raw(ctap.device).send(CTAPHID.CBOR, b"\x0b")
    key.wait(2000)
    assert phases() == {250}


@pytest.mark.parametrize("from_the_start", [False, True])
@pytest.mark.parametrize(
    "spoil", [lambda rng: rng.stick(0xA5), lambda rng: rng.bias(0.9)], ids=["stuck", "biased"]
)
def test_a_bad_noise_source_stops_registrations_and_not_logins(key, ctap, spoil, from_the_start):
    credential, _ = register(ctap, HYBRID_87)
    spoil(key.chip.rng)
    ctap = replug(key) if from_the_start else ctap
    for options in None, RK:
        with refused(0xE3):
            register(ctap, ES256, options=options)
    log_in(ctap, credential)
    key.led_changes.clear()
    key.wait(1000)
    assert len(key.led_changes) > 10


@pytest.mark.parametrize("runs_in_sleep", [False, True])
def test_a_watchdog_that_other_firmware_left_running_is_waited_out(key, runs_in_sleep):
    crv, config, start = 0x504, 0x50C, 0x000
    for register_offset, value in (crv, 3276), (config, runs_in_sleep), (start, 1):
        key.chip.watchdog.write(register_offset, value)
    assert key.wait_until(lambda: key.usb.identity, 1000)
    assert key.chip.resets[-1][1] == Reset.WATCHDOG
    ctap = connect(key)
    log_in(ctap, register(ctap, ES256)[0])
