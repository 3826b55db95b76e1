"""Clocks, the watchdog, the RNG, pins, UICR and the factory bootloader."""

import pytest
from intelhex import IntelHex

from nestkey.emulator import CYCLES_PER_MS, EmulatedKey, EmulatorError, Reset, Violation
from nestkey.emulator.image import Image

LFCLK = "poke 0x40000008, 1; await 0x40000104"
RESET = "poke 0xE000ED0C, 0x05FA0004; b ."
WATCHDOG = "poke 0x40010504, 3276; poke 0x40010000, 1"  # 100 ms
FIRST_BOOT_ONLY = "peek 0x40000400; cmp r0, #0; bne 8f"
RNG = """poke 0x4000D504, 1; poke 0x4000D000, 1; movs r4, #200
    1: await 0x4000D100; poke 0x4000D100, 0; peek 0x4000D508; note r0; subs r4, #1; bne 1b"""


def reasons(key):
    return [reason for _, reason in key.chip.resets[1:]]


def alarm(tick):
    return f"""{LFCLK}; poke 0xE000E100, 1 << 17; poke 0x40011000, 1
        poke 0x40011540, {tick}; poke 0x40011304, 0x10000"""


NOTE_COUNTER = "poke 0x40011140, 0; peek 0x40011504; note r0; bx lr"


def test_the_rtc_matches_on_time_and_again_after_it_wraps(boot):
    key = boot(alarm(32768), NOTE_COUNTER)
    assert key.wait_until(lambda: key.notes, 2000)
    assert key.milliseconds == pytest.approx(1001, abs=0.1)
    key.wait(513_000)
    assert key.notes == [32768, 32768]


def test_the_rtc_misses_a_match_on_the_next_tick(boot):
    key = boot(alarm(1), NOTE_COUNTER)
    key.wait(1000)
    assert key.notes == []


def test_the_rtc_needs_its_clock(boot):
    with pytest.raises(Violation, match="low-frequency clock"):
        boot("poke 0x40011000, 1").wait(1)


def test_the_watchdog_runs_through_a_software_reset_and_keeps_its_settings(boot):
    key = boot(f"{FIRST_BOOT_ONLY}; {WATCHDOG}; poke 0x40010504, 99999; {RESET}")
    key.wait(1000)
    assert reasons(key) == [Reset.SOFTWARE, Reset.WATCHDOG]
    assert key.chip.resets[-1][0] / CYCLES_PER_MS == pytest.approx(100, abs=0.1)
    assert not key.chip.watchdog.runs


@pytest.mark.parametrize(("value", "bites_at"), [(0x6E524635, 151), (1, 100)])
def test_only_the_right_value_feeds_the_watchdog(boot, value, bites_at):
    key = boot(f"{WATCHDOG}; {alarm(1638)}", f"poke 0x40010600, {value}; {NOTE_COUNTER}")
    key.wait_until(lambda: reasons(key), 1000)
    assert key.milliseconds == pytest.approx(bites_at, abs=0.2)


@pytest.mark.parametrize(("rest", "bites"), [("", False), ("b .", True)], ids=["asleep", "awake"])
def test_a_watchdog_can_pause_while_the_core_sleeps(boot, rest, bites):
    key = boot(f"{FIRST_BOOT_ONLY}; poke 0x4001050C, 0; {WATCHDOG}; {rest}")
    key.wait(300)
    assert reasons(key) == [Reset.WATCHDOG] * bites


@pytest.mark.parametrize("reason", Reset, ids=lambda it: it.name)
def test_only_a_software_reset_or_a_lockup_keeps_gpregret2(boot, reason):
    key = boot("peek 0x40000520; note r0; poke 0x40000520, 0x156")
    key.wait(1)
    key.chip.request_reset(reason)
    key.wait(1)
    assert key.notes == [0, 0x56 * (reason in (Reset.SOFTWARE, Reset.LOCKUP))]


def test_a_board_runs_on_and_is_told_when_vbus_goes_and_returns(boot):
    status = "peek 0x40000438; note r0"
    gone = f"await 0x40000120; poke 0x4000011C, 0; {status}"
    key = boot(f"{status}; {gone}; await 0x4000011C; {status}")
    for step in key.unplug, key.plug:
        key.wait(1)
        step()
    key.wait(1)
    assert (key.notes, reasons(key)) == ([1, 0, 1], [])


def draw(key):
    key.wait_until(lambda: len(key.notes) == 200, 100)
    return key.notes


def test_the_rng_follows_its_seed_and_takes_120_microseconds_a_byte(boot):
    first, again, other = (boot(RNG, seed=seed) for seed in (1, 1, 2))
    before = draw(first)
    assert before == draw(again) != draw(other)
    assert first.milliseconds == pytest.approx(24, abs=0.3)
    first.power_cycle()
    assert draw(first) != before


def test_the_rng_can_stick_or_lean(boot):
    key = boot(RNG)
    key.chip.rng.stick(0x5A)
    assert set(draw(key)) == {0x5A}
    key.power_cycle()
    key.chip.rng.bias(0.9)
    assert sum(map(int.bit_count, draw(key))) / 1600 == pytest.approx(0.9, abs=0.03)


