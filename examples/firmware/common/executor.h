/* A cooperative executor of periodic tasks, with kymo's hooks in it. */
#ifndef EXECUTOR_H
#define EXECUTOR_H

#include <kymo/account.h>

#include <stdbool.h>

struct task {
    const char *name;
    void (*run)(void);
    uint32_t period_ms;
    volatile bool is_ready;
};

struct executor {
    const char *name;
    /* Ends with a task that has no name. */
    struct task *tasks;
    kymo_executor *account;
};

void executor_open(struct executor *executor);

/* For a timer interrupt on the executor's core. True if it woke any task. */
bool executor_wake_due(struct executor *executor, uint32_t now_ms);

/* One pass over the ready tasks: all that an executor in an interrupt handler needs. */
void executor_run_ready(struct executor *executor);

/* For thread mode: sleeps whenever no task is ready. */
_Noreturn void executor_run(struct executor *executor);

#endif
