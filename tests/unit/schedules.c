/* Random nested schedules on the simulated clock, against a model that bills tick by tick. */
#include "host/model/buckets.h"
#include "simulation.h"
#include "suites.h"

#include <kymo/kymo.h>

#include <errno.h>

#define EXECUTORS 3u
#define TASKS 6u
#define NS_PER_TICK 10u
#define INTERRUPT EXECUTORS
#define NOBODY (EXECUTORS + 1)

struct model_executor {
    kymo_executor *handle;
    enum kymo_phase phase;
    uintptr_t task;
    uint64_t running_ns;
    struct kymo_executor_figures figures;
};

/* The last task has no node. */
struct model_task {
    kymo_node *node;
    bool is_woken;
    uint64_t woken_at;
    struct kymo_node_figures figures;
    struct kymo_node_histograms histograms;
};

static struct model {
    uint64_t seed;
    struct model_executor executors[EXECUTORS];
    struct model_task tasks[TASKS];
    uint32_t stack[KYMO_NESTING_MAX];
    uint32_t depth;
    /* The executor whose hook came last while nothing was in progress. */
    uint32_t base;
} model;

static uint32_t random_below(uint32_t limit)
{
    return next_random(&model.seed) % limit;
}

static bool is_preempted(uint32_t executor)
{
    for (uint32_t i = 0; i + 1 < model.depth; i++) {
        if (model.stack[i] == executor)
            return true;
    }
    return model.base == executor && model.depth != 0 && model.stack[model.depth - 1] != executor;
}

static void pass_time(uint64_t ticks)
{
    uint64_t ns = ticks * NS_PER_TICK;

    simulation.ticks += ticks;
    for (uint32_t i = 0; i < EXECUTORS; i++) {
        struct model_executor *executor = &model.executors[i];
        struct kymo_executor_figures *figures = &executor->figures;

        if (executor->phase == KYMO_PHASE_UNSTARTED)
            continue;
        figures->window_ns += ns;
        if (is_preempted(i)) {
            figures->interrupt_ns += ns;
        } else if (executor->phase == KYMO_PHASE_RUNNING) {
            figures->run_ns += ns;
            figures->unnamed_ns += executor->task == TASKS - 1 ? ns : 0;
            executor->running_ns += ns;
        } else {
            *(executor->phase == KYMO_PHASE_IDLE ? &figures->idle_ns : &figures->overhead_ns) += ns;
        }
    }
}

static void check_executor(const struct model_executor *executor)
{
    struct kymo_executor_figures figures;
    struct kymo_running_task current;
    bool runs = executor->phase == KYMO_PHASE_RUNNING;

    assert_int_equal(kymo_executor_read(executor->handle, &figures, sizeof figures), 0);
    assert_memory_equal(&figures, &executor->figures, sizeof figures);
    assert_int_equal(kymo_current_task(executor->handle, &current, sizeof current),
                     runs ? 0 : -ESRCH);
    if (runs) {
        assert_int_equal(current.task, executor->task);
        assert_int_equal(current.running_ns, executor->running_ns);
        assert_int_equal(
            kymo_stalled_task(executor->handle, executor->running_ns, &current, sizeof current),
            -ESRCH);
    }
}

static void check_task(struct model_task *task)
{
    struct kymo_node_figures figures;
    struct kymo_node_histograms histograms;

    assert_int_equal(kymo_node_read(task->node, &figures, sizeof figures), 0);
    assert_memory_equal(&figures, &task->figures, sizeof figures);
    assert_int_equal(kymo_node_read_histograms(task->node, &histograms, sizeof histograms), 0);
    assert_memory_equal(&histograms, &task->histograms, sizeof histograms);
}

static void model_begin(uint32_t index, uintptr_t id)
{
    struct model_executor *executor = &model.executors[index];
    struct model_task *task = &model.tasks[id];
    uint64_t delay_ns = (simulation.ticks - task->woken_at) * NS_PER_TICK;

    if (task->is_woken) {
        task->figures.wakes++;
        task->figures.wake_delay_ns += delay_ns;
        if (delay_ns > task->figures.max_wake_delay_ns)
            task->figures.max_wake_delay_ns = delay_ns;
        task->histograms.wake_delays[bucket_of_ns(delay_ns)]++;
    }
    task->is_woken = false;
    model.base = model.depth == 0 ? index : model.base;
    model.stack[model.depth++] = index;
    executor->phase = KYMO_PHASE_RUNNING;
    executor->task = id;
    executor->running_ns = 0;
    executor->figures.runs++;
}

