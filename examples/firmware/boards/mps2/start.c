/* The vector table, and the way from each vector to C. */
#include "board.h"
#include "devices.h"

/* From link.ld. */
extern uint32_t data_in_flash[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

/* What the processor pushes when it takes an exception. */
struct frame {
    uint32_t r0, r1, r2, r3, r12, lr, pc, xpsr;
};

void reset(void);

void reset(void)
{
    for (size_t i = 0; &data_start[i] != data_end; i++)
        data_start[i] = data_in_flash[i];
    for (uint32_t *word = bss_start; word != bss_end; word++)
        *word = 0;
    start_devices();
    board_exit(main());
}

__attribute__((used)) static void take_exception(const struct frame *frame, uint32_t vector)
{
    if (vector != BOARD_TIMER_VECTOR)
        on_fault(vector, frame->pc, frame->lr);
    stop_timer();
    on_timer(frame->pc);
}

/* Everything here runs on the main stack. With an RTOS, bit 2 of lr says if the frame is on psp. */
__attribute__((naked)) static void exception(void)
{
    __asm__("mov r0, sp\n"
            "mrs r1, ipsr\n"
            "push {r0, lr}\n"
            "bl take_exception\n"
            "pop {r0, pc}");
}

/* This watchdog raises the NMI halfway to its reset. */
static void await_reset(void)
{
    for (;;)
        board_sleep();
}

__attribute__((section(".vectors"), used)) static const union {
    uint32_t *stack;
    void (*handler)(void);
} vectors[] = {
    {.stack = stack_top},
    {.handler = reset},
    {.handler = await_reset},
    {.handler = exception}, /* HardFault, which the other faults become while they are off. */
    [BOARD_SOFTWARE_VECTOR] = {.handler = on_software_interrupt},
    [BOARD_TIMER_VECTOR] = {.handler = exception},
};
