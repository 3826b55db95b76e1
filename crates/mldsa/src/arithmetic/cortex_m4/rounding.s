@ High and low bits of whole rows. rounding.rs says what a remainder is, and poly.rs how a row holds
@ its coefficients.

@ (w, low, out, reciprocal): Decompose. Writes the remainders to the row `low`, and the high bits,
@ packed, to `out`.
@
@ Registers
@   r0, r1, r2    the next quad of w, of the row and of the output
@   r3, r8        m/q, and the half that rounds a product with it
@   r4 to r7      the quad's coefficients, then their remainders
@   r9, r10       q and m
@   r11, r12      the quad's high bits, and one quotient
@   lr            the end of w
.macro mldsa_decompose name, m, bits
mldsa_function \name
    push {r4-r11, lr}
    mov r8, #1 << 15
    mldsa_constant r9, .LQ
    mov r10, #\m
    add lr, r0, #1024
1:  .rept 2
        ldm r0!, {r4-r7}
        .set .Lat, 0
        .irp r, r4, r5, r6, r7
            smmla r12, \r, r3, r8
            asr r12, r12, #16
            mul \r, \r, r10
            mls \r, r12, r9, \r
            .if \m & (\m - 1)
                @ The upper half of a negative quotient is -1, and that of m is 0. So this adds m
                @ to a negative quotient, and nothing to any other.
                smlsdx r12, r12, r10, r12
            .endif
            bfi r11, r12, #.Lat, #\bits
            .set .Lat, .Lat + \bits
        .endr
        .rept \bits / 2 - 1
            strb r11, [r2], #1
            lsr r11, r11, #8
        .endr
        strb r11, [r2], #1
        lsr r11, r7, #8
        lsr r12, r7, #16
        bfi r7, r4, #8, #24
        bfi r11, r5, #8, #24
        bfi r12, r6, #8, #24
        str r7, [r1], #4
        str r11, [r1], #4
        str r12, [r1], #4
    .endr
    cmp r0, lr
    bne 1b
    pop {r4-r11, pc}
.size \name, . - \name
.endm

mldsa_decompose nestkey_mldsa_decompose_16, 16, 4
mldsa_decompose nestkey_mldsa_decompose_44, 44, 6

@ Counts in `count` whether `value` lies outside the `span` values from `least` on.
.macro mldsa_check value, least, span, count, scratch
    sub \scratch, \value, \least
    cmp \scratch, \span
    adc \count, \count, #0
.endm

@ (row, both, scale, constants): takes one digit of each coefficient of `both`, times m, from the
@ row. Returns how many remainders are out of range. All of them are handled as the top 24 bits of a
@ word, so the constants are 256 times m, the least remainder and the size of the range.
@
@ Registers
@   r0, r1            the next quad of the row and of `both`
@   r2, r12           what moves a digit to the top of a word, and what rounds it there
@   r3 to r5          the quad's words
@   r6 to r8          their coefficients of `both`; then the fourth coefficient, and its of `both`
@   r9, r10, r11      the constants
@   lr                the count
@   [sp]              the end of the row
.macro mldsa_subtract_digit word, both
    mla \both, \both, r2, r12
    asr \both, \both, #22
    mls \word, \both, r9, \word
    mldsa_check \word, r10, r11, lr, \both
.endm

mldsa_function nestkey_mldsa_subtract
    add r12, r0, #768
    push {r4-r11, lr}
    push {r12}
    ldm r3, {r9-r11}
    mov r12, #1 << 21
    mov lr, #0
1:  ldr r3, [r0]
    ldr r4, [r0, #4]
    ldr r5, [r0, #8]
    ldr r6, [r1]
    ldr r7, [r1, #4]
    ldr r8, [r1, #8]
    mldsa_subtract_digit r3, r6
    mldsa_subtract_digit r4, r7
    mldsa_subtract_digit r5, r8
    ldr r7, [r1, #12]
    ldr r8, [sp]
    lsls r6, r5, #24
    bfi r6, r4, #16, #8
    bfi r6, r3, #8, #8
    mldsa_subtract_digit r6, r7
    .irp word, r3, r4, r5
        lsrs r6, #8
        bfi \word, r6, #0, #8
        str \word, [r0], #4
    .endr
    adds r1, #16
    cmp r0, r8
    bne 1b
    mov r0, lr
    pop {r3-r11, pc}
.size nestkey_mldsa_subtract, . - nestkey_mldsa_subtract

@ (row, ct0, h, constants): MakeHint. Returns how many coefficients of ct0 are out of range. The
@ constants are m, the least coefficient and the size of the range.
@
@ Registers
@   r0, r1         the next quad of the row and of ct0
@   r2             the bits of the hint's next byte, inverted, at the top
@   r3 to r5       the quad's words
@   r6, r7         two coefficients of ct0
@   r8             (q - 1)/2
@   r9, r10, r11   the constants
@   r12, lr        scratch, and the count
@   [sp]           the hint's next byte, and its end

@ A remainder is in range if adding (q - 1)/2 leaves it from 0 to q - 1, and then this carries.
.macro mldsa_hint_bit word, ct0
    add r12, r8, \word, asr #8
    mla r12, \ct0, r9, r12
    rsbs r12, r12, r8, lsl #1
    rrx r2, r2
    mldsa_check \ct0, r10, r11, lr, r12
.endm

mldsa_function nestkey_mldsa_hint
    push {r4-r11, lr}
    ldm r3, {r9-r11}
    add r3, r2, #32
    push {r2, r3}
    mldsa_constant r8, .LQ/2
    mov lr, #0
1:  .rept 2
        ldr r3, [r0], #4
        ldr r4, [r0], #4
        ldr r5, [r0], #4
        ldr r6, [r1], #4
        ldr r7, [r1], #4
        mldsa_hint_bit r3, r6
        mldsa_hint_bit r4, r7
        ldr r6, [r1], #4
        ldr r7, [r1], #4
        mldsa_hint_bit r5, r6
        lsls r5, #24
        bfi r5, r4, #16, #8
        bfi r5, r3, #8, #8
        mldsa_hint_bit r5, r7
    .endr
    ldr r3, [sp]
    ldr r4, [sp, #4]
    mvn r2, r2, lsr #24
    strb r2, [r3], #1
    str r3, [sp]
    cmp r3, r4
    bne 1b
    mov r0, lr
    pop {r2-r11, pc}
.size nestkey_mldsa_hint, . - nestkey_mldsa_hint
