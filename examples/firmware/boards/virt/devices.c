/* The UART, and each hart's timer and software interrupt. */
#include "board.h"

#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define UART_HAS_ROOM (*(volatile uint8_t *)0x10000005 & 0x20)
#define SOFTWARE_PENDING REGISTER(0x02000000 + 4 * board_core())
#define DEADLINE_LOW REGISTER(0x02004000 + 8 * board_core())
#define DEADLINE_HIGH REGISTER(0x02004004 + 8 * board_core())
#define TIME_LOW REGISTER(0x0200bff8)
#define TIME_HIGH REGISTER(0x0200bffc)
#define FINISHER REGISTER(0x00100000)

#define IS_INTERRUPT (~(UINTPTR_MAX >> 1))
#define ENABLE(vector) __asm__ volatile("csrs mie, %0" ::"r"(1u << (vector)) : "memory")
#define DISABLE(vector) __asm__ volatile("csrc mie, %0" ::"r"(1u << (vector)) : "memory")

/* For start.S. */
void start_hart(void);

void board_write(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        while (!UART_HAS_ROOM)
            continue;
        UART_DATA = ((const uint8_t *)bytes)[i];
    }
}

uint64_t board_time(void)
{
    uint32_t high;
    uint32_t low;

    do {
        high = TIME_HIGH;
        low = TIME_LOW;
    } while (high != TIME_HIGH);
    return (uint64_t)high << 32 | low;
}

uint32_t board_ticks(void)
{
    return TIME_LOW;
}

void board_set_timer(uint32_t ticks)
{
    uint64_t deadline = board_time() + ticks;

    DISABLE(BOARD_TIMER_VECTOR);
    DEADLINE_HIGH = (uint32_t)(deadline >> 32);
    DEADLINE_LOW = (uint32_t)deadline;
    ENABLE(BOARD_TIMER_VECTOR);
}

void board_raise_software_interrupt(void)
{
    SOFTWARE_PENDING = 1;
}

void board_exit(int status)
{
    for (;;)
        FINISHER = status == 0 ? 0x5555 : (uint32_t)status << 16 | 0x3333;
}

/* Lets the timer in, whose trap overwrites mepc and mstatus. */
static void take_software_interrupt(uintptr_t pc)
{
    uintptr_t status;

    __asm__ volatile("csrr %0, mstatus" : "=r"(status));
    SOFTWARE_PENDING = 0;
    DISABLE(BOARD_SOFTWARE_VECTOR);
    board_unmask();
    on_software_interrupt();
    board_mask();
    ENABLE(BOARD_SOFTWARE_VECTOR);
    __asm__ volatile("csrw mepc, %0; csrw mstatus, %1" ::"r"(pc), "r"(status));
}

__attribute__((interrupt("machine"), aligned(4))) static void trap(void)
{
    uintptr_t cause;
    uintptr_t pc;

    __asm__ volatile("csrr %0, mcause; csrr %1, mepc" : "=r"(cause), "=r"(pc));
    if (cause == (IS_INTERRUPT | BOARD_TIMER_VECTOR)) {
        DISABLE(BOARD_TIMER_VECTOR);
        on_timer(pc);
    } else if (cause == (IS_INTERRUPT | BOARD_SOFTWARE_VECTOR)) {
        take_software_interrupt(pc);
    } else {
        on_fault(cause, pc, (uintptr_t)__builtin_return_address(0));
    }
}

void start_hart(void)
{
    __asm__ volatile("csrw mtvec, %0" ::"r"(trap));
    ENABLE(BOARD_SOFTWARE_VECTOR);
    board_unmask();
    board_exit(main());
}
