"""The image that users flash, driven over emulated USB and judged by outside verifiers."""

import pytest
from elftools.elf.elffile import ELFFile
from fido2.hid.base import parse_report_descriptor

from dev import build, demo
from dev.bench.commands import after_the_press
from nestkey import boards
from nestkey.ceremonies.client import log_in, register
from nestkey.emulator import CYCLES_PER_MS, EmulatedKey
from nestkey.emulator.chip import RAM_SIZE
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    RK,
    SILENT,
    cancel_a_signature,
    connect,
    each_algorithm,
    longest_silence_ms,
    refused,
    replug,
)

BARE_BOARDS = [name for name in boards.names() if boards.load(name).method != boards.Method.TOCK]


@each_algorithm
def test_it_registers_is_unplugged_and_logs_in(key, ctap, algorithm):
    credential, registration = register(ctap, algorithm)
    assert (registration.fmt, set(registration.att_stmt)) == ("packed", {"alg", "sig"})
    assert longest_silence_ms(key.reports) < 100

    ctap = replug(key)
    login = log_in(ctap, credential)
    assert login.auth_data.is_user_present() and not login.auth_data.is_user_verified()
    assert login.auth_data.counter > registration.auth_data.counter
    assert len(key.presses) == 2
    with refused(ERR.NO_CREDENTIALS):
        log_in(ctap, credential, "other.example")


@pytest.mark.parametrize("board", BARE_BOARDS)
def test_each_boards_image_logs_in_with_its_own_pins_and_start_address(board):
    key = EmulatedKey(build.build(board), board=board, check_alignment=True)
    ctap = connect(key)
    log_in(ctap, register(ctap, HYBRID_87)[0])
    assert key.images[0].start == boards.load(board).image.start
    assert any(lit for _, lit in key.led_changes)


def test_another_key_does_not_know_the_credential(image, ctap):
    credential, _ = register(ctap, ES256)
    with refused(ERR.NO_CREDENTIALS):
        log_in(connect(EmulatedKey(image, seed=1)), credential)


def test_a_login_without_a_press_times_out_after_30_seconds(key, ctap):
    credential, _ = register(ctap, HYBRID_87)
    key.auto_touch = False
    began, writes = key.milliseconds, len(key.chip.flash.operations)
    with refused(ERR.OPERATION_DENIED):
        log_in(ctap, credential)
    assert 30_000 <= key.milliseconds - began < 30_100
    assert longest_silence_ms(key.reports) < 100
    assert len(key.chip.flash.operations) == writes


def test_a_silent_probe_needs_no_press_and_does_not_tick(key, ctap):
    credential, registration = register(ctap, HYBRID_87)
    login = log_in(ctap, credential, options=SILENT)
    assert not login.auth_data.is_user_present()
    assert (login.auth_data.counter, len(key.presses)) == (registration.auth_data.counter, 1)


@pytest.mark.parametrize("hold_ms", [50, 60_000], ids=["earlier", "stuck"])
def test_only_a_fresh_press_counts(key, ctap, hold_ms):
    credential, _ = register(ctap, ES256)
    key.auto_touch = False
    key.wait(100)
    key.press(hold_ms=hold_ms)
    key.wait(100)
    with refused(ERR.OPERATION_DENIED):
        log_in(ctap, credential)


def test_a_cancel_during_signing_ends_the_request(key, ctap):
    assert cancel_a_signature(key, ctap, after_ms=40) < 20


@pytest.mark.parametrize("discoverable", [False, True])
def test_it_asks_at_once_computes_while_it_waits_and_writes_only_after_the_press(
    key, ctap, discoverable
):
    key.auto_touch = False
    first, writes, began = len(key.reports), len(key.chip.flash.operations), key.cycles
    key.press(after_ms=1000)
    register(ctap, HYBRID_87, options=RK if discoverable else None)
    asked = next(report for report in key.reports[first:] if report.from_key)
    lit = next(cycle for cycle, lit in key.led_changes if lit and cycle > began)
    assert asked.data[4:8] == b"\xbb\x00\x01\x02"
    assert max(asked.cycle, lit) - began < 30 * CYCLES_PER_MS
    assert key.chip.flash.operations[writes].cycle > key.presses[-1]
    assert key.cycles - key.presses[-1] < 200 * CYCLES_PER_MS


def test_a_press_during_the_computation_counts(key, ctap):
    key.auto_touch = False
    began = key.milliseconds
    key.press(after_ms=40, hold_ms=30)
    register(ctap, HYBRID_87)
    assert 200 < key.milliseconds - began < 2000


def test_the_image_is_told_of_64_kb_and_links_no_allocator(image, key):
    with image.open("rb") as file:
        elf = ELFFile(file)
        ends = [s["sh_addr"] + s["sh_size"] for s in elf.iter_sections() if s["sh_addr"] >> 28 == 2]
        names = [symbol.name for symbol in elf.get_section_by_name(".symtab").iter_symbols()]
    assert max(ends) <= 0x2000_0000 + RAM_SIZE
    assert not [name for name in names if "__rust_alloc" in name or "malloc" in name]


def test_it_is_a_fido_device_at_a_1_ms_poll_with_the_instruction_cache_on(key):
    identity = key.enumerate()
    assert parse_report_descriptor(identity.report_descriptor) == (64, 64)
    assert identity.interval_ms == 1 and key.chip.nvmc.caches_instructions


def test_the_demo_verifies(image, capsys):
    demo.run(image)
    assert "verified" in capsys.readouterr().out


def test_a_hybrid_87_login_ends_within_150_ms_of_a_press_after_a_second(image):
    assert after_the_press(image, 40)["p95"] <= 150
