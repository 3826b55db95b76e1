"""Ctrl-C, or an error in one of our hooks, must come out of the engine and end the run."""

import gc
import signal

import pytest

from nestkey.emulator import cycles

FLASH_IS_READY = 0x4001E400
#: What calls back into Python, after a long time in native code.
CALLBACKS = {
    "a register's read": f"peek {FLASH_IS_READY}",
    "a register's write": "poke 0x4001E504, 1",
    "a store to flash": "str r5, [r5]; adds r5, #4",
}


@pytest.fixture
def ctrl_c_soon():
    """The signal comes after 5 ms of this process's own work, however busy the machine is."""
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    gc.disable()  # Python would drop the interrupt in an earlier test's finaliser.
    yield lambda: signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    gc.enable()
    signal.signal(signal.SIGVTALRM, usual)


@pytest.mark.parametrize("callback", CALLBACKS)
def test_ctrl_c_in_native_code_ends_the_run(boot, ctrl_c_soon, callback):
    program = f"""poke 0x4001E504, 1; ldr r5, =0x80000
        1: movw r4, #2000; 2: subs r4, #1; bne 2b; {CALLBACKS[callback]}; b 1b"""
    for _ in range(5):
        key = boot(program)
        key.wait(1)
        with pytest.raises(KeyboardInterrupt):
            ctrl_c_soon()
            key.wait(5_000)


@pytest.mark.parametrize("program", ["mark 1", "wfe"])
def test_a_block_that_could_not_be_priced_does_not_run_for_free(boot, monkeypatch, program):
    key = boot(program)
    monkeypatch.setattr(cycles, "analyse", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        key.wait(1)


def test_a_finalisers_error_is_not_taken_for_a_hooks(boot, monkeypatch):
    class Garbage:
        def __del__(self):
            raise ValueError

    analyse, reported = cycles.analyse, []
    monkeypatch.setattr(cycles, "analyse", lambda code: Garbage() and analyse(code))
    monkeypatch.setattr("sys.unraisablehook", lambda it: reported.append(it.exc_type))
    key = boot("mark 1")
    key.wait(1)
    assert key.notes == [1] and set(reported) == {ValueError}


def test_an_error_in_a_store_to_flash_is_not_taken_for_the_firmwares_fault(boot):
    key = boot("poke 0x4001E504, 1; poke 0x80000, 0")
    key.chip.flash.watchers.append(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        key.wait(1)
