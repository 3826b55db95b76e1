"""The model is as strict as the kernel. Each case puts other code at the app's entry."""

import pytest

from nestkey.emulator import Fault
from nestkey.emulator.tock import TockKey
from thumb import SPIN, setting

RAM, ALARM, HID, STORAGE = 0x2002_0000, 0, 0x40004, 0x50001
LOAD, STORE, VMOV = b"\x00\x68", b"\x00\x60", b"\x00\xee\x10\x0a"


def svc(kind, *values):
    return setting(*values) + bytes([kind, 0xDF])


BRK = svc(5, 0, RAM + 0x1000)


def run(key, code):
    entry = key.kernel.bundle.entry & ~1
    key.kernel.cpu.flash[entry : entry + len(code) + 2] = code + SPIN
    key.wait(1)


@pytest.mark.parametrize(
    "code",
    [
        setting(0x100) + LOAD,
        setting(0x9_0000) + LOAD,
        setting(0x4_0200) + STORE,
        setting(0x2000_0000) + LOAD,
        setting(0x4000_0000) + LOAD,
        BRK + setting(RAM + 0x1000) + LOAD,
        setting(RAM + 64) + STORE + BRK,
        svc(3, HID, 0, RAM + 64, 64),
        BRK + svc(3, HID, 0, RAM + 64, 63) + svc(2, HID, 2),
        VMOV,
        svc(7),
        svc(2, HID, 9),
    ],
    ids=range(12),
)
def test_what_the_kernel_forbids_is_a_fault(key, code):
    with pytest.raises(Fault):
        run(key, code)


def test_a_write_is_cut_to_512_bytes_stalls_and_calls_back_only_in_yield(key):
    upcall = (key.kernel.bundle.entry & ~1) + 0x200
    key.kernel.cpu.flash[upcall : upcall + 2] = b"\x06\xdf"  # exit
    run(
        key,
        BRK
        + svc(1, STORAGE, 1, upcall | 1, 0)
        + svc(4, STORAGE, 0, RAM + 64, 1000)
        + svc(2, STORAGE, 3, 0, 1000),
    )
    key.wait(10)
    assert key.storage.memory[:1000] == key.kernel.cpu.read(RAM + 64, 512) + b"\xff" * 488
    assert key.milliseconds > 137 and key.kernel.exit is None


@pytest.mark.parametrize(
    ("setup", "call", "cycles"),
    [
        (b"", svc(2, ALARM, 2), 2_156),
        (svc(3, HID, 1, RAM + 64, 64), svc(2, HID, 1), 7_264),
        (svc(3, STORAGE, 0, RAM + 64, 8), svc(2, STORAGE, 2, 0, 8), 50_637),
    ],
    ids=["any", "send", "read"],
)
def test_a_call_costs_what_it_did_on_the_kernel(tab, setup, call, cycles):
    def until_exit(code):
        key = TockKey(tab)
        run(key, BRK + setup + code + svc(6))
        return key.busy_cycles

    assert until_exit(call) - until_exit(b"") == pytest.approx(cycles, abs=30)
