@ What the routines share. None branches on a coefficient, and none uses an FPU register.

.syntax unified
.thumb

.set .LQ, 8380417
.set .LMINUS_Q_INVERSE, -58728449
@ 2^32 modulo q.
.set .LR, -4186625

.macro mldsa_function name
    .section .text.\name, "ax", %progbits
    .global \name
    .type \name, %function
    .thumb_func
    .balign 4
\name:
.endm

.macro mldsa_constant register, value
    movw \register, #(\value) & 0xffff
    movt \register, #((\value) >> 16) & 0xffff
.endm

@ high = (high:low) / 2^32 modulo q.
.macro mldsa_montgomery low, high, q, minus_q_inverse, scratch
    mul \scratch, \low, \minus_q_inverse
    smlal \low, \high, \scratch, \q
.endm
