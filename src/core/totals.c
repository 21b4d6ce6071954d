#include "core/totals.h"

#include "core/high_water.h"

const struct kymo_cell *kymo_cell_if_any(const struct kymo_recorder *recorder, uint32_t executor,
                                         uint32_t node)
{
    uint32_t number =
        node == KYMO_NODE_OTHER ? executor : kymo_linked_cell(recorder, executor, node);
    const struct kymo_cell *cell = &kymo_view(recorder)->cells[number];

    /* Partner: kymo_claim_cell. */
    return kymo_load_acquire(&cell->tag) == kymo_run_key(executor, node) + 1 ? cell : NULL;
}

/* Each executor owns the cell of its number, for "(other)", so it can always bill somewhere. */
static uint32_t allocate_cell(struct kymo_recorder *recorder, uint32_t executor, uint32_t node)
{
    uint32_t room = kymo_view(recorder)->shape.cells;

    if (node == KYMO_NODE_OTHER)
        return executor;

    uint32_t number =
        kymo_load(&recorder->cells_used) < room ? kymo_port_add(&recorder->cells_used, 1) : room;

    if (number < room)
        return number;
    kymo_count_shortfall(recorder, KYMO_SHORT_OF_CELLS);
    return executor;
}

uint32_t kymo_claim_cell(struct kymo_recorder *recorder, uint32_t executor, uint32_t node)
{
    /* Links outlast a restart, since a hook that began before it may be about to use one. */
    uint32_t number = kymo_linked_cell(recorder, executor, node);

    if (number == 0) {
        number = allocate_cell(recorder, executor, node);
        kymo_store(kymo_cell_link(recorder, executor, node), (uint16_t)number);
    }

    struct kymo_cell *cell = &kymo_view(recorder)->cells[number];

    if (cell->tag == 0) {
        /* That hook may also have left figures of the old recording in the cell. */
        *cell = (struct kymo_cell){0};
        /* Partners: kymo_cell_if_any and freeze_cells. */
        kymo_store_release(&cell->tag,
                           kymo_run_key(executor, number == executor ? KYMO_NODE_OTHER : node) + 1);
    }
    return number;
}

uint32_t kymo_bucket_of_ticks(const struct kymo_recorder *recorder, uint64_t ticks)
{
    /* The last bucket begins well before this, and the product cannot overflow up to it. */
    uint64_t most = (uint64_t)kymo_fixed(recorder)->frequency * 60;

    return kymo_bucket_of_short(recorder, ticks < most ? ticks : most);
}

/* Keeps a run that is long or its node's longest. `totals` is the copy that is being filled. */
static void keep_long_run(const struct kymo_recorder *recorder, uint32_t executor,
                          const struct kymo_executor_state *run, uint64_t ticks,
                          struct kymo_moment end, struct kymo_run_totals *totals)
{
    uint32_t set = kymo_view(recorder)->executors[executor].set;
    bool is_exempt = set == KYMO_SET_OF_SELF || (!KYMO_ON_FIRMWARE && kymo_may_block(set));
    bool is_longest = ticks > totals->max_run_ticks;
    bool is_stall = !is_exempt && ticks > kymo_fixed(recorder)->stall_ticks;
    bool is_wanted = !is_exempt && kymo_count_long(recorder, KYMO_LONG_RUNS, ticks);

    if (!is_longest && !is_stall && !is_wanted)
        return;

    struct kymo_holdup holdup = {
        .key = kymo_run_key(executor, run->node),
        .ticks = ticks,
        .preempted_ticks = kymo_ticks_between(run->taken, end.taken),
        .end_uptime = kymo_uptime_at(recorder, end.now),
        .task = run->task,
    };

    if (is_longest) {
        kymo_store_64(&totals->max_run_ticks, ticks);
        kymo_store_64(&totals->max_run_end_uptime, holdup.end_uptime);
    }
    if (is_wanted)
        kymo_keep_longest(recorder, KYMO_LONG_RUNS, &holdup);
    if (is_stall)
        kymo_keep_recent_stall(recorder, &holdup);
}

void kymo_bill_run(struct kymo_recorder *recorder, uint32_t executor,
                   const struct kymo_executor_state *run, uint64_t ticks, struct kymo_moment end)
{
    uint32_t number = kymo_cell_for(recorder, executor, run->node);
    struct kymo_cell *cell = &kymo_view(recorder)->cells[number];
    uint32_t version = kymo_next_version(&cell->version);
    struct kymo_run_totals *next =
        kymo_add_run(cell, version, &kymo_view(recorder)->executors[executor], run->runs, ticks);

    if (ticks > next->max_run_ticks || ticks >= kymo_fixed(recorder)->long_ticks)
        keep_long_run(recorder, executor, run, ticks, end, next);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&cell->version, version);
    /* Both copies have the longest run, so that kymo_add_run need not carry it over. */
    kymo_fence_release();
    kymo_store_64(&cell->copies[~version & 1].max_run_ticks, next->max_run_ticks);
    kymo_store_64(&cell->copies[~version & 1].max_run_end_uptime, next->max_run_end_uptime);
    if (kymo_view(recorder)->histograms != NULL)
        kymo_count_in(&kymo_view(recorder)
                           ->histograms[number]
                           .run_lengths[kymo_bucket_of_ticks(recorder, ticks)]);
}
