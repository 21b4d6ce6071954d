/*
 * Plants times in tasks under two levels of preemption, on every core, then prints what it planted
 * and the dump. It times itself with board_ticks, and shares no arithmetic with kymo.
 */
#include "board.h"
#include "console.h"
#include "counter.h"
#include "rows.h"

#include <kymo/firmware.h>

#include <stdbool.h>

#define MS (1000 * BOARD_TICKS_PER_US)

#if !NEEDS_TICKS
/* kymo reads no clock for longer than 32 bits last. */
#define NAP (3u << 29)
#define NAPS 24
#else
#define NAP (WRAP / 3)
#define NAPS 8
#endif

enum {
    BRIEF,
    LENGTHY,
    WAITING,
    URGENT,
    TASKS
};

static const char *const names[][TASKS] = {{"brief0", "lengthy0", "waiting0", "urgent0"},
                                           {"brief1", "lengthy1", "waiting1", "urgent1"}};

static struct core {
    kymo_executor *thread;
    kymo_executor *handler;
    uint64_t planted[TASKS];
    uint32_t runs[TASKS];
    uint64_t idle;
    uint32_t done_at;
    uint64_t preempted;
    volatile uint32_t interrupts;
    volatile bool is_quiet;
    bool is_done;
} cores[KYMO_CORES];

#define HERE (&cores[board_core()])

/* Stands still during whatever preempts the caller. */
static uint32_t own_time(void)
{
    const volatile uint64_t *preempted = &HERE->preempted;
    uint64_t before;
    uint32_t now;

    do {
        before = *preempted;
        now = board_ticks();
    } while (before != *preempted);
    return now - (uint32_t)before;
}

static uint64_t spin(uint32_t ticks)
{
    uint32_t start = own_time();
    uint32_t spent;

    while ((spent = own_time() - start) < ticks) {
        for (unsigned i = 0; i < 500; i++)
            __asm__ volatile("");
    }
    return spent;
}

/*
 * With -icount the cores take turns. One that spun would keep the other waiting, at times between
 * kymo's reading of the clock and this program's. So they sleep through their work, side by side.
 */
static uint64_t work(uint32_t ticks)
{
    if (KYMO_CORES == 1)
        return spin(ticks);

    uint32_t start = own_time();
    uint32_t spent;

    while ((spent = own_time() - start) < ticks)
        board_sleep();
    return spent;
}

static void nap(uint32_t ticks)
{
    uint32_t before = HERE->interrupts;

    board_mask();
    board_set_timer(ticks);
    while (HERE->interrupts == before) {
        board_sleep();
        board_unmask();
        board_mask();
    }
    board_unmask();
}

static uint64_t sleep_past_a_wrap(uint32_t naps)
{
    uint32_t last = own_time();
    uint64_t slept = 0;

    while (naps-- > 0) {
        nap(NAP);

        uint32_t now = own_time();

        slept += now - last;
        last = now;
    }
    return slept;
}

static void run(kymo_executor *executor, unsigned task, uint64_t (*body)(uint32_t), uint32_t amount)
{
    uint64_t *planted = &HERE->planted[task];

    kymo_on_run_begin(executor, (uintptr_t)planted);
    *planted += body(amount);
    kymo_on_run_end(executor, (uintptr_t)planted);
    HERE->runs[task]++;
}

static void tick(void)
{
    if (board_core() == 0)
        kymo_tick();
}

void on_timer(uintptr_t interrupted_pc)
{
    uint32_t start = own_time();

    (void)interrupted_pc;
    HERE->interrupts++;
    if (HERE->is_quiet) {
        tick();
        return;
    }
    kymo_on_interrupt_entry(BOARD_TIMER_VECTOR);
    tick();
    board_set_timer(MS + board_core() * MS / 7);
    if (HERE->interrupts % 3 == 0)
        board_raise_software_interrupt();
    spin(MS / 10);
    kymo_on_interrupt_exit(BOARD_TIMER_VECTOR);
    HERE->preempted += own_time() - start;
}

void on_software_interrupt(void)
{
    uint32_t start = own_time();

    /* Long enough for the timer to land in it. */
    run(HERE->handler, URGENT, work, MS);
    board_mask();
    HERE->preempted += own_time() - start;
    board_unmask();
}

static void work_under_preemption(unsigned brief_runs, uint32_t lengthy_ticks)
{
    HERE->is_quiet = false;
    board_set_timer(MS / 2);
    while (brief_runs-- > 0)
        run(HERE->thread, BRIEF, work, 2 * MS);
    run(HERE->thread, LENGTHY, work, lengthy_ticks);
    HERE->is_quiet = true;
}

static void open_everything(void)
{
    for (unsigned core = 0; core < KYMO_CORES; core++) {
        cores[core].thread = kymo_executor_open(core == 0 ? "thread0" : "thread1");
        cores[core].handler = kymo_executor_open(core == 0 ? "handler0" : "handler1");
        for (unsigned task = 0; task < TASKS; task++)
            kymo_node_adopt(kymo_node_open(names[core][task]),
                            (uintptr_t)&cores[core].planted[task]);
    }
}

int main(void)
{
    static bool is_started;

    if (board_core() == 0) {
        if (kymo_start(NULL) != 0)
            return 1;
        open_everything();
        __atomic_store_n(&is_started, true, __ATOMIC_RELEASE);
    }
    HERE->is_quiet = true;
    while (!__atomic_load_n(&is_started, __ATOMIC_ACQUIRE))
        nap(MS);

    work_under_preemption(20, 25 * MS);
    run(HERE->thread, WAITING, sleep_past_a_wrap, NAPS);
    kymo_on_idle(HERE->thread);
    kymo_record(KYMO_USER(0), 0);
    HERE->idle = sleep_past_a_wrap(NAPS);
    kymo_record(KYMO_USER(0), 1);
    work_under_preemption(2, 2 * MS);
    kymo_on_idle(HERE->thread);

    HERE->done_at = board_ticks();
    __atomic_store_n(&HERE->is_done, true, __ATOMIC_RELEASE);
    while (board_core() != 0 || !__atomic_load_n(&cores[KYMO_CORES - 1].is_done, __ATOMIC_ACQUIRE))
        nap(MS);
    for (unsigned core = 0; core < KYMO_CORES; core++) {
        for (unsigned task = 0; task < TASKS; task++)
            print_row(names[core][task], cores[core].runs[task], cores[core].planted[task]);
        print_row(core == 0 ? "idle0" : "idle1", 0, cores[core].idle);
        print_row(core == 0 ? "done0" : "done1", 0, board_ticks() - cores[core].done_at);
        print_row(core == 0 ? "preempted0" : "preempted1", 0, cores[core].preempted);
    }
    return kymo_dump(KYMO_DUMP_BASE64, print_dump_line, NULL) != 0;
}
