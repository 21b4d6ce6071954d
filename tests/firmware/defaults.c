/* The handlers that a test program has no use for. Each ends it as a failure. */
#include "board.h"
#include "console.h"

__attribute__((weak)) void on_timer(uintptr_t interrupted_pc)
{
    on_fault(BOARD_TIMER_VECTOR, interrupted_pc, 0);
}

__attribute__((weak)) void on_software_interrupt(void)
{
    on_fault(BOARD_SOFTWARE_VECTOR, 0, 0);
}

__attribute__((weak)) void on_fault(uintptr_t cause, uintptr_t pc, uintptr_t caller)
{
    (void)caller;
    print("fault ");
    print_number(cause);
    print(" at ");
    print_number(pc);
    print("\n");
    board_exit(2);
}