def test_a_press_sets_the_latch_and_interrupts(boot):
    main = """poke 0x50000524, 1; poke 0x5000072C, 0x3000C; peek 0x50000510; note r0
        poke 0x40006304, 1 << 31; poke 0xE000E100, 1 << 6"""
    key = boot(
        main, "poke 0x4000617C, 0; peek 0x50000510; note r0; peek 0x50000520; note r0; bx lr"
    )
    key.press(after_ms=5)
    key.wait(100)
    assert key.notes == [1 << 11, 0, 1 << 11]
    assert key.presses == [5 * CYCLES_PER_MS]


def test_the_button_floats_without_a_pull_up(boot):
    with pytest.raises(Violation, match="floats"):
        boot("poke 0x5000072C, 0; peek 0x50000510").wait(1)


def test_only_the_boards_own_led_pin_may_be_driven(boot):
    main = "poke 0x50000734, 3; poke 0x50000508, 1 << 13; poke 0x5000050C, 1 << 13"
    key = boot(main)
    key.wait(1)
    assert [lit for _, lit in key.led_changes] == [True, False, True]
    with pytest.raises(Violation, match=r"P0\.13 is driven"):
        boot(main, board="nrf52840-mdk").wait(1)


def test_a_button_on_the_reset_pin_resets_the_chip(boot):
    uicr = "poke 0x4001E504, 1; poke 0x10001200, 18; poke 0x10001204, 18"
    key = boot(f"{FIRST_BOOT_ONLY}; {uicr}; {RESET}", board="nrf52840-mdk")
    key.press(after_ms=5)
    key.wait(10)
    assert reasons(key) == [Reset.SOFTWARE, Reset.PIN]


@pytest.mark.parametrize(
    ("build_code", "uicr", "software", "is_open"),
    [
        ("D0", 0xFF, "", True),
        ("D0", 0x00, "", False),
        ("F0", 0xFF, "poke 0x40000558, 0x5A", False),
        ("F0", 0x5A, "", False),
        ("F0", 0x5A, "poke 0x40000558, 0x5A", True),
        ("F0", 0x5A, "poke 0x40000550, 0; poke 0x40000558, 0x5A", False),
    ],
)
def test_the_debug_port_follows_the_build_code(boot, build_code, uicr, software, is_open):
    main = f"poke 0x4001E504, 1; poke 0x10001208, {uicr}; {RESET}"
    key = boot(f"peek 0x40000400; cbnz r0, 1f; {main}; 1: {software}", build_code=build_code)
    key.wait(1)
    assert key.chip.debug_port_is_open == is_open


DONGLE = {"board": "nrf52840-dongle", "origin": 0x1000}
PEND = "poke 0xE000E100, 1 << 20; poke 0xE000EF00, 20; isb"


def test_a_factory_bootloader_starts_the_image_and_forwards_interrupts(boot):
    key = boot(f"peek 0x10001014; note r0; {PEND}", "mark 1; bx lr", **DONGLE)
    key.wait(1)
    assert key.notes == [0xE0000, 1]


def test_forwarding_needs_its_word_of_ram_unless_vtor_is_set(boot):
    with pytest.raises(Violation, match="VTOR is not set"):
        boot(f"poke 0x20000000, 0; {PEND}", **DONGLE).wait(1)
    key = boot(f"poke 0x20000000, 0; poke 0xE000ED08, 0x1000; {PEND}", "mark 1; bx lr", **DONGLE)
    key.wait(1)
    assert key.notes == [1]


def test_the_factory_bootloader_may_not_be_touched(boot):
    with pytest.raises(Violation, match="factory bootloader"):
        boot("poke 0x4001E504, 2; poke 0x4001E508, 0xFF000", **DONGLE).wait(1)
    with pytest.raises(EmulatorError, match="factory bootloader"):
        boot("", board="nrf52840-dongle", origin=0xF00)


def test_an_elf_and_a_hex_file_with_uicr_share_one_flash(assemble, tmp_path):
    first = assemble(".word 0x20008000, start; function start; ldr r0, =0x9001; bx r0")
    second = assemble("peek 0x10001080; ldr r1, =0x20000000; str r0, [r1]; b .", origin=0x9000)
    contents = IntelHex()
    for address, data in (Image(second).segments | {0x1000_1080: b"nest"}).items():
        contents.puts(address, data)
    contents.write_hex_file(tmp_path / "second.hex", eolstyle="CRLF")
    key = EmulatedKey(first, tmp_path / "second.hex")
    key.wait(0.01)
    assert key.ram[:4] == b"nest"


@pytest.mark.parametrize("contents", [b"", b"hello", b"\x7fELF\x01\x01", b"\xff\xfe\0\0", b":10"])
def test_a_file_that_is_no_image_is_named(tmp_path, contents):
    (tmp_path / "notes").write_bytes(contents)
    with pytest.raises(EmulatorError, match="notes"):
        EmulatedKey(tmp_path / "notes")
