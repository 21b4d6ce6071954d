/* Turns Zephyr's user tracing hooks into kymo's. */
#include "port_types.h"

#include <kymo/firmware.h>
#include <tracing_user.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>

/* Before Zephyr 4.1, a thread that sleeps is marked as suspended. */
#ifdef _THREAD_SLEEPING
#define BLOCKED_STATES (_THREAD_PENDING | _THREAD_SUSPENDED | _THREAD_SLEEPING)
#else
#define BLOCKED_STATES (_THREAD_PENDING | _THREAD_SUSPENDED)
#endif

/* Four calls of kymo_tick for each wrap of the counter. */
#define TICK_CYCLES (1u << 30)

static kymo_executor *executor;

uint32_t kymo_zephyr_cycles(void)
{
    return k_cycle_get_32();
}

static bool is_idle(const struct k_thread *thread)
{
    return thread->base.prio == K_IDLE_PRIO;
}

void sys_trace_thread_name_set_user(struct k_thread *thread)
{
    if (!is_idle(thread))
        kymo_node_adopt(kymo_node_open(k_thread_name_get(thread)), (uintptr_t)thread);
}

/* In Zephyr a smaller number is more urgent. */
void sys_trace_thread_priority_set_user(struct k_thread *thread, int prio)
{
    kymo_on_priority(executor, (uintptr_t)thread, -prio);
}

void sys_trace_thread_suspend_user(struct k_thread *thread)
{
    kymo_on_block(executor, (uintptr_t)thread, 0);
}

/* A new thread waits to be started. The first are made before the kernel's own start-up ends. */
void sys_trace_thread_create_user(struct k_thread *thread)
{
    if (executor == NULL)
        executor = kymo_executor_open("Zephyr");
    if (is_idle(thread))
        return;
    sys_trace_thread_name_set_user(thread);
    sys_trace_thread_priority_set_user(thread, thread->base.prio);
    sys_trace_thread_suspend_user(thread);
}

void sys_trace_thread_abort_user(struct k_thread *thread)
{
    kymo_on_task_end(executor, (uintptr_t)thread);
}

void sys_trace_thread_sched_ready_user(struct k_thread *thread)
{
    kymo_on_wake(executor, (uintptr_t)thread);
}

/* No hook is called for a sleep, so the thread's state says whether it blocks. */
void sys_trace_thread_switched_out_user(void)
{
    const struct k_thread *thread = k_sched_current_thread_query();

    if (thread != NULL && (thread->base.thread_state & BLOCKED_STATES) != 0)
        kymo_on_block(executor, (uintptr_t)thread, (uintptr_t)thread->base.pended_on);
}

void sys_trace_thread_switched_in_user(void)
{
    const struct k_thread *thread = k_sched_current_thread_query();

    if (is_idle(thread))
        kymo_on_idle(executor);
    else
        kymo_on_switch(executor, (uintptr_t)thread);
}

void sys_trace_isr_enter_user(void)
{
    kymo_on_interrupt_entry(kymo_port_vector());
}

void sys_trace_isr_exit_user(void)
{
    kymo_on_interrupt_exit(kymo_port_vector());
}

static void on_timer(struct k_timer *timer)
{
    (void)timer;
    kymo_tick();
}

/* This runs in the main thread, once the system timer has its driver. */
static int start_recording(void)
{
    static struct k_timer timer;
    unsigned key = irq_lock();
    int result = kymo_start(NULL);

    sys_trace_thread_switched_in_user();
    irq_unlock(key);
    k_timer_init(&timer, on_timer, NULL);
    k_timer_start(&timer, K_CYC(TICK_CYCLES), K_CYC(TICK_CYCLES));
    return result;
}

SYS_INIT(start_recording, POST_KERNEL, 0);
