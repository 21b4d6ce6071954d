/* Calls each case_ function many times. firmware_cost.py counts every instruction until it returns.
 */
#include <kymo/firmware.h>

#define CASE __attribute__((noinline, noclone)) static void

#define TASKS 10u
#define ROUNDS 20u
#define EVENTS 500u

/* As the addresses in an array of control blocks, but the same wherever the linker puts things. */
#define TASK(number) ((uintptr_t)0x20001000 + (number) % TASKS * 96)

extern volatile uint32_t bench_counter;

CASE case_event(uintptr_t data)
{
    kymo_record(KYMO_USER(1), data);
}

CASE case_lone_event(uintptr_t data)
{
    kymo_record(KYMO_USER(2), data);
}

CASE case_event_off(uintptr_t data)
{
    kymo_record(KYMO_USER(3), data);
}

/* A pair has cases of its own, so that each kind of run is counted apart. */
#define PAIR(name)                                                                                 \
    CASE case_##name##_begin(kymo_executor *executor, uintptr_t task)                              \
    {                                                                                              \
        kymo_on_run_begin(executor, task);                                                         \
    }                                                                                              \
    CASE case_##name##_end(kymo_executor *executor, uintptr_t task)                                \
    {                                                                                              \
        kymo_on_run_end(executor, task);                                                           \
    }

PAIR(run)
PAIR(woken)
PAIR(inner)

CASE case_wake(kymo_executor *executor, uintptr_t task)
{
    kymo_on_wake(executor, task);
}

CASE case_idle(kymo_executor *executor)
{
    kymo_on_idle(executor);
}

CASE case_interrupt(uintptr_t vector)
{
    kymo_on_interrupt_entry(vector);
    kymo_on_interrupt_exit(vector);
}

CASE case_tick(void)
{
    kymo_tick();
}

static void spend(uint32_t ticks)
{
    bench_counter += ticks;
}

static void run_events(void)
{
    for (uintptr_t i = 0; i < EVENTS; i++) {
        spend(250);
        case_event(i);
    }
    for (uintptr_t i = 0; i < ROUNDS; i++) {
        spend(25000000);
        case_tick();
        case_lone_event(i);
    }
}

static void run_tasks(kymo_executor *executor)
{
    /* A node's first run, and any that is its longest yet, take the general way. */
    for (uint32_t i = 0; i < TASKS; i++) {
        kymo_on_run_begin(executor, TASK(i));
        spend(2000);
        kymo_on_run_end(executor, TASK(i));
    }
    for (uint32_t i = 0; i < ROUNDS * TASKS; i++) {
        spend(100);
        case_run_begin(executor, TASK(i));
        spend(1000);
        case_run_end(executor, TASK(i));
    }
    for (uint32_t i = 0; i < 2 * ROUNDS; i++) {
        case_idle(executor);
        spend(1000);
        case_wake(executor, TASK(i));
        kymo_on_pass(executor);
        case_woken_begin(executor, TASK(i));
        spend(1000);
        case_woken_end(executor, TASK(i));
    }
}

/* The last rounds are stalls after silences, whose marks hold interrupts off the longest. */
static void run_nested(kymo_executor *outer, kymo_executor *inner)
{
    kymo_on_run_begin(outer, TASK(0));
    for (uint32_t i = 0; i < ROUNDS + 2; i++) {
        uint32_t ticks = i < ROUNDS ? 100 : 25000000;

        spend(ticks);
        case_interrupt(15);
        kymo_on_interrupt_entry(14);
        case_inner_begin(inner, TASK(1));
        spend(ticks);
        case_inner_end(inner, TASK(1));
        kymo_on_interrupt_exit(14);
    }
    kymo_on_run_end(outer, TASK(0));
}

/* The largest batch, after a silence, under as many interrupts as can nest. */
CASE case_worst_batch(const struct kymo_item *items)
{
    kymo_record_n(items, KYMO_BATCH_MAX);
}

static void run_worst(kymo_executor *executor)
{
    static struct kymo_item items[KYMO_BATCH_MAX];

    for (uint32_t i = 0; i < KYMO_BATCH_MAX; i++)
        items[i].event = KYMO_USER(4);
    kymo_on_run_begin(executor, TASK(0));
    for (uintptr_t vector = 0; vector < 12; vector++)
        kymo_on_interrupt_entry(vector);
    spend(25000000);
    case_worst_batch(items);
    for (uintptr_t vector = 12; vector-- > 0;)
        kymo_on_interrupt_exit(vector);
    kymo_on_run_end(executor, TASK(0));
}

/* Fails unless the runs were billed, so that a hook which did nothing cannot look fast. */
int main(void)
{
    kymo_executor *outer = kymo_executor_open("outer");
    kymo_executor *inner = kymo_executor_open("inner");
    char name[] = "node 0";
    struct kymo_node_figures last;

    for (uint32_t i = 0; i < TASKS; i++) {
        name[sizeof "node"] = (char)('0' + i);
        kymo_node_adopt(kymo_node_open(name), TASK(i));
    }
    case_event_off(0);
    if (kymo_set_open("motors") == NULL || kymo_name_event(KYMO_USER(1), "sample") != 0 ||
        kymo_start(NULL) != 0)
        return 1;
    run_events();
    run_tasks(outer);
    run_nested(outer, inner);
    run_worst(outer);
    return kymo_node_read(kymo_node_open(name), &last, sizeof last) != 0 ||
           last.run_ns != 40 * (2000 + 1000 * (ROUNDS + 2 * ROUNDS / TASKS));
}
