#include "core/passes.h"

#include "core/catalog.h"
#include "core/high_water.h"
#include "core/threads.h"

#if KYMO_WITH_ACCOUNTING
void kymo_on_pass(kymo_executor *handle)
{
    struct kymo_recorder *recorder = kymo_running();
    uint32_t executor = kymo_handle_index(handle);

    if (recorder == NULL || executor >= kymo_view(recorder)->shape.executors)
        return;
    kymo_register_thread(recorder);
    kymo_count_in(&kymo_view(recorder)->executors[executor].passes);
}
#endif

void kymo_keep_long_pass(const struct kymo_recorder *recorder, uint32_t executor, uint64_t since,
                         uint64_t taken, uint64_t runs)
{
    /* A copy, since a restart can empty the region at any moment. */
    const struct kymo_pass copy = *kymo_executor_pass(&kymo_view(recorder)->executors[executor]);
    const struct kymo_pass *pass = &copy;
    uint64_t ticks = kymo_ticks_between(pass->since, since);

    if (pass->number == 0 ||
        (!KYMO_ON_FIRMWARE && kymo_may_block(kymo_view(recorder)->executors[executor].set)) ||
        !kymo_count_long(recorder, KYMO_LONG_PASSES, ticks))
        return;

    uint32_t nodes = kymo_load(&recorder->registered.nodes);
    struct kymo_long_pass long_pass = {
        .holdup = {
            .key = kymo_run_key(executor, 0),
            .ticks = ticks,
            .preempted_ticks = kymo_ticks_between(pass->taken, taken),
            .end_uptime = kymo_uptime_at(recorder, since + taken),
            .runs_in_pass = runs - pass->runs_before,
        }};

    for (uint32_t node = 0; KYMO_KEEPS_HOLDUPS && node < nodes; node++) {
        const struct kymo_cell *cell = kymo_cell_if_any(recorder, executor, node);

        if (cell != NULL)
            kymo_rank_filler(long_pass.fillers, pass, node, &cell->copies[cell->version & 1]);
    }
    kymo_keep_longest(recorder, KYMO_LONG_PASSES, &long_pass.holdup);
}
