@ Picks one of sixteen 256-bit entries: the sum of each times its bit of the selector.
@
@ Registers
@   r0            on entry, the address of the result; then the entry's bit
@   r1            the next entry
@   r2            the selector's bits that are left, under a marker that ends the loop
@   r3 to r10     the sum
@   r11, r12, lr  limbs of the entry

.syntax unified
.thumb
.section .text.nestkey_ecc_select, "ax", %progbits

.macro ecc_gather s0, s1, s2
    .ifb \s2
        ldm r1!, {r11, r12}
    .else
        ldm r1!, {r11, r12, lr}
        mla \s2, lr, r0, \s2
    .endif
    mla \s0, r11, r0, \s0
    mla \s1, r12, r0, \s1
.endm

.global nestkey_ecc_select
.type nestkey_ecc_select, %function
.thumb_func
nestkey_ecc_select:
    push {r0, r4-r11, lr}
    uxth r2, r2
    orr r2, r2, #1 << 16
    .irp limb, r3, r4, r5, r6, r7, r8, r9, r10
        movs \limb, #0
    .endr
1:  .irp bit, 0, 1
        ubfx r0, r2, #\bit, #1
        ecc_gather r3, r4, r5
        ecc_gather r6, r7, r8
        ecc_gather r9, r10
    .endr
    lsrs r2, r2, #2
    cmp r2, #1
    bne 1b
    pop {r0}
    stm r0, {r3-r10}
    pop {r4-r11, pc}
.size nestkey_ecc_select, . - nestkey_ecc_select
