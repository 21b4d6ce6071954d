/* Uses SysTick as a kernel does, and compares kymo's clock with the board's free-running one. */
#include "../rows.h"

#include <kymo/firmware.h>

#include <stdbool.h>

/* The test has QEMU load these above the image's RAM. */
#define RELOAD REGISTER(0x20100000)
#define HAS(option) ((REGISTER(0x20100004) & (option)) != 0)
enum {
    SET_LATE = 1,
    TICKLESS = 2,
    PREEMPTED = 4,
    STOPPED = 8,
    COUNTS_DOWN = 16,
    CHANGES = 32,
    TICKS_OFTEN = 64,
    ENDS_BUSY = 128,
    SPARSE = 256,
};

#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)
#define SYSTICK_PAUSE 6u
#define SYSTICK_RUN 7u
#define COUNTFLAG (1u << 16)
#define SYSTICK_VECTOR 15u
#define INTERRUPT_CONTROL REGISTER(0xe000ed04)
#define ANY_PENDING (1u << 26 | 1u << 22)
#define VECTOR_TABLE REGISTER(0xe000ed08)
#define HANDLER_PRIORITIES REGISTER(0xe000ed20)

uint64_t kymo_read_counter(void);
uint32_t flipped_bits;

static uint32_t period;
static uint32_t lost_flags;
static bool is_comparing;
static uint32_t offset, readings, worst_error, steps_back;

static uint32_t random_below(uint32_t limit)
{
    static uint32_t state = 1;

    state = state * 1664525 + 1013904223;
    return (state >> 4) % limit;
}

static void work(uint32_t ticks)
{
    for (uint32_t start = board_ticks(); board_ticks() - start < ticks;) {
        /* QEMU is slow to read a device. */
        for (uint32_t i = 0; i < ticks / 64; i++)
            __asm__ volatile("");
    }
}

/* Call it with interrupts masked. The error is how far kymo's clock is outside the other's two. */
static void compare(void)
{
    static uint64_t latest;
    uint32_t before = board_ticks();
    uint64_t now = kymo_read_counter();
    uint32_t after = board_ticks();

    if (!is_comparing)
        offset = before + (after - before) / 2 - (uint32_t)now;

    int32_t early = (int32_t)(before - offset - (uint32_t)now);
    int32_t late = (int32_t)((uint32_t)now + offset - after);
    int32_t error = early > late ? early : late;

    worst_error = error > (int32_t)worst_error ? (uint32_t)error : worst_error;
    steps_back += now < latest;
    latest = now;
    readings++;
}

static void compare_masked(void)
{
    board_mask();
    compare();
    board_unmask();
}

static void on_systick(void)
{
    if (HAS(SPARSE)) {
        kymo_tick();
        return;
    }
    kymo_on_interrupt_entry(SYSTICK_VECTOR);
    compare_masked();
    kymo_tick();
    compare_masked();
    kymo_on_interrupt_exit(SYSTICK_VECTOR);
    if (!HAS(TICKLESS))
        lost_flags += (SYSTICK_CONTROL & COUNTFLAG) == 0;
}

void on_timer(uintptr_t interrupted_pc)
{
    (void)interrupted_pc;
    compare_masked();
    if (HAS(PREEMPTED))
        board_set_timer(period / 4 + random_below(2 * period));
    if (HAS(TICKS_OFTEN)) {
        kymo_tick();
        board_set_timer(period / 8);
    }
}

static void restart_systick(uint32_t reload)
{
    SYSTICK_RELOAD = reload;
    SYSTICK_VALUE = 0;
    SYSTICK_CONTROL = SYSTICK_RUN;
}

