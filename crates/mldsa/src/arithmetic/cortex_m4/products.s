@ Pointwise products, and sums of them. poly.rs says how an entry and a row hold their coefficients.
@
@ A load takes one cycle and not two if it follows another, so the loads of a step come together.
@
@ Registers
@   out, entry, vector   where the quad in hand is, in the result and in the first term
@   q, inverse           q and -1/q
@   low, high            the sum for one coefficient
@   x0, more0, y0        a term's coefficient of the entry, its upper bits, and that of the vector
@   x1, more1, y1        those of a second term
@   extra                dot: the end of the result. accumulate: 2^32 modulo q

out     .req r0
entry   .req r1
vector  .req r2
x0      .req r3
more0   .req r4
x1      .req r5
more1   .req r6
high    .req r7
low     .req r8
y0      .req r9
y1      .req r10
q       .req r11
inverse .req r12
extra   .req lr

.macro mldsa_begin_products
    mldsa_constant inverse, .LMINUS_Q_INVERSE
    mldsa_constant q, .LQ
.endm

@ (out, a, b): out = a * b / 2^32. `out` may be `a`.
mldsa_function nestkey_mldsa_multiply
    push {r4-r11, lr}
    mldsa_begin_products
    add extra, out, #1024
1:  .rept 4
        ldr x0, [entry], #4
        ldr x1, [entry], #4
        ldr y0, [vector], #4
        ldr y1, [vector], #4
        .irp n, 0, 1
            smull low, high, x\n, y\n
            mldsa_montgomery low, high, q, inverse, x\n
            str high, [out], #4
        .endr
    .endr
    cmp out, extra
    bne 1b
    pop {r4-r11, pc}
.size nestkey_mldsa_multiply, . - nestkey_mldsa_multiply

@ Loads coefficient n of a quad of term j. The second and third lie across two words of the entry.
@ `vector` is two quads ahead, which brings the fifth term within reach of an offset.
.macro mldsa_load_term j, quad, n, a, more, v
    .set .Lat, 768 * (\j) + 12 * \quad
    .if \n == 0
        ldr \a, [entry, #.Lat]
    .elseif \n == 1
        ldrb \a, [entry, #.Lat + 3]
        ldr \more, [entry, #.Lat + 4]
    .elseif \n == 2
        ldrh \a, [entry, #.Lat + 6]
        ldr \more, [entry, #.Lat + 8]
    .else
        ldr \a, [entry, #.Lat + 8]
    .endif
    ldr \v, [vector, #1024 * (\j) + 16 * \quad + 4 * \n - 32]
.endm

@ Leaves the 23 bits of that coefficient in `a`.
.macro mldsa_extract n, a, more
    .if \n == 0
        ubfx \a, \a, #0, #23
    .elseif \n == 3
        ubfx \a, \a, #8, #23
    .else
        bfi \a, \more, #8 * \n, #23 - 8 * \n
    .endif
.endm

@ Loads and extracts coefficient n of `count` terms, one or two, from term j on.
.macro mldsa_fetch j, count, quad, n
    mldsa_load_term \j, \quad, \n, x0, more0, y0
    .if \count > 1
        mldsa_load_term \j+1, \quad, \n, x1, more1, y1
        mldsa_extract \n, x1, more1
    .endif
    mldsa_extract \n, x0, more0
.endm

@ Adds the fetched terms to the sum, or begins it with them if `first` is smull.
.macro mldsa_sum first, count, low=low, high=high
    \first \low, \high, x0, y0
    .if \count > 1
        smlal \low, \high, x1, y1
    .endif
.endm

.macro mldsa_dot_quad terms, quad
    .irp n, 0, 1, 2, 3
        mldsa_fetch 0, 2, \quad, \n
        mldsa_sum smull, 2
        mldsa_fetch 2, 2, \quad, \n
        mldsa_sum smlal, 2
        .if \terms == 5
            mldsa_fetch 4, 1, \quad, \n
            mldsa_sum smlal, 1
        .endif
        mldsa_montgomery low, high, q, inverse, x0
        str high, [out], #4
    .endr
.endm

@ (out, entries, vector): out = the sum of entries[j] * vector[j] / 2^32.
.macro mldsa_dot name, terms
mldsa_function \name
    push {r4-r11, lr}
    mldsa_begin_products
    add extra, out, #1024
1:  adds vector, #32
    mldsa_dot_quad \terms, 0
    mldsa_dot_quad \terms, 1
    adds entry, #24
    cmp out, extra
    bne 1b
    pop {r4-r11, pc}
.size \name, . - \name
.endm

mldsa_dot nestkey_mldsa_dot_4, 4
mldsa_dot nestkey_mldsa_dot_5, 5

@ result = the row's coefficient in `high`, plus the fetched terms. The coefficient first takes the
@ factor 2^32 that the reduction removes.
.macro mldsa_add_terms terms, result
    smull more0, \result, high, extra
    mldsa_sum smlal, \terms, more0, \result
    mldsa_montgomery more0, \result, q, inverse, x0
.endm

@ The fourth coefficient comes first, and waits in `low` for the three words that take its bytes.
.macro mldsa_accumulate_quad terms, quad
    ldrb more1, [out, #12 * \quad]
    ldrb more0, [out, #12 * \quad + 4]
    ldrsb high, [out, #12 * \quad + 8]
    mldsa_fetch 0, \terms, \quad, 3
    orr more0, more1, more0, lsl #8
    orr high, more0, high, lsl #16
    mldsa_add_terms \terms, low
    .irp n, 2, 1, 0
        ldr high, [out, #12 * \quad + 4 * \n]
        mldsa_fetch 0, \terms, \quad, \n
        asrs high, #8
        mldsa_add_terms \terms, high
        .if \n
            lsr x0, low, #8 * \n
            bfi x0, high, #8, #24
            str x0, [out, #12 * \quad + 4 * \n]
        .else
            bfi low, high, #8, #24
            str low, [out, #12 * \quad]
        .endif
    .endr
.endm

@ (row, entries, vector, quads): row += the sum of entries[j] * vector[j] / 2^32, for an even
@ number of quads that is not zero. [sp] is where they end.
.macro mldsa_accumulate name, terms
mldsa_function \name
    add r3, r3, r3, lsl #1
    add r3, out, r3, lsl #2
    push {r3-r11, lr}
    mldsa_begin_products
    mldsa_constant extra, .LR
1:  adds vector, #32
    mldsa_accumulate_quad \terms, 0
    mldsa_accumulate_quad \terms, 1
    ldr x0, [sp]
    adds entry, #24
    adds out, #24
    cmp out, x0
    bne 1b
    pop {r3-r11, pc}
.size \name, . - \name
.endm

mldsa_accumulate nestkey_mldsa_accumulate_1, 1
mldsa_accumulate nestkey_mldsa_accumulate_2, 2

.irp name, out, entry, vector, x0, more0, x1, more1, high, low, y0, y1, q, inverse, extra
    .unreq \name
.endr
