/* Assembler macros that open and close a function which only this library may call. */
    .macro function name
    .hidden \name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    .endm

    .macro end_function name
    .cfi_endproc
    .size \name, . - \name
    .endm
