@ nestkey_keccak_permute(state, spare, again): Keccak-f[1600] on 50 words, through 50 spare ones.
@ It leaves the parities of the result in the first ten of those. If `again` is not zero, neither
@ buffer has changed since, and so it need not sum them afresh.
@
@ The loop is a single round, small enough to stay in a 2 kB instruction cache. A round reads each
@ word once and writes it once, to the other buffer, half a row at a time. The parities that the
@ next round needs are summed while the words are still in registers: first the even halves, then
@ the odd ones.
@
@ Registers
@   source, target   the buffers, exchanged after each round
@   lane0..lane4     the half row in hand, by the column that each word came from
@   sum0..sum4       the parities so far, of the half that is being written
@   work             a word of D, then a word of output
@   held             a word of D that two half rows in succession both take
@ Slots, which are s0..s15 where there is an FPU and the stack where there is none
@   0..9             D
@   10..14           the parities of the even halves
@   15               the address of the last word of round constant that was used

source .req r0
target .req r1
lane0  .req r2
lane1  .req r3
lane2  .req r4
lane3  .req r5
lane4  .req r6
work   .req r7
held   .req r8
sum0   .req r9
sum1   .req r10
sum2   .req r11
sum3   .req r12
sum4   .req lr

.set .Leven_sums, 10
.set .Lconstant, 15

