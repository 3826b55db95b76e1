@ The transforms, two layers to a pass. A block's factors then stay in registers, which is faster
@ than merging three layers and fetching theirs for each group.
@
@ Both functions take (coefficients, factors). The factors are those of zetas.rs and mod.rs.
@
@ Registers
@   r0            the group of four coefficients in hand, which are r1 to r4
@   r5 to r10     forward: the factor of the wider layer and those of the narrower one's two
@                 halves, each with its Barrett quotient. Inverse: a block's five factors, and -1/q
@   r11           q
@   r12           scratch
@   lr            the next factors, or where the block's first quarter ends
@   [sp]          the end of the coefficients
@   [sp, #4]      the next factors, while lr is taken

@ (a, b) = (a + zeta * b, a - zeta * b). With -zeta as the factor, the multiplications do the
@ subtraction, and the sum is 2a less the difference.
.macro mldsa_forward_butterfly a, b, value, quotient
    smmulr r12, \b, \quotient
    mla \b, \b, \value, \a
    mls \b, r12, r11, \b
    rsb \a, \b, \a, lsl #1
.endm

@ Four coefficients that are `len` apart.
.macro mldsa_load_group len
    ldr r1, [r0]
    ldr r2, [r0, #4 * \len]
    ldr r3, [r0, #8 * \len]
    ldr r4, [r0, #12 * \len]
.endm

@ Each of the next three does two layers on a group, and moves on by `step` coefficients.
.macro mldsa_forward len, step
    mldsa_load_group \len
    mldsa_forward_butterfly r1, r3, r5, r6
    mldsa_forward_butterfly r2, r4, r5, r6
    mldsa_forward_butterfly r1, r2, r7, r8
    mldsa_forward_butterfly r3, r4, r9, r10
    str r2, [r0, #4 * \len]
    str r3, [r0, #8 * \len]
    str r4, [r0, #12 * \len]
    str r1, [r0], #4 * (\step)
.endm

.macro mldsa_inverse len, step
    mldsa_load_group \len
    mldsa_sums_and_differences
    str r1, [r0], #4 * (\step)
    mldsa_inverse_products \len, \step
.endm

@ The last pass scales the sum too, by the factor at [sp, #4]. The others have that scale in theirs.
.macro mldsa_last_inverse len, step
    ldr r12, [sp, #4]
    mldsa_load_group \len
    mldsa_sums_and_differences
    smull r12, r1, r1, r12
    mldsa_montgomery r12, r1, r11, r10, lr
    str r1, [r0], #4 * (\step)
    mldsa_inverse_products \len, \step
.endm

@ (a, b, c, d) = (a + b + c + d, a - b, a + b - c - d, c - d).
.macro mldsa_sums_and_differences
    adds r1, r2
    sub r2, r1, r2, lsl #1
    adds r3, r4
    sub r4, r3, r4, lsl #1
    adds r1, r3
    sub r3, r1, r3, lsl #1
.endm

@ The other three results. Two are sums of two products, with one reduction each.
.macro mldsa_inverse_products len, step
    smull r1, r3, r3, r5
    mldsa_store_reduced 2*\len-\step
    smull r1, r3, r2, r6
    smlal r1, r3, r4, r7
    mldsa_store_reduced \len-\step
    smull r1, r3, r2, r8
    smlal r1, r3, r4, r9
    mldsa_store_reduced 3*\len-\step
.endm

.macro mldsa_store_reduced index
    mldsa_montgomery r1, r3, r11, r10, r12
    str r3, [r0, #4 * (\index)]
.endm

@ One pass with `group`, whose blocks' factors go in r5 to `last`.
.macro mldsa_pass group, last, len
1:  .if \len == 1
        .rept 4
            ldm lr!, {r5-\last}
            \group 1, 4
        .endr
    .elseif \len == 4
        ldm lr!, {r5-\last}
        .irp step, 1, 1, 1, 13
            \group 4, \step
        .endr
    .else
        ldm lr!, {r5-\last}
        str lr, [sp, #4]
        add lr, r0, #4 * \len
2:      .rept 4
            \group \len, 1
        .endr
        cmp r0, lr
        bne 2b
        add r0, #12 * \len
        ldr lr, [sp, #4]
    .endif
    ldr r12, [sp]
    cmp r0, r12
    bne 1b
    sub r0, #1024
.endm

.macro mldsa_begin_transform
    add r2, r0, #1024
    push {r2-r11, lr}
    mov lr, r1
    mldsa_constant r11, .LQ
.endm

mldsa_function nestkey_mldsa_ntt
    mldsa_begin_transform
    .irp len, 64, 16, 4, 1
        mldsa_pass mldsa_forward, r10, \len
    .endr
    pop {r2-r11, pc}
.size nestkey_mldsa_ntt, . - nestkey_mldsa_ntt

mldsa_function nestkey_mldsa_inverse_ntt
    mldsa_begin_transform
    mldsa_constant r10, .LMINUS_Q_INVERSE
    .irp len, 1, 4, 16
        mldsa_pass mldsa_inverse, r9, \len
    .endr
    ldm lr, {r5-r9, r12}
    add r1, r0, #256
    stm sp, {r1, r12}
1:  .rept 4
        mldsa_last_inverse 64, 1
    .endr
    ldr r12, [sp]
    cmp r0, r12
    bne 1b
    pop {r2-r11, pc}
.size nestkey_mldsa_inverse_ntt, . - nestkey_mldsa_inverse_ntt
