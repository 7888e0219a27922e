/* Trampolines for lazy.rs. r11 carries the slot, since no call passes anything in it. */
.ifndef threadcause_first_call

/* Each has sections of its own, so that the linker drops the unused ones. */
.macro trampoline label, function, library
    .pushsection .text.lazy.\label, "ax", @progbits
    .globl \label
    .hidden \label
    .type \label, @function
\label:
    lea r11, [rip + .Lslot_\label]
    jmp qword ptr [r11]
    .popsection
    .pushsection .data.lazy.\label, "aw", @progbits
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
.pushsection .text.lazy, "ax", @progbits
threadcause_first_call:
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    push \register
    .endr
    sub rsp, 128
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movaps xmmword ptr [rsp + 16 * \n], xmm\n
    .endr
    mov rdi, r11
    call {bind}
    mov r11, rax
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movaps xmm\n, xmmword ptr [rsp + 16 * \n]
    .endr
    add rsp, 128
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    pop \register
    .endr
    jmp r11
.popsection

.endif
