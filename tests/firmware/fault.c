/* Fails three calls deep, and stays for its memory to be copied. */
#include "board.h"
#include "console.h"

#include <kymo/firmware.h>

static volatile uintptr_t stack_pointer;

__attribute__((noinline)) static void innermost(void)
{
#ifdef __riscv
    __asm__ volatile("mv %0, sp" : "=r"(stack_pointer));
#endif
    *(volatile uint32_t *)0xf0000000 = 1;
}

__attribute__((noinline)) static void middle(void)
{
    volatile char buffer[100];

    buffer[0] = 0;
    innermost();
    buffer[1] = buffer[0];
}

__attribute__((noinline)) static void outer(void)
{
    middle();
    __asm__ volatile("");
}

void on_fault(uintptr_t cause, uintptr_t pc, uintptr_t caller)
{
    kymo_on_fault(cause, pc, caller, stack_pointer);
    print("done\n");
    for (;;)
        continue;
}

int main(void)
{
    while (board_core() != 0)
        board_sleep();
    kymo_start(NULL);
    outer();
    return 1;
}