.macro keccak_fetch register, slot
    .if KECCAK_FPU
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        .if \slot == \n
            vmov \register, s\n
        .endif
        .endr
    .else
        ldr \register, [sp, #4 * (\slot)]
    .endif
.endm

.macro keccak_stash register, slot
    .if KECCAK_FPU
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        .if \slot == \n
            vmov s\n, \register
        .endif
        .endr
    .else
        str \register, [sp, #4 * (\slot)]
    .endif
.endm

.macro keccak_stash_even_sums
    .irp x, 0, 1, 2, 3, 4
        keccak_stash sum\x, .Leven_sums+\x
    .endr
.endm

.macro keccak_fetch_even_sums
    .irp x, 0, 1, 2, 3, 4
        keccak_fetch lane\x, .Leven_sums+\x
    .endr
.endm

@ The parities of half h, read from memory: only the first round needs this.
.macro keccak_parities h
    .irp x, 0, 1, 2, 3, 4
        ldr sum\x, [source, #4 * (2 * \x + \h)]
        .irp y, 1, 2, 3, 4
            ldr lane\y, [source, #4 * (10 * \y + 2 * \x + \h)]
        .endr
        keccak_get .Lsum_lag, .Llag, 2*\x+\h
        .irp y, 1, 2, 3, 4
            keccak_get .Lword_lag, .Llag, 10*\y+2*\x+\h
            keccak_join eor, sum\x, sum\x, .Lsum_lag, lane\y, .Lword_lag
        .endr
    .endr
.endm

@ Half h of D[x], from the parities of the columns to its left and right: the even ones are in
@ lane0..lane4, and the odd ones in sum0..sum4.
.macro keccak_d out, x, h, left, right
    keccak_get .Lleft_lag, .Llag, 2*\left+\h
    keccak_get .Lright_lag, .Llag, 2*\right+1-\h
    .if \h
        keccak_join eor, \out, sum\left, .Lleft_lag, lane\right, .Lright_lag
    .else
        keccak_join eor, \out, lane\left, .Lleft_lag, sum\right, .Lright_lag+1
    .endif
    keccak_stash \out, 2*\x+\h
.endm

.macro keccak_load y, h
    .irp x, 0, 1, 2, 3, 4
        keccak_route \x, \y, \h
        ldr lane\x, [source, #4 * .Lfrom]
    .endr
.endm

.macro keccak_fetch_d register, x, y, h
    keccak_route \x, \y, \h
    keccak_fetch \register, .Ld
.endm

@ Adds `d` to the word from column x. Rho and pi cost nothing more: they are its new lag and place.
.macro keccak_add_d d, x, y, h
    keccak_route \x, \y, \h
    keccak_get .Lword_lag, .Llag, .Lfrom
    keccak_get_d_lag .Ld_lag, .Ld
    .if \x + \y
        keccak_join eor, lane\x, \d, .Ld_lag, lane\x, .Lword_lag
    .else
        keccak_join eor, lane\x, lane\x, .Lword_lag, \d, .Ld_lag
    .endif
.endm

@ Theta on a loaded half row, column by column in the order given. The D of column a is in `held`
@ already, and that of column e stays there. That of column b is in `work` already if `have_b`.
.macro keccak_theta y, h, a, b, c, d, e, have_b=0
    .if !\have_b
        keccak_fetch_d work, \b, \y, \h
    .endif
    keccak_add_d held, \a, \y, \h
    keccak_add_d work, \b, \y, \h
    keccak_fetch_d work, \c, \y, \h
    keccak_fetch_d held, \d, \y, \h
    keccak_add_d work, \c, \y, \h
    keccak_add_d held, \d, \y, \h
    keccak_fetch_d held, \e, \y, \h
    keccak_add_d held, \e, \y, \h
.endm

@ out = a ^ (~b & c), where a is bound for column x of the half row.
.macro keccak_chi_word out, x, y, h, a, b, c
    keccak_get .La_lag, .Llag, 10*\y+2*\x+\h
    keccak_get .Lb_lag, .Llag, 10*\y+2*((\x+1)%5)+\h
    keccak_get .Lc_lag, .Llag, 10*\y+2*((\x+2)%5)+\h
    keccak_join bic, \out, lane\c, .Lc_lag, lane\b, .Lb_lag
    keccak_join eor, \out, lane\a, .La_lag, \out, .Lc_lag
.endm

@ Writes one word and adds it to its column's parity. Row 0 begins the parities, which leaves
@ `work` alone, and its first word takes iota's constant from sum4.
.macro keccak_output x, y, h, a, b, c
    .if \y
        keccak_chi_word work, \x, \y, \h, \a, \b, \c
        str work, [target, #4 * (10 * \y + 2 * \x + \h)]
        keccak_get .Lsum_lag, .Llag, 2*\x+\h
        keccak_join eor, sum\x, sum\x, .Lsum_lag, work, .La_lag
    .else
        keccak_chi_word sum\x, \x, \y, \h, \a, \b, \c
        .if \x == 0
            eor sum0, sum0, sum4
        .endif
        str sum\x, [target, #4 * (2 * \x + \h)]
    .endif
.endm

@ Chi on the half row whose words came from columns a to e, in that order.
.macro keccak_chi y, h, a, b, c, d, e
    keccak_output 0, \y, \h, \a, \b, \c
    keccak_output 1, \y, \h, \b, \c, \d
    keccak_output 2, \y, \h, \c, \d, \e
    keccak_output 3, \y, \h, \d, \e, \a
    keccak_output 4, \y, \h, \e, \a, \b
.endm

@ Rows 1 to 4, in an order in which each shares a word of D with the one before. Row 0 has left
@ the D of column 0 in `work`, and that of column 1 in `held`.
.macro keccak_other_rows h
    keccak_load  3, \h
    keccak_theta 3, \h,  1, 0, 3, 4, 2,  have_b=1
    keccak_chi   3, \h,  4, 0, 1, 2, 3
    keccak_load  1, \h
    keccak_theta 1, \h,  2, 0, 3, 4, 1
    keccak_chi   1, \h,  3, 4, 0, 1, 2
    keccak_load  2, \h
    keccak_theta 2, \h,  1, 0, 3, 4, 2
    keccak_chi   2, \h,  1, 2, 3, 4, 0
    keccak_load  4, \h
    keccak_theta 4, \h,  2, 0, 1, 3, 4
    keccak_chi   4, \h,  2, 3, 4, 0, 1
.endm

keccak_function nestkey_keccak_permute
    push {r4-r11, lr}
    .if !KECCAK_FPU
        sub sp, #4 * 16
    .endif
    movw work, #:lower16:(.Lkeccak_constants - 4)
    movt work, #:upper16:(.Lkeccak_constants - 4)
    keccak_stash work, .Lconstant
    cbz r2, 1f
    ldm target, {lane0, lane1, lane2, lane3, lane4, sum0, sum1, sum2, sum3, sum4}
    b .Lkeccak_round
1:  keccak_parities 0
    keccak_stash_even_sums
    keccak_parities 1
    keccak_fetch_even_sums

.Lkeccak_round:
    keccak_d work, 0, 1,  4, 1
    keccak_d work, 1, 1,  0, 2
    keccak_d work, 2, 0,  1, 3
    keccak_d work, 3, 0,  2, 4
    keccak_d work, 4, 1,  3, 0
    @ The even half of row 0 takes the other five, so they stay in registers.
    keccak_d work, 0, 0,  4, 1
    keccak_d held, 1, 0,  0, 2
    keccak_d sum1, 2, 1,  1, 3
    keccak_d sum2, 3, 1,  2, 4
    keccak_d sum0, 4, 0,  3, 0

    keccak_fetch sum3, .Lconstant
    keccak_load 0, 0
    ldr sum4, [sum3, #4]
    keccak_add_d work, 0, 0, 0
    keccak_add_d held, 1, 0, 0
    keccak_add_d sum1, 2, 0, 0
    keccak_add_d sum2, 3, 0, 0
    keccak_add_d sum0, 4, 0, 0
    keccak_chi 0, 0,  0, 1, 2, 3, 4
    keccak_other_rows 0
    keccak_stash_even_sums

    keccak_fetch sum3, .Lconstant
    keccak_load 0, 1
    ldr sum4, [sum3, #8]!
    keccak_theta 0, 1,  4, 2, 0, 3, 1
    keccak_stash sum3, .Lconstant
    @ Sets Z at the last constant. Nothing else in the round touches the flags.
    tst sum3, #0xff
    keccak_chi 0, 1,  0, 1, 2, 3, 4
    keccak_other_rows 1

    mov work, source
    mov source, target
    mov target, work
    keccak_fetch_even_sums
    bne .Lkeccak_round
    stm target, {lane0, lane1, lane2, lane3, lane4, sum0, sum1, sum2, sum3, sum4}

    @ The slots hold parities of the state, which may be secret.
    movs work, #0
    .set .Lslot, 0
    .rept .Lconstant
        keccak_stash work, .Lslot
        .set .Lslot, .Lslot + 1
    .endr
    .if !KECCAK_FPU
        add sp, #4 * 16
    .endif
    pop {r4-r11, pc}
.size nestkey_keccak_permute, . - nestkey_keccak_permute

@ The round constants (FIPS 202, algorithms 5 and 6), interleaved. Bit 0 is the only even bit that
@ they use. The last word is at a multiple of 256, which is how the loop finds its end.
.section .rodata.nestkey_keccak_constants, "a", %progbits
.balign 256
.skip 256 + 4 - 24 * 8
.Lkeccak_constants:
.set .Llfsr, 1
.rept 24
    .set .Lodd, 0
    .irp j, 0, 1, 2, 3, 4, 5, 6
        .if \j
            .set .Lodd, .Lodd | ((.Llfsr & 1) << (((1 << \j) - 1) / 2))
        .else
            .word .Llfsr & 1
        .endif
        .set .Llfsr, (.Llfsr << 1) ^ ((.Llfsr >> 7) * 0x171)
    .endr
    .word .Lodd
.endr

.irp name, source, target, work, held, lane0, lane1, lane2, lane3, lane4, sum0, sum1, sum2, sum3, sum4
    .unreq \name
.endr
