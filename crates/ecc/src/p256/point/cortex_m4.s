@ Doubling and adding points in place, as chains of the field's operations on the value in r0 to r7.
@ The comments use the names of the portable code.
@
@ The frame
@   a, b, c    three field elements
@   above it   the two arguments: the address of the point (x, y, z), and then a count or the
@              address of another point (x2, y2, z2)

.syntax unified
.thumb
.section .text.nestkey_p256, "ax", %progbits

@ A variable is an offset, plus 256 times the number of the argument that it is relative to.
.set .Lp256_a, 0
.set .Lp256_b, 32
.set .Lp256_c, 64
.set .Lp256_x, 256
.set .Lp256_y, 256 + 32
.set .Lp256_z, 256 + 64
.set .Lp256_x2, 512
.set .Lp256_y2, 512 + 32
.set .Lp256_z2, 512 + 64
.set .Lp256_frame, 96

.macro p256_point_function name
    .global \name
    .type \name, %function
    .thumb_func
\name:
    push {r0, r1, r4-r11, lr}
    sub sp, #.Lp256_frame
.endm

.macro p256_point_return name
    add sp, #.Lp256_frame + 8
    pop {r4-r11, pc}
    .size \name, . - \name
.endm

@ Points r8 at a variable.
.macro p256_find name
    .if .Lp256_\name < 256
        add r8, sp, #.Lp256_\name
    .else
        ldr r8, [sp, #.Lp256_frame + 4 * (.Lp256_\name / 256 - 1)]
        .if .Lp256_\name % 256
            add r8, r8, #.Lp256_\name % 256
        .endif
    .endif
.endm

@ `take` and `keep` move the value from and to a variable. Any other step is an operation's name.
.macro p256_step step, name
    .ifnb \name
        p256_find \name
    .endif
    .ifc \step, take
        ldm r8, {r0-r7}
    .else
        .ifc \step, keep
            stm r8, {r0-r7}
        .else
            bl nestkey_p256_value_\step
        .endif
    .endif
.endm

.macro p256 steps:vararg
    .irp step, \steps
        p256_step \step
    .endr
.endm

@ The slope is negated here, which spares a trip through memory.
p256_point_function nestkey_p256_double
    b 2f
1:  str r1, [sp, #.Lp256_frame + 4]
    p256 "take z", squared, "keep a", "plus x", "keep b"            @ zz, and x + zz
    p256 "take a", "minus x", "times b", "keep a"                   @ -tangent
    p256 halved, "plus a", "keep a"                                 @ -slope
    p256 "take y", "times z", "keep z"
    p256 "take y", squared, "keep b", squared, "keep y"             @ yy, and its square
    p256 "take b", "times x", "keep b"                              @ old_x
    p256 "take a", squared, "minus b", "minus b", "keep x"
    p256 "minus b", "times a", "minus y", "keep y"
    ldr r1, [sp, #.Lp256_frame + 4]
2:  subs r1, #1
    bhs 1b
p256_point_return nestkey_p256_double

p256_point_function nestkey_p256_add_affine
    p256 "take z", squared, "keep a"
    p256 "times z", "times y2", "minus y", "keep b"                 @ rise
    p256 "take a", "times x2", "minus x", "keep a"                  @ run
    p256 squared, "keep c", "times x", "keep x"                     @ its square, and old_x
    p256 "take a", "times z", "keep z"
    p256 "take a", "times c", "keep a", "times y", "keep y"         @ cube, and old_y
    p256 "take b", squared, "minus a", "minus x", "minus x", "keep c"
    p256 "take x", "minus c", "times b", "minus y", "keep y"
    p256 "take c", "keep x"
p256_point_return nestkey_p256_add_affine

p256_point_function nestkey_p256_add_point
    p256 "take z2", squared, "keep a", "times z2", "times y", "keep y"
    p256 "take a", "times x", "keep x"
    ldrd r0, r1, [sp, #.Lp256_frame]
    bl nestkey_p256_add_affine
    p256 "take z", "times z2", "keep z"
p256_point_return nestkey_p256_add_point
