/* Trampolines for lazy.rs. x16 carries the slot and x17 the target, since no call passes anything in them. */
.ifndef threadcause_first_call

/* Each has sections of its own, so that the linker drops the unused ones. */
.macro trampoline label, function, library
    .pushsection .text.lazy.\label, "ax", %progbits
    .balign 4
    .globl \label
    .hidden \label
    .type \label, %function
\label:
    adrp x16, .Lslot_\label
    add x16, x16, :lo12:.Lslot_\label
    ldar x17, [x16]
    br x17
    .popsection
    .pushsection .data.lazy.\label, "aw", %progbits
    .balign 8
.Lslot_\label:
    .quad threadcause_first_call, .Lfunction_\label, .Llibrary_\label
.Lfunction_\label:
    .asciz "\function"
.Llibrary_\label:
    .asciz "\library"
    .popsection
.endm

/* Saves the argument registers around bind, then jumps on with the stack as the caller left it. */
.pushsection .text.lazy, "ax", %progbits
.balign 4
threadcause_first_call:
    stp x29, x30, [sp, -224]!
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    str x8, [sp, 80]
    stp q0, q1, [sp, 96]
    stp q2, q3, [sp, 128]
    stp q4, q5, [sp, 160]
    stp q6, q7, [sp, 192]
    mov x0, x16
    bl {bind}
    mov x17, x0
    ldp q6, q7, [sp, 192]
    ldp q4, q5, [sp, 160]
    ldp q2, q3, [sp, 128]
    ldp q0, q1, [sp, 96]
    ldr x8, [sp, 80]
    ldp x6, x7, [sp, 64]
    ldp x4, x5, [sp, 48]
    ldp x2, x3, [sp, 32]
    ldp x0, x1, [sp, 16]
    ldp x29, x30, [sp], 224
    br x17
.popsection

.endif