static void start_kernel(uint32_t reload)
{
    static uint32_t vectors[32] __attribute__((aligned(256)));

    for (uintptr_t i = 1; i <= BOARD_TIMER_VECTOR; i++)
        vectors[i] = i == SYSTICK_VECTOR ? (uintptr_t)on_systick : REGISTER(VECTOR_TABLE + 4 * i);
    VECTOR_TABLE = (uintptr_t)vectors;
    HANDLER_PRIORITIES = 0xffff0000;
    period = reload + 1;
    SYSTICK_CONTROL = SYSTICK_PAUSE;
    if (!HAS(STOPPED))
        restart_systick(reload);
}

/* Sleeps until a later tick or an interrupt, and then goes on with the ticks where they are due. */
static void sleep_without_ticks(uint32_t periods)
{
    board_mask();
    SYSTICK_CONTROL = SYSTICK_PAUSE;

    uint32_t reload = SYSTICK_VALUE + periods * period;

    restart_systick(reload);
    /* Not wfi, in which QEMU may let a second period go by. */
    while ((INTERRUPT_CONTROL & ANY_PENDING) == 0)
        work(period / 16);
    kymo_tick();
    board_unmask();
    board_mask();
    SYSTICK_CONTROL = SYSTICK_PAUSE;

    bool has_expired = (SYSTICK_CONTROL & COUNTFLAG) != 0;

    restart_systick(has_expired ? period - 1 - (reload - SYSTICK_VALUE)
                                : SYSTICK_VALUE % period + 1);
    /* The rest of this period must be loaded before the usual value is put back. */
    while (SYSTICK_VALUE == 0)
        continue;
    SYSTICK_RELOAD = period - 1;
    board_unmask();
}

/* Runs for up to three periods with no reading, and often holds a tick off. */
static void run_task(void)
{
    work(random_below(2 * period));
    if (HAS(TICKS_OFTEN))
        return;
    board_mask();
    work(random_below(period * 3 / 4));
    if (random_below(2) == 0)
        compare();
    board_unmask();
}

int main(void)
{
    uint32_t runs = RELOAD > 1000000 ? 8 : 200;
    uint64_t run_ticks = 0;

    flipped_bits = HAS(COUNTS_DOWN) ? 0 : UINT32_MAX;
    if (!HAS(SET_LATE))
        start_kernel(RELOAD);

    int error = kymo_start(NULL);

    if (error != 0)
        return -error;

    kymo_executor *executor = kymo_executor_open("core");

    kymo_node_adopt(kymo_node_open("task"), 1);
    if (HAS(SET_LATE))
        start_kernel(RELOAD);
    compare_masked();
    is_comparing = true;
    if (HAS(PREEMPTED | TICKS_OFTEN))
        board_set_timer(period / 8);
    for (uint32_t run = 0; run < runs; run++) {
        /* 10 Hz on 168 MHz is just over 2^24 ticks. */
        while (HAS(SPARSE) && kymo_read_counter() < (run + 1) * 16800000 - 400000)
            work(1000);

        uint32_t start = board_ticks();

        kymo_on_run_begin(executor, 1);
        if (!HAS(SPARSE))
            run_task();
        kymo_on_run_end(executor, 1);
        run_ticks += board_ticks() - start;
        kymo_on_idle(executor);
        if (HAS(CHANGES) && run == runs / 2) {
            period = period * 5 / 2;
            restart_systick(period - 1);
        }
        if (HAS(TICKLESS)) {
            if (run % 2 == 0)
                board_set_timer(period + random_below(9 * period));
            sleep_without_ticks(10 + random_below(20));
            compare_masked();
        }
    }
    board_mask();
    for (unsigned i = 0; HAS(ENDS_BUSY) && i < 300; i++) {
        kymo_on_interrupt_entry(BOARD_TIMER_VECTOR);
        kymo_on_interrupt_exit(BOARD_TIMER_VECTOR);
    }
    print_row("task", runs, run_ticks);
    print_row("error", readings, worst_error);
    print_row("steps back", steps_back, 0);
    print_row("lost flags", lost_flags, 0);
    return kymo_dump(KYMO_DUMP_BASE64, print_dump_line, NULL);
}
