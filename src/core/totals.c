#include "core/totals.h"

/* Shorter runs are not worth a search of the table of long runs. */
#define LONG_RUNS_PER_SECOND 1000u

static void clear_shared(void *target, size_t size)
{
    for (size_t i = 0; i < size / 4; i++)
        kymo_store((kymo_any_word *)target + i, 0);
}

/* Each executor owns the cell of its number, for "(other)", so it can always bill somewhere. */
static struct kymo_cell *find_cell(struct kymo_recorder *recorder, uint32_t key)
{
    const struct kymo_region_view *view = &recorder->view;
    uint32_t executor = kymo_run_executor(key);
    uint16_t *link = &view->cell_index[(size_t)executor * view->shape.nodes + kymo_run_node(key)];

    if (kymo_likely(*link != 0))
        return &view->cells[*link - 1];

    uint32_t cell = executor;

    if (kymo_run_node(key) != KYMO_NODE_OTHER) {
        cell = kymo_port_add(&view->header->cell_count, 1);
        if (cell >= view->shape.cells) {
            kymo_count_shortfall(recorder, KYMO_SHORT_OF_CELLS);
            cell = executor;
            key = kymo_run_key(executor, KYMO_NODE_OTHER);
        }
    }
    kymo_store(&view->cells[cell].key, key);
    *link = (uint16_t)(cell + 1);
    return &view->cells[cell];
}

static void raise_floor(struct kymo_region_header *header, uint64_t forgotten_ticks)
{
    uint64_t units = (forgotten_ticks >> KYMO_FLOOR_SHIFT) + 1;
    uint32_t wanted = units < UINT32_MAX ? (uint32_t)units : UINT32_MAX;
    uint32_t floor;

    do
        floor = kymo_load(&header->long_run_floor);
    while (floor < wanted && !kymo_port_swap(&header->long_run_floor, floor, wanted));
}

/* The free slot, or else the least run, among those that no writer holds. */
static struct kymo_long_run *find_least(const struct kymo_region_view *view, uint32_t *version,
                                        uint64_t *least_ticks)
{
    struct kymo_long_run *least = NULL;

    *least_ticks = UINT64_MAX;
    for (uint32_t i = 0; i < view->shape.long_runs && *least_ticks != 0; i++) {
        struct kymo_long_run *slot = &view->long_runs[i];
        uint32_t seen = kymo_load_acquire(&slot->version);
        uint64_t ticks = kymo_load_64(&slot->run_ticks);

        if (seen % 2 == 0 && ticks < *least_ticks) {
            least = slot;
            *version = seen;
            *least_ticks = ticks;
        }
    }
    return least;
}

static void kymo_keep_long_run(const struct kymo_region_view *view, struct kymo_long_run *run)
{
    for (;;) {
        uint32_t version = 0;
        uint64_t least_ticks;
        struct kymo_long_run *slot = find_least(view, &version, &least_ticks);

        if (run->run_ticks <= least_ticks) {
            raise_floor(view->header, run->run_ticks);
            return;
        }
        /* Partner of both versions: freeze_long_runs. */
        if (kymo_port_swap(&slot->version, version, version + 1)) {
            raise_floor(view->header, least_ticks);
            run->version = version + 1;
            kymo_copy_shared(slot, run, sizeof *slot);
            kymo_store_release(&slot->version, version + 2);
            return;
        }
    }
}

void kymo_bill_run(struct kymo_recorder *recorder, struct kymo_long_run *run, uint64_t now)
{
    struct kymo_cell *cell = find_cell(recorder, run->key);
    struct kymo_node_totals totals;

    kymo_copy_shared(&totals, &cell->copies[kymo_load(&cell->version) & 1], sizeof totals);

    bool is_longest = run->run_ticks > totals.max_run_ticks;
    /* The floor is rounded up, so a run just under it may still beat one in the table. */
    bool is_long = (run->run_ticks >> KYMO_FLOOR_SHIFT) + 1 >=
                   kymo_load(&recorder->view.header->long_run_floor);

    if (is_longest || is_long) {
        /* The counter drifts over days, so a moment to be remembered is dated by the clock. */
        struct kymo_anchor clock = kymo_port_clock();

        run->end_uptime =
            clock.uptime - kymo_ticks_to_uptime(recorder, kymo_ticks_between(now, clock.counter));
    }
    if (is_longest) {
        totals.max_run_ticks = run->run_ticks;
        totals.max_run_end_uptime = run->end_uptime;
    }
    totals.runs++;
    totals.run_ticks += run->run_ticks;
    totals.last_end = now;
    kymo_commit(&cell->version, cell->copies, &totals, sizeof totals);
    if (is_long)
        kymo_keep_long_run(&recorder->view, run);
}

void kymo_totals_reset(struct kymo_recorder *recorder)
{
    const struct kymo_region_view *view = &recorder->view;
    struct kymo_region_header *header = view->header;
    uint32_t cells = kymo_load(&header->cell_count);

    clear_shared(view->executors, header->executor_count * sizeof view->executors[0]);
    /* Cells keep their owners, since a hook from before the restart may be about to write one. */
    for (uint32_t i = 0; i < cells && i < view->shape.cells; i++) {
        if (kymo_load(&view->cells[i].version) != 0) {
            kymo_store(&view->cells[i].version, 0);
            clear_shared(view->cells[i].copies, sizeof view->cells[i].copies);
        }
    }
    if (cells == 0)
        header->cell_count = view->shape.executors;
    for (uint32_t i = 0; i < view->shape.long_runs; i++) {
        if (kymo_load_64(&view->long_runs[i].run_ticks) != 0)
            kymo_store_64(&view->long_runs[i].run_ticks, 0);
    }
    /* Rounded down, so that every run over a millisecond is kept, yet none of no length. */
    uint32_t floor = header->frequency / LONG_RUNS_PER_SECOND >> KYMO_FLOOR_SHIFT;

    kymo_store(&header->long_run_floor, floor != 0 ? floor : 1);
    kymo_store(&header->shortfalls[KYMO_SHORT_OF_NESTING], 0);
    kymo_store(&header->shortfalls[KYMO_UNPAIRED_HOOKS], 0);
}
