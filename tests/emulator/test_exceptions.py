"""Interrupts, sleep, faults and resets."""

import pytest

from nestkey.emulator import Fault, Reset, Violation

ENABLE = "poke 0xE000E100, 0x300000"  # the software interrupts 20 and 21
PEND_20 = "poke 0xE000EF00, 20; isb"
PEND_21 = "poke 0xE000E200, 0x200000; isb"
FPU_ON = "poke 0xE000ED88, 0xF00000; isb"
NOTE_EXCEPTION = "mrs r0, ipsr; note r0; bx lr"
RESET = "poke 0xE000ED0C, 0x05FA0004; b ."


def run(key, milliseconds=1):
    key.wait(milliseconds)
    return key.notes


def test_an_interrupt_runs_between_two_instructions(boot):
    assert run(boot(f"{ENABLE}; mark 1; {PEND_20}; mark 2", NOTE_EXCEPTION)) == [1, 36, 2]


def test_a_disabled_interrupt_stays_pending(boot):
    key = boot(f"{PEND_20}; mark 1; {ENABLE}; isb; mark 2", NOTE_EXCEPTION)
    assert run(key) == [1, 36, 2]


@pytest.mark.parametrize(
    ("mask", "unmask"),
    [
        ("cpsid i", "cpsie i"),
        ("movs r0, #0x20; msr basepri, r0", "movs r0, #0; msr basepri, r0"),
    ],
)
def test_a_masked_interrupt_waits(boot, mask, unmask):
    main = f"poke 0xE000E414, 0x20; {ENABLE}; {mask}; {PEND_20}; mark 1; {unmask}; mark 2"
    assert run(boot(main, NOTE_EXCEPTION)) == [1, 36, 2]


def test_leaving_a_nested_critical_section_keeps_the_interrupt_waiting(boot):
    inner = "mrs r4, primask; cpsid i; msr primask, r4; isb"
    main = f"{ENABLE}; cpsid i; {PEND_20}; {inner}; mark 1; cpsie i; mark 2"
    assert run(boot(main, NOTE_EXCEPTION)) == [1, 36, 2]


@pytest.mark.parametrize(
    ("priorities", "order"), [(0x2040, [36, 37, 0]), (0x4020, [36, 0, 37]), (0x2030, [36, 0, 37])]
)
def test_only_a_higher_priority_in_the_top_three_bits_preempts(boot, priorities, order):
    handler = f"mrs r0, ipsr; note r0; cmp r0, #36; it ne; bxne lr; {PEND_21}; mark 0; bx lr"
    assert run(boot(f"poke 0xE000E414, {priorities}; {ENABLE}; {PEND_20}", handler)) == order


def test_registers_flags_and_a_misaligned_stack_survive_an_interrupt(boot):
    main = f"""{FPU_ON}; {ENABLE}; push {{r0}}
        movs r0, #7; mov r12, r0; vmov s3, r0; cmp r0, #7
        {PEND_20}
        mrs r4, apsr; note r4; note r12; vmov r0, s3; note r0; mov r0, sp; note r0"""
    handler = "mov r0, sp; note r0; note lr; movs r0, #1; mov r12, r0; vmov s3, r0; bx lr"
    frame, link = 0x2000_7FF8 - 26 * 4, 0xFFFF_FFE9
    assert run(boot(main, handler)) == [frame, link, 0x6000_0000, 7, 7, 0x2000_7FFC]


def test_a_line_that_stays_high_interrupts_again(boot):
    handler = (
        """mark 1; cmp r2, #3; it lo; bxlo lr; poke 0x4000D004, 1; poke 0x4000D100, 0; bx lr"""
    )
    main = "poke 0xE000E100, 1 << 13; poke 0x4000D304, 1; poke 0x4000D000, 1"
    assert run(boot(main, handler)) == [1, 1, 1]


