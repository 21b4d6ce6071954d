/*
 * imaged: records on the simulated port, and writes a small region to standard output four times:
 * a copy that has only begun, a saved copy, a crash handler's copy, and after ten more runs the
 * live one. It is also built for a 32-bit board, so it uses next to nothing of libc.
 */
#include "simulation.h"

#include <kymo/kymo.h>

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define HOG 1u

static kymo_executor *loop;

static void put(const struct kymo_region_view *view)
{
    if (write(STDOUT_FILENO, view->header, view->size) != (ssize_t)view->size)
        abort();
}

static void run_ten_times(void)
{
    static uintptr_t count;

    for (int i = 0; i < 10; i++) {
        simulation.ring = simulation.thread = 0;
        kymo_on_pass(loop);
        kymo_on_run_begin(loop, HOG);
        simulation.ticks += SIMULATED_FREQUENCY / 10;
        kymo_on_run_end(loop, HOG);
        simulation.ring = simulation.thread = 1;
        for (int j = 0; j < 4; j++)
            kymo_record(KYMO_USER(0), count++);
    }
}

/* A copy asks for its date when it has the rings, and nothing else yet. */
static struct kymo_anchor put_half_made(const struct kymo_freeze_plan *plan)
{
    put(plan->context);
    return kymo_port_clock();
}

int main(void)
{
    struct kymo_capacity capacity = simulated_capacity(KYMO_RING_ITEMS_MIN);
    struct kymo_region_view copy;

    capacity.region.catalog_bytes = 256;
    capacity.region.threads = 2;
    capacity.region.executors = 2;
    capacity.region.cells = 4;
    capacity.region.histograms = 0;
    capacity.region.crash_bytes = sizeof(struct kymo_crash) + 64;
    simulation_start(capacity);
    loop = kymo_executor_open("loop");
    kymo_node_adopt(kymo_node_open("hog"), HOG);
    run_ten_times();
    /* So that a copy's date is not that of its last event. */
    simulation.ticks += SIMULATED_FREQUENCY;

    const struct kymo_region_view *live = &kymo_running()->view;
    struct kymo_freeze_plan plan = {.read_clock = put_half_made, .context = &copy};

    if (!kymo_region_freeze(live, calloc(live->size, 1), &copy, &plan))
        abort();
    put(&copy);
    *copy.crash = (struct kymo_crash){
        .signal = SIGSEGV, .node = KYMO_NO_NODE, .uptime = copy.header->frozen.uptime};
    copy.header->ending = KYMO_ENDING_DEAD;
    put(&copy);
    free(copy.header);
    run_ten_times();
    put(live);
    return 0;
}
