/* The UART, the timers and the watchdog. */
#include "devices.h"
#include "board.h"

#define UART_DATA REGISTER(0x40004000)
#define UART_IS_FULL (REGISTER(0x40004004) & 1)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVIDER REGISTER(0x40004010)

#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)
#define TIMER_CLEAR REGISTER(0x4000000c)
#define TIMER_RUN_AND_INTERRUPT 9u
#define TIMER_IRQ (BOARD_TIMER_VECTOR - 16)

#define FREE_COUNTER REGISTER(0x40028018)

#define WATCHDOG_LOAD REGISTER(0x40008000)
#define WATCHDOG_CONTROL REGISTER(0x40008008)
#define WATCHDOG_RUN_AND_RESET 3u

#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_RUN_ON_CORE_CLOCK 5u

#define IRQ_ENABLE REGISTER(0xe000e100)
#define INTERRUPT_CONTROL REGISTER(0xe000ed04)
#define SET_PENDSV (1u << 28)
#define HANDLER_PRIORITIES REGISTER(0xe000ed20)
#define PENDSV_LOWEST (0xffu << 16)
#define CONFIGURATION REGISTER(0xe000ed14)
#define TRAP_UNALIGNED 8u

void start_devices(void)
{
#ifdef __ARM_ARCH_6M__
    /* As a real Cortex-M0 would. */
    CONFIGURATION |= TRAP_UNALIGNED;
#endif
    UART_DIVIDER = BOARD_TICKS_PER_US * 1000000 / 115200;
    UART_CONTROL = 1;
    SYSTICK_RELOAD = 0xffffff;
    SYSTICK_CONTROL = SYSTICK_RUN_ON_CORE_CLOCK;
    HANDLER_PRIORITIES = PENDSV_LOWEST;
    IRQ_ENABLE = 1u << TIMER_IRQ;
}

void board_write(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        while (UART_IS_FULL)
            continue;
        UART_DATA = ((const uint8_t *)bytes)[i];
    }
}

uint32_t board_ticks(void)
{
    return FREE_COUNTER;
}

void board_set_timer(uint32_t ticks)
{
    TIMER_RELOAD = UINT32_MAX;
    TIMER_VALUE = ticks;
    TIMER_CONTROL = TIMER_RUN_AND_INTERRUPT;
}

void stop_timer(void)
{
    TIMER_CONTROL = 0;
    TIMER_CLEAR = 1;
}

void board_raise_software_interrupt(void)
{
    INTERRUPT_CONTROL = SET_PENDSV;
}

void board_feed_watchdog(uint32_t ticks)
{
    WATCHDOG_LOAD = ticks;
    WATCHDOG_CONTROL = WATCHDOG_RUN_AND_RESET;
}

void board_exit(int status)
{
    /* Semihosting's SYS_EXIT_EXTENDED, for an application that has ended. */
    const uint32_t reason[] = {0x20026, (uint32_t)status};
    register uint32_t call __asm__("r0") = 0x20;
    register const uint32_t *argument __asm__("r1") = reason;

    for (;;)
        __asm__ volatile("bkpt 0xab" : "+r"(call) : "r"(argument) : "memory");
}
