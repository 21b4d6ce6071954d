/* Calls Zephyr's hooks in Zephyr's order. After one round, a busy thread keeps the logger waiting.
 */
#include "board.h"
#include "console.h"

#include <kymo/firmware.h>
#include <tracing_user.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>

#define CYCLES_PER_MS 1000u

struct k_thread *current_thread;
uint32_t cycles;

static void make_ready(struct k_thread *thread)
{
    thread->base.thread_state = 0;
    thread->base.pended_on = NULL;
    sys_trace_thread_sched_ready_user(thread);
}

static void swap(uint32_t after_ms, uint8_t state, void *wait_queue, struct k_thread *next)
{
    cycles += after_ms * CYCLES_PER_MS;
    current_thread->base.thread_state = state;
    current_thread->base.pended_on = wait_queue;
    sys_trace_thread_switched_out_user();
    current_thread = next;
    sys_trace_thread_switched_in_user();
}

int main(void)
{
    static struct k_thread first = {{.prio = 0}, "main"}, idle = {{.prio = K_IDLE_PRIO}, "idle"},
                           logger = {{.prio = 7}, "logger"}, radio = {{.prio = -1}, ""};
    static int queue;

    sys_trace_thread_create_user(&first);
    make_ready(&first);
    sys_trace_thread_create_user(&idle);
    current_thread = &first;
    sys_trace_thread_switched_in_user();
    if (module_init() != 0)
        return 1;
    kymo_name_object((uintptr_t)&queue, "requests");
    sys_trace_thread_create_user(&logger);
    sys_trace_thread_create_user(&radio);
    radio.name = "radio";
    sys_trace_thread_name_set_user(&radio);
    make_ready(&logger);
    swap(2, _THREAD_PENDING, &queue, &logger);
    swap(3, _THREAD_SLEEPING, NULL, &idle);
    cycles += 500 * CYCLES_PER_MS;
    sys_trace_isr_enter_user();
    make_ready(&logger);
    make_ready(&radio);
    cycles += CYCLES_PER_MS;
    sys_trace_isr_exit_user();
    swap(0, 0, NULL, &radio);
    cycles += 200 * CYCLES_PER_MS;
    return kymo_dump(KYMO_DUMP_BASE64, print_dump_line, NULL);
}
