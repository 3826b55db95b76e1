@ Arithmetic modulo p = 2^256 - 2^224 + 2^192 + 2^96 - 1, with no branch and no FPU register.
@
@ Each operation works on a value in registers, so that a formula can chain several with no trip
@ through memory. Operands and results are below p.
@
@ Registers
@   r0 to r7    the value, lowest limb first, on entry and on return
@   r8          the address of the other operand
@   r8 to r12   are not preserved
@
@ The formulas for points share this section, and with it fit the nRF52840's instruction cache.

.syntax unified
.thumb
.section .text.nestkey_p256, "ax", %progbits
.balign 16

.macro p256_function name
    .global \name
    .type \name, %function
    .thumb_func
\name:
.endm

@ `first` on the lowest limb, and `rest` on the others, with the operand at r8.
.macro p256_combine first, rest
    ldm r8!, {r9-r12}
    \first r0, r0, r9
    \rest r1, r1, r10
    \rest r2, r2, r11
    \rest r3, r3, r12
    ldm r8, {r9-r12}
    \rest r4, r4, r9
    \rest r5, r5, r10
    \rest r6, r6, r11
    \rest r7, r7, r12
.endm

@ Adds p if r12 is all ones, and nothing if it is zero. Leaves the carry in its flag.
.macro p256_add_masked_p
    adds r0, r0, r12
    adcs r1, r1, r12
    adcs r2, r2, r12
    .irp limb, r3, r4, r5
        adcs \limb, \limb, #0
    .endr
    adcs r6, r6, r12, lsr #31
    adcs r7, r7, r12
.endm

p256_function nestkey_p256_value_plus
    p256_combine adds, adcs
    mov r12, #0
    adc r12, r12, #0
    subs r0, r0, #0xffffffff
    sbcs r1, r1, #0xffffffff
    sbcs r2, r2, #0xffffffff
    .irp limb, r3, r4, r5
        sbcs \limb, \limb, #0
    .endr
    sbcs r6, r6, #1
    sbcs r7, r7, #0xffffffff
    sbc r12, r12, #0
    p256_add_masked_p
    bx lr
.size nestkey_p256_value_plus, . - nestkey_p256_value_plus

p256_function nestkey_p256_value_minus
    p256_combine subs, sbcs
    sbc r12, r12, r12
    p256_add_masked_p
    bx lr
.size nestkey_p256_value_minus, . - nestkey_p256_value_minus

p256_function nestkey_p256_value_halved
    sbfx r12, r0, #0, #1
    p256_add_masked_p
    .irp limb, r7, r6, r5, r4, r3, r2, r1, r0
        rrxs \limb, \limb
    .endr
    bx lr
.size nestkey_p256_value_halved, . - nestkey_p256_value_halved

