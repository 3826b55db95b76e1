@ The encoded y and z, whose fields have 18 or 20 bits and hold gamma1 less a coefficient.
@
@ Eight fields lie within five words, which are r3 to r7. Sixteen fill a whole number of words.
@ The words may have any alignment.

@ Runs `step` on eight fields, and on eight more.
.macro mldsa_sixteen_fields step, bits
    \step \bits, 0, 4*(8*\bits/32)
    \step \bits, 8*\bits%32, 20
.endm

.macro mldsa_load_words
    .irp n, 3, 4, 5, 6, 7
        ldr r\n, [r0, #4 * (\n - 3)]
    .endr
.endm

@ Runs `action` with the word that bit .Lbit is in, the word after it, and its place in the first.
.macro mldsa_at_field action, bits
    .if .Lbit < 32
        \action r3, r4, .Lbit, \bits
    .elseif .Lbit < 64
        \action r4, r5, (.Lbit-32), \bits
    .elseif .Lbit < 96
        \action r5, r6, (.Lbit-64), \bits
    .elseif .Lbit < 128
        \action r6, r7, (.Lbit-96), \bits
    .else
        \action r7, none, (.Lbit-128), \bits
    .endif
.endm

@ The field in hand is r12.
.macro mldsa_get_field word, next, at, bits
    .if \at + \bits > 32
        lsr r12, \word, #\at
        bfi r12, \next, #32 - \at, #\at + \bits - 32
    .else
        ubfx r12, \word, #\at, #\bits
    .endif
.endm

.macro mldsa_put_field word, next, at, bits
    .if \at + \bits > 32
        bfi \word, r12, #\at, #32 - \at
        lsr r12, r12, #32 - \at
        bfi \next, r12, #0, #\at + \bits - 32
    .else
        bfi \word, r12, #\at, #\bits
    .endif
.endm

.macro mldsa_unpack_eight bits, first_bit, advance
    mldsa_load_words
    adds r0, #\advance
    .set .Lbit, \first_bit
    .rept 8
        mldsa_at_field mldsa_get_field, \bits
        rsb r12, r12, #1 << (\bits - 1)
        str r12, [r1], #4
        .set .Lbit, .Lbit + \bits
    .endr
.endm

@ (bytes, coefficients, count): BitUnpack. `count` is a multiple of 16 that is not zero.
.macro mldsa_unpack name, bits
mldsa_function \name
    push {r4-r7, lr}
1:  mldsa_sixteen_fields mldsa_unpack_eight, \bits
    subs r2, #16
    bne 1b
    pop {r4-r7, pc}
.size \name, . - \name
.endm

mldsa_unpack nestkey_mldsa_unpack_18, 18
mldsa_unpack nestkey_mldsa_unpack_20, 20

.macro mldsa_add_eight bits, first_bit, advance
    mldsa_load_words
    .set .Lbit, \first_bit
    .rept 8
        ldr r2, [r1], #4
        mla r2, r2, r9, r8
        mldsa_at_field mldsa_get_field, \bits
        sub r12, r12, r2, asr #22
        mldsa_check r12, r10, r11, lr, r2
        mldsa_at_field mldsa_put_field, \bits
        .set .Lbit, .Lbit + \bits
    .endr
    .irp n, 4, 5, 6, 7
        str r\n, [r0, #4 * (\n - 3)]
    .endr
    str r3, [r0], #\advance
.endm

@ (bytes, both, count, constants): takes one digit of each coefficient of `both` from its field.
@ Returns how many fields are then out of range. The constants are what moves a digit to the top of
@ a word, the least field and the size of the range.
@
@ Registers
@   r0, r1         the next words, and the next coefficient of `both`
@   r2, r8         that coefficient, and what rounds its digit
@   r9, r10, r11   the constants
@   lr             the count
@   [sp]           the end of `both`
.macro mldsa_add name, bits
mldsa_function \name
    add r2, r1, r2, lsl #2
    push {r2, r4-r11, lr}
    ldm r3, {r9-r11}
    mov r8, #1 << 21
    mov lr, #0
1:  mldsa_sixteen_fields mldsa_add_eight, \bits
    ldr r2, [sp]
    cmp r1, r2
    bne 1b
    mov r0, lr
    pop {r2, r4-r11, pc}
.size \name, . - \name
.endm

mldsa_add nestkey_mldsa_add_18, 18
mldsa_add nestkey_mldsa_add_20, 20
