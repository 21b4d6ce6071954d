#include "fiber/function.inc"

/*
 * A suspended stack holds, from its pointer up: MXCSR and the x87 control word, r15 to r12, rbx, rbp
 * and the return address. Both stacks look alike, so one set of unwind rules serves across the swap.
 */
    .macro save register
    pushq \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endm

    .macro restore register
    popq \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
    .endm

    .text

function kymo_switch_stacks
    save %rbp
    save %rbx
    save %r12
    save %r13
    save %r14
    save %r15
    subq $8, %rsp
    .cfi_adjust_cfa_offset 8
    stmxcsr (%rsp)
    fnstcw 4(%rsp)
    movl (%rsp), %ecx
    movzwl 4(%rsp), %r8d
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    /* Loading them is slow, and they seldom differ. The low six bits are only status. */
    xorl (%rsp), %ecx
    andl $-64, %ecx
    xorw 4(%rsp), %r8w
    orl %r8d, %ecx
    jz 1f
    ldmxcsr (%rsp)
    fldcw 4(%rsp)
1:  addq $8, %rsp
    .cfi_adjust_cfa_offset -8
    restore %r15
    restore %r14
    restore %r13
    restore %r12
    restore %rbx
    restore %rbp
    movq %rdx, %rax
    /* A new fiber is jumped to, since a return that matches no call is guessed wrong. */
    leaq .Lbegin(%rip), %rcx
    cmpq %rcx, (%rsp)
    je .Lbegin
    ret
end_function kymo_switch_stacks

/* A fiber begins with the floating-point settings of its parent, as a thread does. */
function kymo_prepare_stack
    leaq -80(%rdi), %rax
    stmxcsr (%rax)
    fnstcw 4(%rax)
    movq %rsi, 40(%rax)
    movq $0, 48(%rax)
    leaq .Lbegin(%rip), %rcx
    movq %rcx, 56(%rax)
    movq $0, 64(%rax)
    ret
end_function kymo_prepare_stack

function kymo_fiber_begins
    .cfi_undefined %rip
    /* An unwinder looks one byte before a return address. */
    nop
.Lbegin:
    /* That address stays on the stack, as if this had called the entry, which never returns. */
    movq %rax, %rdi
    jmpq *%rbx
end_function kymo_fiber_begins

function kymo_bare_wait
    movq %r8, %rax
    movq %rcx, %r10
    xorl %r8d, %r8d
    xorl %r9d, %r9d
    syscall
    ret
end_function kymo_bare_wait

    .section .note.GNU-stack, "", @progbits