static void model_end(struct model_executor *executor, enum kymo_phase next)
{
    struct model_task *task = &model.tasks[executor->task];

    task->figures.runs++;
    task->figures.run_ns += executor->running_ns;
    if (executor->running_ns > task->figures.max_run_ns) {
        task->figures.max_run_ns = executor->running_ns;
        task->figures.max_run_end_ns = kymo_uptime_to_ns(kymo_port_clock().uptime);
    }
    task->histograms.run_lengths[bucket_of_ns(executor->running_ns)]++;
    executor->phase = next;
    model.depth--;
}

static void end_innermost(void)
{
    uint32_t index = model.stack[model.depth - 1];

    if (index == INTERRUPT) {
        kymo_on_interrupt_exit(7);
        model.depth--;
        return;
    }

    struct model_executor *executor = &model.executors[index];
    uintptr_t next = random_below(TASKS);

    switch (random_below(3)) {
    case 0:
        kymo_on_run_end(executor->handle, executor->task);
        model_end(executor, KYMO_PHASE_BETWEEN_RUNS);
        break;
    case 1:
        kymo_on_idle(executor->handle);
        model_end(executor, KYMO_PHASE_IDLE);
        break;
    default:
        kymo_on_switch(executor->handle, next);
        model_end(executor, KYMO_PHASE_RUNNING);
        model_begin(index, next);
        break;
    }
}

static void take_step(void)
{
    static const uint64_t lengths[] = {0, 1, 3, 777, 150000, 1 << 22, 6000000, UINT64_C(1) << 32};
    uint32_t index = random_below(EXECUTORS);
    struct model_executor *executor = &model.executors[index];
    uintptr_t id = random_below(TASKS);
    uint32_t choice = random_below(10);
    bool has_room = model.depth < KYMO_NESTING_MAX;

    if (choice < 3) {
        uint64_t length = lengths[random_below(8)];

        /* No two runs are to tie for the longest. */
        pass_time(length > 3 ? length + random_below((uint32_t)(length / 2)) : length);
    } else if (choice < 6 && model.depth != 0) {
        end_innermost();
    } else if (choice == 6 && has_room) {
        kymo_on_interrupt_entry(7);
        model.stack[model.depth++] = INTERRUPT;
    } else if (choice == 7) {
        kymo_on_wake(executor->handle, id);
        if (!model.tasks[id].is_woken)
            model.tasks[id].woken_at = simulation.ticks;
        model.tasks[id].is_woken = true;
    } else if (choice == 8) {
        kymo_on_pass(executor->handle);
        executor->figures.passes++;
        simulation.ring = random_below(2);
    } else if (executor->phase != KYMO_PHASE_RUNNING && has_room && !is_preempted(index)) {
        kymo_on_run_begin(executor->handle, id);
        model_begin(index, id);
    }
}

static void run_schedule(uint64_t seed, uint64_t first_tick)
{
    struct kymo_capacity capacity = simulated_capacity(256);

    capacity.region.histograms = capacity.region.cells = 32;
    simulation_start(capacity);
    simulation.ticks = first_tick;
    model = (struct model){.seed = seed, .base = NOBODY};
    (seed % 2 == 0 ? kymo_enable : kymo_disable)(KYMO_CLASS_ALL);
    for (uint32_t i = 0; i < EXECUTORS; i++)
        model.executors[i].handle = kymo_executor_open("executor");
    for (uintptr_t id = 0; id < TASKS - 1; id++) {
        model.tasks[id].node = kymo_node_open((char[]){(char)('a' + id), 0});
        kymo_node_adopt(model.tasks[id].node, id);
    }
    for (int step = 0; step < 3000; step++) {
        take_step();
        for (uint32_t i = 0; i < EXECUTORS; i++)
            check_executor(&model.executors[i]);
        check_task(&model.tasks[random_below(TASKS - 1)]);
    }
    kymo_enable(KYMO_CLASS_ALL);
    assert_true(model.executors[0].figures.interrupt_ns != 0 && model.tasks[0].figures.wakes != 0);
}

/* Items keep 22 bits of the counter, a 32-bit word would keep 32, and a wake-up keeps 48. */
static void nested_schedules_are_exact_across_every_wrap(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++)
        run_schedule(seed, seed < 12 ? seed : (UINT64_C(1) << 48) - (seed << 32));
}

static void each_bucket_begins_where_the_header_says(void **state)
{
    (void)state;
    for (unsigned bucket = 1; bucket < KYMO_HISTOGRAM_BUCKETS; bucket++) {
        assert_int_equal(bucket_of_ns(kymo_bucket_start_ns(bucket)), bucket);
        assert_int_equal(bucket_of_ns(kymo_bucket_start_ns(bucket) - 1), bucket - 1);
    }
    assert_int_equal(bucket_of_ns(UINT64_MAX), KYMO_HISTOGRAM_BUCKETS - 1);
}

int test_schedules(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_schedules_are_exact_across_every_wrap),
        cmocka_unit_test(each_bucket_begins_where_the_header_says),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
