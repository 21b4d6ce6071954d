/* Prints what events, runs and their peers cost in one thread, and in each of two at once. */
#include "lanes.h"
#include "lttng_provider.h"

#include <kymo/kymo.h>

#include <stdio.h>

#define STEPS 10000u
#define TASKS 10u

static kymo_executor *loops[2];

static uintptr_t task_of(unsigned lane, unsigned number)
{
    return 0x55550000a000 + (uintptr_t)(lane * TASKS + number) * 208;
}

static void read_counters(unsigned lane)
{
    (void)lane;
    for (unsigned i = 0; i < STEPS; i++)
        read_counter_once();
}

static void record_events(unsigned lane)
{
    for (unsigned i = 0; i < STEPS; i++)
        kymo_record(KYMO_USER(1), lane + i);
}

static void run_tasks(unsigned lane)
{
    for (unsigned pass = 0; pass < STEPS / TASKS; pass++) {
        for (unsigned i = 0; i < TASKS; i++) {
            kymo_on_run_begin(loops[lane], task_of(lane, i));
            kymo_on_run_end(loops[lane], task_of(lane, i));
        }
    }
}

static void record_tracepoints(unsigned lane)
{
    for (unsigned i = 0; i < STEPS; i++)
        lttng_ust_tracepoint(kymo_bench, word, lane + i);
}

static struct {
    const char *name;
    void (*work)(unsigned lane);
    /* With one thread, and with two. */
    double best[2];
} cases[] = {{"counter", read_counters, {0}},
             {"event", record_events, {0}},
             {"run", run_tasks, {0}},
             {"tracepoint", record_tracepoints, {0}}};

static size_t case_count = sizeof cases / sizeof *cases;

static void *take_lane(void *number)
{
    unsigned lane = (unsigned)(uintptr_t)number;

    /* Both bill the same nodes, as a server's threads would. */
    for (unsigned i = 0; i < TASKS; i++)
        kymo_node_adopt(kymo_node_open((char[]){(char)('a' + i), 0}), task_of(lane, i));
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < case_count; i++) {
            for (unsigned last_lane = 0; last_lane < 2; last_lane++) {
                uint64_t start_ns = meet();

                if (lane <= last_lane)
                    cases[i].work(lane);
                end_round(lane, &cases[i].best[last_lane], start_ns, STEPS);
            }
        }
    }
    return NULL;
}

int main(void)
{
    if (kymo_start(NULL) != 0)
        return 1;
    if (!lttng_ust_tracepoint_enabled(kymo_bench, word))
        case_count--;
    loops[0] = kymo_executor_open("first");
    loops[1] = kymo_executor_open("second");
    run_lanes(take_lane);
    for (size_t i = 0; i < case_count; i++)
        printf("%s_one %f\n%s_two %f\n", cases[i].name, cases[i].best[0], cases[i].name,
               cases[i].best[1]);
    return 0;
}
