@ The copies and clears that compiled code calls, under their names in Arm's run-time ABI. They
@ replace the standard library's, which also serve cores that cannot load a misaligned word, and
@ take about three times as long. None uses the stack, and none branches on the bytes that it moves.
@
@ Registers
@   r0        where to write
@   r1, r2    where to read and how many bytes are left, or for a clear, that count and zero
@   r3, r12   words on their way

.syntax unified
.thumb
.section .text.nestkey_memory, "ax", %progbits

.macro memory_entry names:vararg
    .irp name, \names
        .global \name
        .type \name, %function
        .thumb_func
    \name:
    .endr
.endm

.macro memory_end names:vararg
    .irp name, \names
        .size \name, . - \name
    .endr
.endm

.macro memory_copy bytes
    .if \bytes == 1
        ldrb r3, [r1], #1
        strb r3, [r0], #1
    .else
        .rept \bytes / 8
            ldr r12, [r1, #4]
            ldr r3, [r1], #8
            str r12, [r0, #4]
            str r3, [r0], #8
        .endr
    .endif
.endm

.macro memory_clear bytes
    .if \bytes == 1
        strb r2, [r0], #1
    .else
        .set .Loffset, 0
        .rept \bytes / 4
            str r2, [r0, #.Loffset]
            .set .Loffset, .Loffset + 4
        .endr
        adds r0, #\bytes
    .endif
.endm

@ Takes single bytes until r0 is aligned, or returns when none is left.
.macro memory_align step, left
    b 2f
1:  subs \left, #1
    it lo
    bxlo lr
    \step 1
2:  lsls r3, r0, #30
    bne 1b
.endm

@ Takes steps of each size for as long as they fit, and returns.
.macro memory_steps step, left, sizes:vararg
    .irp bytes, \sizes
        subs \left, #\bytes
        blo 2f
    1:  \step \bytes
        subs \left, #\bytes
        bhs 1b
    2:  adds \left, #\bytes
        it eq
        bxeq lr
    .endr
.endm

@ A copy from the first byte to the last will do, unless the target starts inside the source.
memory_entry __aeabi_memmove, __aeabi_memmove4, __aeabi_memmove8
    subs r3, r0, r1
    cmp r3, r2
    bhs __aeabi_memcpy
    b memmove
memory_end __aeabi_memmove, __aeabi_memmove4, __aeabi_memmove8

memory_entry __aeabi_memcpy
    memory_align memory_copy, r2
memory_end __aeabi_memcpy
memory_entry __aeabi_memcpy4, __aeabi_memcpy8
    memory_steps memory_copy, r2, 32, 8, 1
memory_end __aeabi_memcpy4, __aeabi_memcpy8

memory_entry __aeabi_memclr
    movs r2, #0
    memory_align memory_clear, r1
memory_end __aeabi_memclr
memory_entry __aeabi_memclr4, __aeabi_memclr8
    movs r2, #0
    memory_steps memory_clear, r1, 128, 32, 4, 1
memory_end __aeabi_memclr4, __aeabi_memclr8
