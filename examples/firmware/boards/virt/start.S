/* Every hart begins here. Hart 0 clears .bss while hart 1 waits, and any others stay asleep. */
#define STACK_SHIFT 14

    .section .text.start, "ax"
    .globl reset
reset:
    csrr a0, mhartid
    li t0, 2
    bgeu a0, t0, park
    la sp, stack_top
    slli t0, a0, STACK_SHIFT
    sub sp, sp, t0
    la t2, is_clear
    bnez a0, wait

    la t0, bss_start
    la t1, bss_end
clear:
    sw zero, (t0)
    addi t0, t0, 4
    bltu t0, t1, clear
    fence w, w
    sw t2, (t2)

wait:
    lw t0, (t2)
    beqz t0, wait
    fence r, rw
    tail start_hart

park:
    wfi
    j park

    .data
    .balign 4
is_clear:
    .word 0
