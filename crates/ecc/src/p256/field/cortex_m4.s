@ Arithmetic modulo p = 2^256 - 2^224 + 2^192 + 2^96 - 1, with no branch and no FPU register.
@
@ Registers
@   r0, r1, r2   on entry, the addresses of the result and of the operands
@   r3 to r10    the eight limbs of the result, lowest first
@   r12          its top bit, and then a mask
@ The multiplication has plans of its own.

.syntax unified
.thumb

.macro p256_function name
    .section .text.\name, "ax", %progbits
    .global \name
    .type \name, %function
    .thumb_func
    .balign 4
\name:
.endm

@ Adds p if r12 is all ones, and nothing if it is zero. Leaves the carry in its flag.
.macro p256_add_masked_p
    adds r3, r3, r12
    adcs r4, r4, r12
    adcs r5, r5, r12
    .irp limb, r6, r7, r8
        adcs \limb, \limb, #0
    .endr
    adcs r9, r9, r12, lsr #31
    adcs r10, r10, r12
.endm

@ Brings a value below 2p, whose top bit is in r12, below p.
.macro p256_reduce_once
    subs r3, r3, #0xffffffff
    sbcs r4, r4, #0xffffffff
    sbcs r5, r5, #0xffffffff
    .irp limb, r6, r7, r8
        sbcs \limb, \limb, #0
    .endr
    sbcs r9, r9, #1
    sbcs r10, r10, #0xffffffff
    sbc r12, r12, #0
    p256_add_masked_p
.endm

@ Three limbs of a sum or a difference, from limb `first` of the second operand.
.macro p256_three_limbs first, op0, op, x0, x1, x2
    ldr r1, [r2, #4 * \first]
    ldr r12, [r2, #4 * \first + 4]
    .ifnb \x2
        ldr lr, [r2, #4 * \first + 8]
    .endif
    \op0 \x0, \x0, r1
    \op \x1, \x1, r12
    .ifnb \x2
        \op \x2, \x2, lr
    .endif
.endm

.macro p256_combine op0, op
    ldm r1, {r3-r10}
    p256_three_limbs 0, \op0, \op, r3, r4, r5
    p256_three_limbs 3, \op, \op, r6, r7, r8
    p256_three_limbs 6, \op, \op, r9, r10
.endm

.macro p256_store
    .set .Loffset, 0
    .irp limb, r3, r4, r5, r6, r7, r8, r9, r10
        str \limb, [r0, #.Loffset]
        .set .Loffset, .Loffset + 4
    .endr
.endm

p256_function nestkey_p256_add
    push {r4-r10, lr}
    p256_combine adds, adcs
    mov r12, #0
    adc r12, r12, #0
    p256_reduce_once
    p256_store
    pop {r4-r10, pc}
.size nestkey_p256_add, . - nestkey_p256_add

p256_function nestkey_p256_subtract
    push {r4-r10, lr}
    p256_combine subs, sbcs
    sbc r12, r12, r12
    p256_add_masked_p
    p256_store
    pop {r4-r10, pc}
.size nestkey_p256_subtract, . - nestkey_p256_subtract

p256_function nestkey_p256_halve
    push {r4-r10, lr}
    ldm r1, {r3-r10}
    sbfx r12, r3, #0, #1
    p256_add_masked_p
    .irp limb, r10, r9, r8, r7, r6, r5, r4, r3
        rrxs \limb, \limb
    .endr
    p256_store
    pop {r4-r10, pc}
.size nestkey_p256_halve, . - nestkey_p256_halve

@ The product T, in sixteen words of stack. Each half of a is multiplied by all of b.
@
@   r3 to r6          four limbs of a
@   r12, lr           two limbs of b
@   x0 to x3, carry   a window on T, in r7 to r11. It slides by renaming them.
@
@ One row adds a's half times limb `row` of b. In the upper half, what the lower half has left in
@ T comes in as the row's first carry.
.macro p256_rows half, row, x0, x1, x2, x3, carry
    .if (\row) < 8
        .if (\row) % 2 == 0
            ldr r12, [r2, #4 * (\row)]
            ldr lr, [r2, #4 * (\row) + 4]
        .endif
        .if \half
            ldr \carry, [sp, #4 * (\row + 4)]
        .else
            mov \carry, #0
        .endif
        .if (\row) % 2 == 0
            p256_row r12, \x0, \x1, \x2, \x3, \carry
        .else
            p256_row lr, \x0, \x1, \x2, \x3, \carry
        .endif
        str \x0, [sp, #4 * (\row + 4 * \half)]
        p256_rows \half, \row+1, \x1, \x2, \x3, \carry, \x0
    .else
        .set .Loffset, 4 * (8 + 4 * \half)
        .irp limb, \x0, \x1, \x2, \x3
            str \limb, [sp, #.Loffset]
            .set .Loffset, .Loffset + 4
        .endr
    .endif
.endm

.macro p256_row factor, x0, x1, x2, x3, carry
    umaal \x0, \carry, r3, \factor
    umaal \x1, \carry, r4, \factor
    umaal \x2, \carry, r5, \factor
    umaal \x3, \carry, r6, \factor
.endm

@ Montgomery's reduction, (T + M * p) / 2^256, a column at a time. The limb of M that clears a
@ column is that column's sum, and p + 1 has only three limbs that are not zero. So column k takes
@ M[k - 3] + M[k - 6] + 0xffffffff * M[k - 7], and each of the three has a carry of its own.
@
@   r3 to r10   M, each limb giving way to a limb of the result when it has been used
@   r1, r2      1 and 0xffffffff
@   flag, r11, lr   the three carries
@
@ `x` is the column's register, and `m7` to `m1` are those of the columns that far back.
.macro p256_columns k, x, m7, m6, m5, m4, m3, m2, m1
    .if (\k) >= 8
        ldr \x, [sp, #4 * (\k)]
    .endif
    .if (\k) == 3
        adds \x, \x, \m3
    .elseif (\k) <= 10
        adcs \x, \x, \m3
    .elseif (\k) == 11
        adc r11, r11, #0
    .endif
    .if (\k) == 14
        adds \x, \x, r11
    .elseif (\k) >= 6 && (\k) < 14
        umaal \x, r11, \m6, r1
    .endif
    .if (\k) == 15
        adcs \x, \x, lr
    .else
        .if (\k) >= 7
            umaal \x, lr, \m7, r2
        .endif
        p256_columns \k+1, \m7, \m6, \m5, \m4, \m3, \m2, \m1, \x
    .endif
.endm

p256_function nestkey_p256_multiply
    push {r4-r11, lr}
    sub sp, #64
    .irp half, 0, 1
        ldm r1!, {r3-r6}
        .irp limb, r7, r8, r9, r10
            mov \limb, #0
        .endr
        p256_rows \half, 0, r7, r8, r9, r10, r11
    .endr
    ldm sp, {r3-r10}
    movs r1, #1
    mov r2, #0xffffffff
    mov r11, #0
    mov lr, #0
    p256_columns 3, r6, r7, r8, r9, r10, r3, r4, r5
    adc r12, r2, #1
    p256_reduce_once
    p256_store
    add sp, #64
    pop {r4-r11, pc}
.size nestkey_p256_multiply, . - nestkey_p256_multiply
