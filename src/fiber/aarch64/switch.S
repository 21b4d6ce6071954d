#include "fiber/function.inc"

/*
 * A suspended stack holds, from its pointer up: x19 to x30, d8 to d15 and FPCR. Both stacks look
 * alike, so one set of unwind rules serves across the swap.
 */
#define FRAME 176

    .macro save first, second, offset
    stp \first, \second, [sp, #\offset]
    .cfi_rel_offset \first, \offset
    .cfi_rel_offset \second, \offset + 8
    .endm

    .macro restore first, second, offset
    ldp \first, \second, [sp, #\offset]
    .cfi_restore \first
    .cfi_restore \second
    .endm

    .macro each_pair action
    \action x19, x20, 0
    \action x21, x22, 16
    \action x23, x24, 32
    \action x25, x26, 48
    \action x27, x28, 64
    \action x29, x30, 80
    \action d8, d9, 96
    \action d10, d11, 112
    \action d12, d13, 128
    \action d14, d15, 144
    .endm

    .text

function kymo_switch_stacks
    sub sp, sp, #FRAME
    .cfi_adjust_cfa_offset FRAME
    each_pair save
    mrs x9, fpcr
    str x9, [sp, #160]
    mov x10, sp
    str x10, [x0]
    mov sp, x1
    ldr x10, [sp, #160]
    cmp x9, x10
    b.eq 1f
    msr fpcr, x10
1:  each_pair restore
    add sp, sp, #FRAME
    .cfi_adjust_cfa_offset -FRAME
    mov x0, x2
    ret
end_function kymo_switch_stacks

/* A fiber begins with the floating-point settings of its parent, as a thread does. */
function kymo_prepare_stack
    sub x0, x0, #FRAME + 16
    str x1, [x0]
    adr x9, 2f
    stp xzr, x9, [x0, #80]
    mrs x9, fpcr
    str x9, [x0, #160]
    ret
end_function kymo_prepare_stack

function kymo_fiber_begins
    .cfi_undefined x30
    /* An unwinder looks one instruction before a return address. */
    nop
2:  blr x19
    brk #0
end_function kymo_fiber_begins

function kymo_bare_wait
    mov x8, x4
    mov x4, #0
    mov x5, #0
    svc #0
    ret
end_function kymo_bare_wait

    .section .note.GNU-stack, "", %progbits
