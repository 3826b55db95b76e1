@ The inner loops of two samplers.

@ (quads, count): how many quads of an entry come before the first that may hold a coefficient of q
@ or more. `count` is not zero. The entry is public, so this branches on it.
@
@ Registers
@   r0, r1       the next quad, and how many are left
@   r2 to r4     the quad's words
@   r5 to r7     the bits that are ones in such a first, second and fourth coefficient
@   r12, lr      those of the third, and `count`
.macro mldsa_test_quad
    ldm r0!, {r2-r4}
    bics r2, r5, r2
    ittt ne
    bicsne r3, r6, r3
    bicsne r2, r7, r4
    bicsne r2, r12, r4
    beq 2f
    subs r1, #1
.endm

mldsa_function nestkey_mldsa_count_clear
    push {r4-r7, lr}
    mldsa_constant r5, 0x3ff<<13
    movw r6, #0x3ff << 5
    mldsa_constant r7, 0x3ff<<21
    mov r12, #0x7f
    mov lr, r1
1:  mldsa_test_quad
    beq 2f
    mldsa_test_quad
    bne 1b
2:  sub r0, lr, r1
    pop {r4-r7, pc}
.size nestkey_mldsa_count_clear, . - nestkey_mldsa_count_clear

@ (bitmaps, j, sign): sets coefficient j of a challenge, and returns what it was. It visits every
@ word: a shift by 32 to 255 gives zero, so only the right one gets a bit.
@
@ Registers
@   r0, r1    the next pair of words, and j counted from their first bit
@   r2        the sign, as 0 or 1
@   r3, r4    the pair: which coefficients are not zero, and which are negative
@   r5, r6    j's bit in them or zero, and scratch
@   r7        1
@   r12, lr   j's old bits
mldsa_function nestkey_mldsa_exchange
    push {r4-r7, lr}
    movs r7, #1
    mov r12, #0
    mov lr, #0
    .rept 8
        ldm r0, {r3, r4}
        lsl r5, r7, r1
        subs r1, #32
        and r6, r3, r5
        add r12, r6
        and r6, r4, r5
        add lr, r6
        orrs r3, r5
        bics r4, r5
        mla r4, r5, r2, r4
        str r3, [r0], #4
        str r4, [r0], #4
    .endr
    and r1, r1, #31
    lsr r12, r12, r1
    lsr lr, lr, r1
    orr r0, r12, lr, lsl #1
    pop {r4-r7, pc}
.size nestkey_mldsa_exchange, . - nestkey_mldsa_exchange
