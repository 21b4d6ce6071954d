/* The two tiers above thread mode, and the fault handler. */
#include "board.h"
#include "console.h"
#include "tasks.h"

#include <kymo/firmware.h>

#define STALL_NS 50000000
#define DUMP_SECONDS 10

/* Names a stalled task while it still runs, once for each stall. */
static void watch_for_stalls(const struct executor *executor)
{
    static bool was_stalled;
    struct kymo_running_task task;
    bool is_stalled = kymo_stalled_task(executor->account, STALL_NS, &task, sizeof task) == 0;

    if (is_stalled && !was_stalled) {
        print("stalled: ");
        print(kymo_node_name(task.node));
        print(" has run for ");
        print_number(task.running_ns / 1000000);
        print(" ms\n");
    }
    was_stalled = is_stalled;
}

void on_timer(uintptr_t interrupted_pc)
{
    static uint32_t now_ms;

    (void)interrupted_pc;
    board_set_timer(1000 * BOARD_TICKS_PER_US);
    kymo_on_interrupt_entry(BOARD_TIMER_VECTOR);
    kymo_tick();
    now_ms++;
    executor_wake_due(&background, now_ms);
    if (executor_wake_due(&control, now_ms))
        board_raise_software_interrupt();
    watch_for_stalls(&background);
    kymo_on_interrupt_exit(BOARD_TIMER_VECTOR);
}

void on_software_interrupt(void)
{
    executor_run_ready(&control);
}

void on_fault(uintptr_t cause, uintptr_t pc, uintptr_t caller)
{
    kymo_on_fatal(cause, pc, caller);
    /* The dump takes longer than the watchdog would wait. */
    board_feed_watchdog(DUMP_SECONDS * 1000000 * BOARD_TICKS_PER_US);
    kymo_dump(KYMO_DUMP_ZLIB, print_dump_line, NULL);
    board_exit(0);
}
