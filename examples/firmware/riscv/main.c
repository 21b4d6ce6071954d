/* An executor on each of two harts. A task of the first streams the recording of both. */
#include "board.h"
#include "executor.h"
#include "uplink.h"
#include "work.h"

#include <kymo/kymo.h>

#define TICK_MS 10

static void read_sensor(void)
{
    work_for_us(200);
}

static void filter_samples(void)
{
    work_for_us(1000);
}

static void plan_route(void)
{
    work_for_us(60000);
}

static struct task first_tasks[] = {
    {.name = "sensor", .run = read_sensor, .period_ms = 10},
    {.name = "uplink", .run = send_recording, .period_ms = 20},
    {0},
};

static struct task second_tasks[] = {
    {.name = "filter", .run = filter_samples, .period_ms = 20},
    {.name = "planner", .run = plan_route, .period_ms = 500},
    {0},
};

static struct executor executors[] = {
    {.name = "hart0", .tasks = first_tasks},
    {.name = "hart1", .tasks = second_tasks},
};

void on_timer(uintptr_t interrupted_pc)
{
    static uint32_t now_ms[2];

    (void)interrupted_pc;
    board_set_timer(TICK_MS * 1000 * BOARD_TICKS_PER_US);
    kymo_on_interrupt_entry(BOARD_TIMER_VECTOR);
    now_ms[board_core()] += TICK_MS;
    executor_wake_due(&executors[board_core()], now_ms[board_core()]);
    kymo_on_interrupt_exit(BOARD_TIMER_VECTOR);
}

void on_software_interrupt(void)
{
}

void on_fault(uintptr_t cause, uintptr_t pc, uintptr_t caller)
{
    (void)pc;
    (void)caller;
    board_exit((int)cause + 1);
}

int main(void)
{
    static bool is_started;

    if (board_core() == 0) {
        if (kymo_start(NULL) != 0)
            return 1;
        __atomic_store_n(&is_started, true, __ATOMIC_RELEASE);
    }
    /* Partner: the store above. Hooks before the start would record nothing. */
    while (!__atomic_load_n(&is_started, __ATOMIC_ACQUIRE))
        continue;
    executor_open(&executors[board_core()]);
    board_set_timer(TICK_MS * 1000 * BOARD_TICKS_PER_US);
    executor_run(&executors[board_core()]);
}