def test_conditions_hold_after_register_and_flash_accesses_inside_an_it_block(boot):
    main = """poke 0x4001E504, 1; ldr r5, =0x4001E400; ldr r6, =0x80000; movs r7, #3
        1: movs r4, #0; cmp r4, #0
        ite eq; ldreq r0, [r5]; movne r0, #0; b 2f
        2: adds r4, #1; adds r4, #1; cmp r4, r4
        ite eq; streq r0, [r6]; movne r0, #0; b 3f
        3: adds r4, #1; adds r4, #1; note r4; adds r6, #4; subs r7, #1; bne 1b"""
    assert run(boot(main)) == [4, 4, 4]


def test_wfe_sleeps_unless_an_event_was_sent(boot):
    assert run(boot("sev; wfe; mark 1; wfe; mark 2")) == [1]


def test_wfi_wakes_for_an_interrupt_that_primask_holds_back(boot):
    main = """cpsid i; poke 0xE000E100, 1 << 13; poke 0x4000D304, 1; poke 0x4000D200, 1
        poke 0x4000D000, 1; wfi; mark 1; cpsie i; isb; mark 3"""
    key = boot(main, "poke 0x4000D100, 0; mark 2; bx lr")
    assert run(key, 0.02) == []
    assert run(key) == [1, 2, 3]


def test_sleep_takes_time_but_no_work(boot):
    key = boot("")
    key.wait(3_600_000)
    assert key.milliseconds == 3_600_000
    assert key.busy_cycles < 10


FAULTS = {
    "FPU instruction with the FPU off": "vmov s0, r0",
    "read from 0x20010000": "peek 0x20010000",
    "write to 0x1ffffffc": "ldr r0, =0x20000000; mov sp, r0; push {r0}",
    "jump to 0x20000000": "ldr r0, =0x20000001; bx r0",
    "read from 0x40008504": "peek 0x40008504",
    "Invalid instruction": "udf #0",
    "breakpoint": "bkpt",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_stops_the_run_and_names_the_function(boot, message):
    with pytest.raises(Fault, match=f"{message}.* start "):
        run(boot(FAULTS[message]))


@pytest.mark.parametrize("message", FAULTS)
def test_on_request_a_fault_goes_to_the_handler(boot, message):
    key = boot(FAULTS[message], hard_fault="mrs r0, ipsr; note r0; 1: wfi; b 1b", hard_faults=True)
    assert run(key) == [3]
    assert len(key.chip.faults) == 1


def test_a_fault_in_the_fault_handler_locks_up_and_resets(boot):
    main = "peek 0x40000400; note r0; cbnz r0, 1f; udf #0; 1:"
    key = boot(main, hard_fault="udf #0", hard_faults=True)
    assert run(key) == [0, Reset.LOCKUP]


def test_a_software_reset_keeps_ram_and_resets_the_core_and_peripherals(boot):
    main = f"""peek 0x4001E540; note r0; mrs r0, primask; note r0; mrs r0, ipsr; note r0
        peek 0x40000400; note r0; cbnz r0, 1f
        poke 0x4001E540, 1; {ENABLE}; {PEND_20}; 1:"""
    assert run(boot(main, f"cpsid i; {RESET}")) == [0, 0, 0, 0, 0, 0, 0, Reset.SOFTWARE]


def test_a_power_cycle_leaves_garbage_in_ram(boot):
    key = boot("")
    key.ram[:64] = bytes(64)
    key.power_cycle()
    assert len(set(key.ram[:64])) > 32


@pytest.mark.parametrize(
    "access",
    [
        "peek 0xE000E010",
        "poke 0xE000ED10, 4",
        "poke 0xE000ED08, 0x80",
        "poke 0xE000ED0C, 4",
        "peek 0x4000D50C",
        "poke 0x40011508, 1",
    ],
)
def test_a_register_or_value_that_the_model_lacks_is_refused(boot, access):
    with pytest.raises(Violation, match="model lacks"):
        run(boot(access))


def test_stack_peaks_count_the_thread_and_its_interrupts(boot):
    main = f"{ENABLE}; sub sp, #400; add sp, #400; {PEND_20}"
    key = boot(main, "sub sp, #200; add sp, #200; bx lr")
    run(key)
    assert key.peak_stack == 400
    assert key.worst_stack == 400 + 4 + 26 * 4 + 200
