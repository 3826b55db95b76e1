@ How the state is stored, worked out while assembling.
@
@ Interleaving. A lane is two words: its even bits (half 0), then its odd bits (half 1). Rotating
@ the lane rotates each word, and an odd rotation also exchanges them. Half h of lane (x, y) is
@ word 2 * (5 * y + x) + h.
@
@ Lag. No rotation is ever an instruction of its own. A word is stored without it, and lags: its
@ value is what is stored, rotated left by its lag. Whichever instruction combines two words makes
@ up the difference of their lags in the barrel shifter. A word's lag is the same in every round,
@ which is what lets one round of code serve all 24.

.syntax unified
.thumb
.if KECCAK_FPU
.fpu fpv4-sp-d16
.endif

@ The assembler has no arrays, so element 7 of `array` is the symbol `array_7`.
.macro keccak_element action, array, index, other
    .irp tens, 0, 1, 2, 3, 4
    .if (\index) / 10 == \tens
    .irp units, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9
    .if (\index) % 10 == \units
        \action \array\()_\tens\units, \other
    .endif
    .endr
    .endif
    .endr
.endm

.macro keccak_copy_to element, symbol
    .set \symbol, \element
.endm

.macro keccak_get symbol, array, index
    keccak_element keccak_copy_to, \array, \index, \symbol
.endm

.macro keccak_put array, index, value
    keccak_element .set, \array, \index, \value
.endm

@ The offsets of rho: FIPS 202, algorithm 2.
.set .Lx, 1
.set .Ly, 0
.set .Lt, 0
keccak_put .Lrho, 0, 0
.rept 24
    keccak_put .Lrho, 5*.Ly+.Lx, ((.Lt+1)*(.Lt+2)/2)%64
    .set .Lnext, (2 * .Lx + 3 * .Ly) % 5
    .set .Lx, .Ly
    .set .Ly, .Lnext
    .set .Lt, .Lt + 1
.endr

@ Finds the word of column x that pi moves into half h of row y. It goes from word .Lfrom to word
@ .Lto, takes word .Ld of theta's D on the way, and rho rotates it left by .Lturn.
.macro keccak_route x, y, h
    .set .Lrow, (\x + 2 * \y) % 5
    keccak_get .Loffset, .Lrho, 5*.Lrow+\x
    .set .Ld, 2 * \x + (\h ^ (.Loffset & 1))
    .set .Lfrom, 10 * .Lrow + .Ld
    .set .Lto, 2 * (5 * \y + .Lrow) + \h
    .set .Lturn, (.Loffset + 1 - \h) / 2
.endm

@ A column's parity lags as its word in row 0 does, and D as the parity to its left.
.macro keccak_get_d_lag symbol, d
    keccak_get \symbol, .Llag, (\d+8)%10
.endm

@ A word lags as the D that it took, plus its rotation. Lane (0, 0) never lags, and in this order
@ each lag follows from one that is already known.
keccak_put .Llag, 0, 0
keccak_put .Llag, 1, 0
.irp y, 0, 1, 2, 3, 4
.irp x, 0, 1, 2, 3, 4
.irp h, 0, 1
.if \x + \y
    keccak_route \x, \y, \h
    keccak_get_d_lag .Ld_lag, .Ld
    keccak_put .Llag, .Lto, (.Ld_lag+.Lturn)%32
.endif
.endr
.endr
.endr

@ out = a `op` b, which then lags as a does.
.macro keccak_join op, out, a, a_lag, b, b_lag
    .set .Lgap, ((\a_lag) - (\b_lag)) & 31
    .if .Lgap
        \op \out, \a, \b, ror #.Lgap
    .else
        \op \out, \a, \b
    .endif
.endm

.macro keccak_function name
    .section .text.\name, "ax", %progbits
    .global \name
    .type \name, %function
    .thumb_func
    .balign 4
\name:
.endm
