"""The cycle model, the checks around a call, and traces."""

import pytest

from nestkey.emulator import Fault, Violation
from nestkey.emulator.routine import Misaligned
from nestkey.emulator.trace import Division

#: r0 points at a buffer, and r1 is zero.
CYCLES = {
    "adds r2, r2, r3; eor r2, r2, r3, ror #7": 2,
    "mul r2, r2, r3; umaal r2, r3, r1, r1; smlal r2, r3, r1, r1": 3,
    "ldr r2, [r0]": 2,
    "ldr r2, [r0]; ldr.w r3, [r0, #4]; ldrb r12, [r0, r1]": 4,
    "ldr r2, [r0]; ldr r3, [r0, r2]": 4,
    "ldr r2, [r0]; nop; ldr r3, [r0]": 5,
    "str r2, [r0, #4]; strb.w r2, [r0, #8]": 2,
    "str r2, [r0, r1]": 2,
    "ldr r2, [r0]; str r3, [r0, r1]": 3,
    "ldrd r2, r3, [r0]; strd r2, r3, [r0]": 6,
    "ldm r0, {r1-r3}; stm r0!, {r1, r2}": 7,
    "push {r4-r11}; pop {r4-r11}": 18,
    "vldr s0, [r0]; vstr s0, [r0]": 4,
    "vmov s0, r2; vmov r2, r3, s0, s1": 3,
    "vpush {s16-s19}; vpop {s16-s19}": 10,
    "udiv r2, r0, r0; sdiv r2, r0, r0": 14,
    "b 1f; nop; 1:": 3,
    "cmp r1, #0; bne 1f; nop; 1:": 3,
    "movs r1, #10; 1: subs r1, #1; bne 1b": 1 + 10 * 2 + 9 * 2,
    "cmp r1, #0; it eq; moveq r2, r3": 2,
    "cmp.w r1, #0; it eq; moveq r2, r3": 3,
    "cmp r1, #0; itt ne; movne r2, r3; ldrne r2, [r0]": 4,
    ".rept 1200; ldr.w r2, [r0]; .endr": 1201,
}
RETURN = 3
STACKS = {
    "push {r4, lr}; pop {r4, lr}": 8,
    "sub sp, #4000; add sp, #4000": 4000,
    "sub.w sp, sp, #0x10000; add.w sp, sp, #0x10000": 0x10000,
    "mov r2, #800; sub sp, sp, r2; b 1f; 1: add sp, r2": 800,
    "vpush {d8}; str r4, [sp, #-4]!; ldr r4, [sp], #4; vpop {d8}": 12,
}
VIOLATIONS = {
    "movs r4, #0": "callee-saved",
    "vmov s16, r0": "callee-saved",
    "sub sp, #8": "callee-saved",
    "strb r1, [r0, #16]": "outside a buffer",
    "strb r1, [r0, #-1]": "outside a buffer",
    "strb r0, [r2]": "read-only",
    "bkpt": "panicked",
}
SNIPPETS = [*CYCLES, *STACKS, *VIOLATIONS, "ldrd r2, r3, [r0]"]


@pytest.fixture(scope="module")
def call(functions):
    source = "\n".join(f"function f{n}; {code}; bx lr" for n, code in enumerate(SNIPPETS))
    plain, aligned = functions(source), functions(source, check_alignment=True)

    def call(code, buffer=None):
        routines = aligned if buffer else plain
        return routines.call(f"f{SNIPPETS.index(code)}", buffer or bytearray(16), 0, b"\xff")

    return call


@pytest.mark.parametrize("code", CYCLES)
def test_cycles_follow_the_manual(call, code):
    assert call(code).cycles == CYCLES[code] + RETURN


@pytest.mark.parametrize("code", STACKS)
def test_stack_counts_slots_that_are_never_written(call, code):
    assert call(code).stack == STACKS[code]


@pytest.mark.parametrize("code", VIOLATIONS)
def test_breaking_the_calling_convention_is_caught(call, code):
    with pytest.raises(Violation, match=VIOLATIONS[code]):
        call(code)


def test_a_misaligned_double_load_faults(call):
    call("ldrd r2, r3, [r0]", Misaligned(bytes(8), 4))
    with pytest.raises(Fault, match="misaligned"):
        call("ldrd r2, r3, [r0]", Misaligned(bytes(8), 2))


def test_arguments_results_and_the_profile(functions):
    routines = functions("""
        function outer; push {r4, lr}; ldr r1, [sp, #8]; bl inner; movs r0, #0; subs r0, #1
        pop {r4, pc}
        function inner; str r1, [r0]; bx lr""")
    out = bytearray(4)
    result = routines.call("outer", out, 0, 0, 0, 0x6463_6261)
    assert (result.value, out) == (-1, b"abcd")
    assert result.profile == {"outer": 15, "inner": 4}


@pytest.fixture(scope="module")
def traces(functions):
    routines = functions(
        """
        function selects; cmp r0, #1; ite eq; ldreq r2, [r1]; ldrne r2, [r1]; bx lr
        function branches; cbz r0, 1f; nop; 1: bx lr
        function indexes; ldrb r0, [r1, r0]; bx lr
        function divides; movs r2, #3; udiv r0, r0, r2; bx lr
        function repeats; push {r4, lr}; mov r4, r0
        1: bl selects; subs r4, #1; bpl 1b; pop {r4, pc}""",
        trace=True,
    )
    return lambda name: [routines.call(name, secret, bytes(4)).trace for secret in (0, 1)]


@pytest.mark.parametrize("name", ["branches", "indexes", "divides"])
def test_a_trace_shows_each_kind_of_leak(traces, name):
    one, other = traces(name)
    assert name in one.first_difference(other)
    assert one.without(name).first_difference(other.without(name)) is None


def test_constant_time_code_leaves_one_trace(traces):
    one, other = traces("selects")
    assert len(one) > 1
    assert one.first_difference(other) is None


def test_a_trace_lists_divisions(traces):
    assert traces("divides")[1].divisions == [Division("divides", 1, 3)]


def test_stretches_ignore_how_often_a_function_ran(traces):
    once, twice = traces("repeats")
    assert once.only("selects").first_difference(twice.only("selects"))
    assert once.stretches()["selects"] == twice.stretches()["selects"]
    assert once.stretches()["repeats"] != twice.stretches()["repeats"]


def test_a_helpers_cycles_can_go_to_its_callers(functions):
    routines = functions("""
        function outer; push {r4, lr}; bl inner; bl helper; pop {r4, pc}
        function inner; b helper
        function helper; movs r0, #3; 1: subs r0, #1; bne 1b; bx lr; .size helper, . - helper""")
    before = routines.call("outer").profile
    routines.cpu.meter.bill_callers_of(routines.image.symbols["helper"])
    each = before["helper"] // 2
    after = routines.call("outer").profile
    assert after == {"outer": before["outer"] + each, "inner": before["inner"] + each}
