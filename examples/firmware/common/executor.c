#include "executor.h"

#include "board.h"

void executor_open(struct executor *executor)
{
    executor->account = kymo_executor_open(executor->name);
    for (struct task *task = executor->tasks; task->name != NULL; task++)
        kymo_node_adopt(kymo_node_open(task->name), (uintptr_t)task);
}

bool executor_wake_due(struct executor *executor, uint32_t now_ms)
{
    bool has_woken = false;

    for (struct task *task = executor->tasks; task->name != NULL; task++) {
        if (now_ms % task->period_ms == 0 && !task->is_ready) {
            kymo_on_wake(executor->account, (uintptr_t)task);
            task->is_ready = true;
            has_woken = true;
        }
    }
    return has_woken;
}

void executor_run_ready(struct executor *executor)
{
    kymo_on_pass(executor->account);
    for (struct task *task = executor->tasks; task->name != NULL; task++) {
        if (task->is_ready) {
            kymo_on_run_begin(executor->account, (uintptr_t)task);
            task->is_ready = false;
            task->run();
            kymo_on_run_end(executor->account, (uintptr_t)task);
        }
    }
    kymo_on_idle(executor->account);
}

static bool is_any_ready(const struct executor *executor)
{
    for (const struct task *task = executor->tasks; task->name != NULL; task++) {
        if (task->is_ready)
            return true;
    }
    return false;
}

void executor_run(struct executor *executor)
{
    for (;;) {
        executor_run_ready(executor);
        /* Masked, so that no wake-up falls between the check and the sleep. */
        board_mask();
        if (!is_any_ready(executor))
            board_sleep();
        board_unmask();
    }
}
