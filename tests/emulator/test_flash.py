"""The flash controller's rules and times, and what a power cut leaves."""

import pytest

from nestkey.emulator import CYCLES_PER_MS, EmulatorError, PowerCut, Violation

PAGE = 0x80000
WRITABLE = "poke 0x4001E504, 1"
ERASABLE = "poke 0x4001E504, 2"
ERASE = f"{ERASABLE}; poke 0x4001E508, {PAGE}"
ERASE_10_MS = f"{ERASABLE}; poke 0x4001E518, {PAGE}"
BLANK = b"\xff" * 4096


def write(value, address=PAGE):
    return f"{WRITABLE}; poke {address}, {value}"


def protect(start=PAGE, size=4096, permission=2, region=0):
    first = 0x4001_E800 + 16 * region
    return f"poke {first}, {start}; poke {first + 4}, {size}; poke {first + 8}, {permission}"


def page(key):
    return bytes(key.flash[PAGE : PAGE + 4096])


def test_a_write_only_clears_bits_and_stalls_the_core(boot):
    key = boot(f"{write(0xFFFF00F0)}; {write(0x0FFFFFFF)}; isb; peek {PAGE}; note r0")
    key.wait(1)
    assert key.notes == [0x0FFF00F0]
    assert key.chip.nvmc.stalled == 2 * 41 * 64


def test_an_erase_takes_85_ms_and_allows_two_more_writes(boot):
    key = boot(f"{write(0)}; {write(0)}; {ERASE}; {write(3)}; {write(1)}; mark 1")
    key.wait_until(lambda: key.notes, 100)
    assert key.milliseconds == pytest.approx(85.16, abs=0.01)
    assert page(key) == b"\1\0\0\0" + BLANK[4:]
    assert key.chip.flash.erases == {PAGE: 1}


def test_partial_erases_add_up(boot):
    key = boot(f"{write(0)}; .rept 9; {ERASE_10_MS}; .endr; {write(5)}")
    key.wait(100)
    assert page(key) == b"\5\0\0\0" + BLANK[4:]
    assert key.chip.nvmc.stalled // CYCLES_PER_MS == 90


REFUSED = {
    "third write": f"{write(3)}; {write(3)}; {write(3)}",
    "third write to the word at 0x0": f"{write(0, 0)}; {write(0, 0)}",
    "writing is not enabled": f"poke {PAGE}, 0",
    "erasing is not enabled": f"poke 0x4001E508, {PAGE}",
    "write of 1 bytes": f"{WRITABLE}; ldr r0, ={PAGE}; strb r0, [r0]",
    "0x80002 is not the start": write(0, PAGE + 2),
    "0x80004 is not the start": f"{ERASABLE}; poke 0x4001E508, {PAGE + 4}",
    "0x100000 is not the start": f"{ERASABLE}; poke 0x4001E508, 0x100000",
    "erase did not finish": f".rept 8; {ERASE_10_MS}; .endr; {write(0)}",
    "0x80ffc, which ACL protects": f"{protect()}; {write(0, PAGE + 4092)}",
    "0x80000, which ACL protects": f"{protect(region=7)}; {ERASE_10_MS}",
    "not whole pages": protect(size=100),
    "more than half the flash": protect(size=0x81000),
    "blocks reading": protect(permission=4),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_would_harm_the_flash_is_refused(boot, message):
    with pytest.raises(Violation, match=message):
        boot(REFUSED[message]).wait(100)


def test_a_protected_region_faults_cannot_be_moved_and_lasts_until_a_reset(boot):
    first_boot = f"{protect()}; {protect(start=0)}; {write(1, PAGE + 4096)}; {write(0)}; b ."
    key = boot(
        f"peek 0x40000400; cbnz r0, 1f; {first_boot}; 1: {write(7)}",
        hard_fault="peek 0x4001E800; note r0; poke 0xE000ED0C, 0x05FA0004; b .",
        hard_faults=True,
    )
    key.wait(1)
    assert key.notes == [PAGE] and len(key.chip.faults) == 1
    assert page(key) == b"\7\0\0\0" + BLANK[4:] and key.flash[PAGE + 4096] == 1
    assert key.chip.nvmc.acl.write_protected == []


def cut(key, operations, seed):
    key.chip.flash.cut_after(operations, seed)
    with pytest.raises(PowerCut):
        key.wait(200)


def test_a_cut_tears_one_word_and_nothing_runs_after_it(boot):
    key = boot(f"{ERASE}; {write(0)}; {write(0xFF, PAGE + 4)}; {write(0, PAGE + 8)}")
    torn = set()
    for seed in range(20):
        cut(key, 2, seed)
        assert page(key)[:5] == b"\0\0\0\0\xff"
        assert page(key)[8:] == BLANK[8:]
        torn.add(page(key)[5:8])
        with pytest.raises(EmulatorError, match="power_cycle"):
            key.wait(1)
        key.power_cycle()
    assert {b"\0\0\0", b"\xff\xff\xff"} < torn


def test_a_cut_leaves_a_page_half_erased_until_it_is_erased_again(boot):
    key = boot(f"peek {PAGE + 4096}; adds r0, #1; bne 1f; {ERASE}; 1: {write(0)}")
    pages = set()
    for seed in range(10):
        key.flash[PAGE : PAGE + 4096] = bytes(4096)
        cut(key, 0, seed)
        pages.add(page(key))
        key.power_cycle()
    assert pages - {BLANK, bytes(4096)}
    key.flash[PAGE + 4096] = 0
    with pytest.raises(Violation, match="erase did not finish"):
        key.wait(1)


def test_an_erase_starts_over_after_a_power_cycle(boot):
    key = boot(f".rept 5; {ERASE_10_MS}; .endr")
    key.wait(100)
    key.power_cycle()
    key.wait(100)
    assert not key.chip.flash.erases


def test_code_that_was_rewritten_runs_as_it_now_is(boot):
    returns = "0x47702000 + {}".format  # movs r0, #n; bx lr
    call = f"isb; ldr r0, ={PAGE + 1}; blx r0; note r0"
    key = boot(f"{write(returns(1))}; {call}; {ERASE}; {write(returns(2))}; {call}")
    key.wait(100)
    assert key.notes == [1, 2]
