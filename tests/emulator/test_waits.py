"""The estimate of the nRF52840's waits for flash."""

import pytest

MISS, READ, LINE, CACHE = 3, 2, 16, 2048

SOURCE = f"""
    .macro placed name; .balign {CACHE}; function \\name; .endm
    .macro loop name, bytes
        placed \\name; 1: .rept \\bytes / 2 - 4; nop; .endr; subs r0, #1; bne.w 1b; bx lr
    .endm
    loop small, {4 * LINE}
    loop full, {CACHE}
    loop overfull, {CACHE + 8 * LINE}
    loop double, {2 * CACHE}

    placed caller; mov r1, lr; 1: bl rival; subs r0, #1; bne 1b; bx r1
    placed rival; bx lr

    placed reads; ldr r1, [r0]; ldrb r1, [r0]; ldm r0, {{r1-r3}}; ldrd r2, r3, [r0]; bx lr
    placed selects; movs r1, #0; cmp r1, #0; ite eq; ldreq r2, [r0]; ldrne r2, [r0]; b 1f
    nop; 1: movs r0, #7; bx lr
"""
IN_FLASH = 0x100


@pytest.fixture(scope="module")
def call(functions):
    return functions(SOURCE, waits=True).call


def waits(call):
    assert call.cycles_with_waits == call.cycles + call.waits.total()
    return call.waits.total()


@pytest.mark.parametrize(
    ("name", "lines", "missed_again"),
    [("small", 4, 0), ("full", 128, 0), ("overfull", 136, 16), ("double", 256, 256)],
)
def test_a_loop_misses_again_only_the_lines_that_share_a_place(call, name, lines, missed_again):
    assert waits(call(name, 1)) == MISS * lines
    assert waits(call(name, 11)) == MISS * (lines + 10 * missed_again)


def test_two_small_functions_can_evict_each_other(call):
    assert call("caller", 10).waits == {"caller": 11 * MISS, "rival": 10 * MISS}


def test_each_word_of_data_from_flash_waits_and_none_from_ram(call):
    assert waits(call("reads", bytes(12))) == MISS
    assert waits(call("reads", IN_FLASH)) == MISS + 7 * READ


def test_a_conditional_read_from_flash_leaves_no_condition_behind(call):
    result = call("selects", IN_FLASH)
    assert (result.value, waits(result)) == (7, 2 * MISS + READ)


def test_the_estimate_is_off_by_default_and_changes_no_modelled_cycle(call, functions):
    plain = functions(SOURCE).call("double", 3)
    assert (plain.cycles, waits(plain)) == (call("double", 3).cycles, 0)