@ A product or a square, T, takes sixteen words of stack under the return address. They are in the
@ order in which the reduction pops them: limbs 8 and 9, then 0 to 7, then 10 to 15.
.macro p256_limb op, register, k
    .if (\k) < 8
        \op \register, [sp, #4 * (\k + 2)]
    .elseif (\k) < 10
        \op \register, [sp, #4 * (\k - 8)]
    .else
        \op \register, [sp, #4 * (\k)]
    .endif
.endm

@ The square, a column at a time: twice the products of different limbs, and one limb's square.
@
@   r9 to r11   the carries of a column's products, one each
@   flag        the carry of the doubling
@   lr          the carry of the squares
@
@ A column's sum starts as zero, as its first product, or as a carry that is no longer needed.
.macro p256_products sum, a0, b0, a1, b1, a2, b2
    .ifnb \a0
        umaal \sum, r9, \a0, \b0
    .endif
    .ifnb \a1
        umaal \sum, r10, \a1, \b1
    .endif
    .ifnb \a2
        umaal \sum, r11, \a2, \b2
    .endif
.endm

@ `root` is the limb whose square falls in column `k`, or in an odd column a register that is zero.
.macro p256_square_column k, sum, root, factors:vararg
    p256_products \sum, \factors
    .if \k == 1
        adds \sum, \sum, \sum
    .else
        adcs \sum, \sum, \sum
    .endif
    .if \k % 2 == 1 && \k <= 7
        mov \root, #0
    .endif
    umaal \sum, lr, \root, \root
    p256_limb str, \sum, \k
.endm

p256_function nestkey_p256_value_squared
    push {lr}
    sub sp, #64
    umull r8, lr, r0, r0
    p256_limb str, r8, 0
    umull r8, r9, r0, r1
    p256_square_column 1, r8, r10
    p256_square_column 2, r10, r1, r0, r2
    umull r8, r10, r0, r3
    p256_square_column 3, r8, r11, r1, r2
    p256_square_column 4, r11, r2, r0, r4, r1, r3
    umull r8, r11, r0, r5
    p256_square_column 5, r8, r12, r1, r4, r2, r3
    p256_square_column 6, r12, r3, r0, r6, r1, r5, r2, r4
    umull r8, r12, r0, r7
    p256_square_column 7, r8, r0, r1, r6, r2, r5, r3, r4
    p256_square_column 8, r12, r4, r1, r7, r2, r6, r3, r5
    mov r1, r0
    p256_square_column 9, r1, r0, r2, r7, r3, r6, r4, r5
    p256_square_column 10, r11, r5, r3, r7, r4, r6
    mov r1, r0
    p256_square_column 11, r1, r0, r4, r7, r5, r6
    p256_square_column 12, r10, r6, r5, r7
    mov r1, r0
    p256_square_column 13, r1, r0, r6, r7
    p256_square_column 14, r9, r7
    adc r0, lr, #0
    p256_limb str, r0, 15
    b nestkey_p256_reduce
.size nestkey_p256_value_squared, . - nestkey_p256_value_squared

@ The product. Each half of the value is multiplied by all of the operand, a row at a time.
@
@   r0 to r3          four limbs of the value. Its upper half waits in T's top four words
@   r10 to r12, lr    four limbs of the operand, which `b0` to `b3` name in turn
@   x0 to x3, carry   a window on T, in r4 to r7 and r9. It slides by renaming them
@
@ The upper half adds to what the lower half has left in T. Four of those limbs start its window,
@ and the other four come in as the first carries of its last rows.
.macro p256_rows half, row, x0, x1, x2, x3, carry, b0, b1, b2, b3
    .if (\row) == 8
        p256_limb str, \x0, (4*\half+8)
        p256_limb str, \x1, (4*\half+9)
        p256_limb str, \x2, (4*\half+10)
        p256_limb str, \x3, (4*\half+11)
    .else
        .if (\row) % 4 == 0
            ldr \b0, [r8, #4 * (\row)]
            ldr \b1, [r8, #4 * (\row + 1)]
            ldr \b2, [r8, #4 * (\row + 2)]
            ldr \b3, [r8, #4 * (\row + 3)]
        .endif
        .if \half == 0 && (\row) == 0
            p256_first_row \b0, \x0, \x1, \x2, \x3, \carry
        .else
            .if \half == 1 && (\row) >= 4
                p256_limb ldr, \carry, (\row+4)
            .else
                movs \carry, #0
            .endif
            umaal \x0, \carry, r0, \b0
            umaal \x1, \carry, r1, \b0
            umaal \x2, \carry, r2, \b0
            umaal \x3, \carry, r3, \b0
        .endif
        p256_limb str, \x0, (4*\half+\row)
        p256_rows \half, \row+1, \x1, \x2, \x3, \carry, \x0, \b1, \b2, \b3, \b0
    .endif
.endm

@ There is nothing to add to yet. One multiplication by zero clears two registers.
.macro p256_first_row factor, x0, x1, x2, x3, carry
    movs \x2, #0
    umull \x3, \carry, \x2, \x2
    umull \x0, \x1, r0, \factor
    umlal \x1, \x2, r1, \factor
    umlal \x2, \x3, r2, \factor
    umlal \x3, \carry, r3, \factor
.endm

p256_function nestkey_p256_value_times
    push {r4-r7, lr}
    sub sp, #48
    p256_rows 0, 0, r4, r5, r6, r7, r9, r10, r11, r12, lr
    .irp n, 0, 1, 2, 3
        p256_limb ldr, r\n, (12+\n)
    .endr
    .irp n, 4, 5, 6, 7
        p256_limb ldr, r\n, \n
    .endr
    p256_rows 1, 0, r4, r5, r6, r7, r9, r10, r11, r12, lr
    @ It runs on into the reduction.
.size nestkey_p256_value_times, . - nestkey_p256_value_times

@ Montgomery's reduction, R = (T + M * p) / 2^256, a column at a time. The limb of M that clears a
@ column is that column's sum, and p + 1 has only three limbs that are not zero. So column k takes
@ M[k - 3] + M[k - 6] + 0xffffffff * M[k - 7], and each of the three has a carry of its own.
@
@   r2 to r9        M, whose limbs give way to those of the result when they have been used
@   r10, r11        1 and 0xffffffff
@   flag, r12, lr   the three carries
.macro p256_column sum, m3, m6, m7
    adcs \sum, \sum, \m3
    .ifnb \m6
        umaal \sum, r12, \m6, r10
    .endif
    .ifnb \m7
        umaal \sum, lr, \m7, r11
    .endif
.endm

p256_function nestkey_p256_reduce
    pop {r0-r9}
    mov r10, #1
    mov r11, #0xffffffff
    mov r12, #0
    mov lr, r12
    adds r5, r5, r2
    p256_column r6, r3
    p256_column r7, r4
    p256_column r8, r5, r2
    p256_column r9, r6, r3, r2
    p256_column r0, r7, r4, r3
    p256_column r1, r8, r5, r4
    pop {r2-r4}
    p256_column r2, r9, r6, r5
    @ Where M[k - 3] runs out, 2^256 - p - 1 takes its place. In columns 11 to 14, its limbs are
    @ -1, -1, -1 and -2, and the last joins the carry of M[k - 6], which is 0 or 1.
    p256_column r3, r11, r7, r6
    p256_column r4, r11, r8, r7
    pop {r5-r7}
    p256_column r5, r11, r9, r8
    sub r12, r12, #2
    p256_column r6, r12, , r9
    p256_column r7, lr
    @ That carries out if R is above p, and then adding 1 gives R - p. Otherwise adding p + 1 gives
    @ R. It is never p itself, since only T = 0 is a multiple of p.
    sbc r12, r12, r12
    .irp limb, r0, r1, r2
        adcs \limb, \limb, #0
    .endr
    adcs r3, r3, r12, lsr #31
    adcs r4, r4, #0
    adcs r5, r5, #0
    adcs r6, r6, r12, lsr #31
    adc r7, r7, r12
    pop {pc}
.size nestkey_p256_reduce, . - nestkey_p256_reduce

@ An operation for compiled code, which passes the addresses of the result and of the operands.
.macro p256_export name, operation
    .section .text.\name, "ax", %progbits
    p256_function \name
    push {r0, r4-r11, lr}
    mov r8, r2
    ldm r1, {r0-r7}
    bl \operation
    ldr r8, [sp], #4
    stm r8, {r0-r7}
    pop {r4-r11, pc}
    .size \name, . - \name
.endm

p256_export nestkey_p256_add, nestkey_p256_value_plus
p256_export nestkey_p256_subtract, nestkey_p256_value_minus
p256_export nestkey_p256_halve, nestkey_p256_value_halved
p256_export nestkey_p256_multiply, nestkey_p256_value_times
p256_export nestkey_p256_square, nestkey_p256_value_squared
