/* An application with one planted bug, or none. The test loads the scene's number into memory. */
#include "console.h"
#include "kernel.h"
#include "work.h"

#define SCENE REGISTER(0x21000000)
#define BUG_TICK 100u
#define LAST_TICK 400u

/* tests/test_firmware_kernels.py has these in the same order. */
enum scene {
    HEALTHY,
    NEVER_RUNS,
    SHORT_RUNS,
    DEADLOCK,
    INVERSION,
    INTERRUPT_STORM,
    FAULT
};

static struct queue bus, flash, lines;
static struct task *radio, *decoder;

static bool has_bug(enum scene scene)
{
    return SCENE == scene && tick_count() >= BUG_TICK;
}

void on_timer(uintptr_t interrupted_pc)
{
    bool is_storm = has_bug(INTERRUPT_STORM) && tick_count() < LAST_TICK - 5;

    (void)interrupted_pc;
    traceISR_ENTER();
    work_for_us(is_storm ? 900 : 20);
    board_set_timer((is_storm ? 100 : 3300) * BOARD_TICKS_PER_US);
    if (!is_storm)
        notify(radio);
    traceISR_EXIT();
}

static void run_control(void)
{
    for (;;) {
        delay_until(tick_count() / 10 * 10 + 10);
        receive(&bus);
        /* This takes about 600 us, and longer if it is interrupted. */
        for (volatile unsigned i = 0; i < 2700; i++)
            continue;
        if (has_bug(DEADLOCK)) {
            receive(&flash);
            send(&flash);
        }
        send(&bus);
        send(&lines);
    }
}

__attribute__((noinline)) static void parse_header(const volatile uint32_t *packet)
{
    work_for_us(packet[1]); /* The fault. */
    __asm__ volatile("");
}

__attribute__((noinline)) static void parse_packet(void)
{
    volatile uint32_t packet[40] = {0, 5};

    parse_header(has_bug(FAULT) ? (uint32_t *)0xf0000000 : packet); /* Its caller. */
    work_for_us(200);
}

static void run_radio(void)
{
    for (;;) {
        await_notification();
        parse_packet(); /* Its caller's caller. */
        while (has_bug(NEVER_RUNS))
            work_for_us(100);
        notify(decoder);
    }
}

static void run_decoder(void)
{
    for (;;) {
        await_notification();
        work_for_us(400);
        if (has_bug(SHORT_RUNS))
            notify(radio);
    }
}

static void run_logger(void)
{
    for (;;) {
        receive(&lines);
        receive(&flash);
        if (has_bug(DEADLOCK))
            delay_until(tick_count() + 15);
        receive(&bus);
        work_for_us(has_bug(INVERSION) && tick_count() >= LAST_TICK - 100 &&
                            tick_count() < LAST_TICK - 90
                        ? 75000
                        : 100);
        send(&bus);
        work_for_us(1500);
        send(&flash);
    }
}

static void run_once(void)
{
    release_last(allocate(1000), 1000);
    allocate(100000);
}

/* It leaves the board as it is, for a debugger. */
static _Noreturn void finish(void)
{
    board_mask();
    print_statistics();
    kymo_dump(KYMO_DUMP_BASE64, print_dump_line, NULL);
    print("done\n");
    for (;;)
        continue;
}

void on_fault(uintptr_t cause, uintptr_t pc, uintptr_t caller)
{
    kymo_on_fatal(cause, pc, caller);
    finish();
}

static void run_monitor(void)
{
    board_set_timer(1000);
    delay_until(LAST_TICK + 5);
    finish();
}

int main(void)
{
    make_mutex(&bus, "spi_bus");
    make_mutex(&flash, "flash");
    make_queue(&lines, "lines");
    create_task("monitor", 5, run_monitor);
    create_task("control", 4, run_control);
    radio = create_task("radio", 3, run_radio);
    decoder = create_task("decoder", 3, run_decoder);
    create_task("logger", 1, run_logger);
    create_task("once", 1, run_once);
    kymo_name_interrupt(BOARD_TIMER_VECTOR, "uart");
    if (SCENE != INVERSION && SCENE != DEADLOCK)
        kymo_node_set_deadline(kymo_node_open("control"), 3000000);
    start_kernel();
}
