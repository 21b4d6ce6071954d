#include "format/fiber_read.h"
#include "format/region_read.h"

#define CATCH_UP_ROUNDS 8
#define CUT_TRIES 1000

static void copy_items(const struct kymo_region_view *live, struct kymo_region_view *frozen,
                       uint32_t ring, uint64_t from, uint64_t to)
{
    size_t words = kymo_item_words(&live->shape);
    uint32_t size = live->shape.ring_items;

    while (from < to) {
        size_t slot = (size_t)(from & (size - 1));
        size_t count = to - from < size - slot ? (size_t)(to - from) : size - slot;

        kymo_copy_shared(kymo_ring_items(frozen, ring) + slot * words,
                         kymo_ring_items(live, ring) + slot * words, count * words * 4);
        from += count;
    }
}

/* Changes whenever a ring gets an anchor, as it does when a thread arrives from another. */
static uint64_t sum_anchors(const struct kymo_region_view *live)
{
    uint64_t sum = 0;

    for (uint32_t i = 0; i < live->shape.rings; i++) {
        uint64_t head = kymo_load_64(&live->rings[i].head);

        kymo_fence_acquire();
        sum += kymo_load_64(&live->rings[i].marks[head & 1].anchor.counter);
    }
    return sum;
}

/*
 * Takes every ring's head while no thread changes rings. Otherwise the copy could have a thread's
 * later events in one ring, and lack its earlier ones in another.
 */
static void take_heads(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    uint64_t before = sum_anchors(live);

    for (int tries = 0; tries < CUT_TRIES; tries++) {
        for (uint32_t i = 0; i < live->shape.rings; i++)
            frozen->rings[i].head = kymo_ring_end(&live->rings[i]) * 2;

        uint64_t after = sum_anchors(live);

        if (after == before)
            return;
        before = after;
    }
}

/* Copies what is new up to the head that was taken. False if writers ate much of it meanwhile. */
static bool catch_up(const struct kymo_region_view *live, struct kymo_region_view *frozen,
                     uint32_t index)
{
    struct kymo_ring *ring = &frozen->rings[index];
    /* A copy has no use for its marks, so one of them keeps count. */
    uint64_t *copied = &ring->marks[0].due;
    uint64_t end = ring->head / 2;
    uint64_t oldest = kymo_ring_oldest(live, index);

    copy_items(live, frozen, index, *copied > oldest ? *copied : oldest, end);
    *copied = end;
    oldest = kymo_ring_oldest(live, index);
    ring->oldest = oldest < end ? oldest : end;
    return oldest == 0 || oldest + live->shape.ring_items <=
                              end + KYMO_UNTRUSTED_ITEMS + live->shape.ring_items / 64;
}

static void freeze_rings(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    bool is_full_copy = false;

    for (uint32_t i = 0; i < live->shape.rings; i++)
        frozen->rings[i].first = frozen->rings[i].marks[0].due =
            kymo_load_64(&live->rings[i].first);
    /* Writers eat the oldest items during a copy, so go back for what they wrote instead. */
    for (int round = 0; round < CATCH_UP_ROUNDS && !is_full_copy; round++) {
        take_heads(live, frozen);
        is_full_copy = true;
        for (uint32_t i = 0; i < live->shape.rings; i++)
            is_full_copy &= catch_up(live, frozen, i);
    }
}

static void freeze_executor(const struct kymo_executor_entry *from, struct kymo_executor_entry *to,
                            struct kymo_region_header *header)
{
    struct kymo_executor_reading reading;

    to->passes = kymo_load_64(&from->passes);
    /* The pass after the state, so that it is never an older one and seems too long. */
    if (!kymo_read_executor(from, header->frozen.counter, &reading) ||
        !kymo_read_committed(&from->pass_version, from->pass_copies, to->pass_copies,
                             sizeof to->pass_copies[0])) {
        header->shortfalls[KYMO_UNREADABLE_TOTALS]++;
        return;
    }
    to->copies[0] = reading.state;
    to->owner = kymo_load(&from->owner);
    to->origin = kymo_load_64(&from->origin);
    to->taken = reading.state.taken + reading.open_taken;
}

static void freeze_executors(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    uint32_t count = kymo_bounded_count(&live->header->executor_count, live->shape.executors);

    frozen->header->executor_count = count;
    for (uint32_t i = 0; i < count; i++)
        freeze_executor(&live->executors[i], &frozen->executors[i], frozen->header);
}

static void freeze_holdups(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    for (unsigned kind = 0; kind < KYMO_HOLDUP_KINDS; kind++) {
        for (uint32_t i = 0; i < live->shape.holdups[kind]; i++) {
            struct kymo_holdup *copy = kymo_holdup_at(frozen, kind, i);

            if (!kymo_read_holdup(live, kind, i, copy))
                copy->ticks = 0;
        }
    }
    kymo_copy_shared(frozen->header->holdups, live->header->holdups, sizeof live->header->holdups);
}

static void freeze_histograms(const struct kymo_node_histograms *from,
                              struct kymo_node_histograms *to)
{
    for (unsigned bucket = 0; bucket < KYMO_HISTOGRAM_BUCKETS; bucket++) {
        to->run_lengths[bucket] = kymo_load_64(&from->run_lengths[bucket]);
        to->wake_delays[bucket] = kymo_load_64(&from->wake_delays[bucket]);
    }
}

static void freeze_cells(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    for (uint32_t i = 0; i < live->shape.cells; i++) {
        const struct kymo_cell *from = &live->cells[i];
        struct kymo_cell *to = &frozen->cells[i];
        /* Partner: kymo_claim_cell. */
        uint32_t tag = kymo_load_acquire(&from->tag);

        if (tag == 0)
            continue;
        if (kymo_read_committed(&from->version, from->copies, to->copies, sizeof to->copies[0]) &&
            kymo_read_committed(&from->wake_version, from->wake_copies, to->wake_copies,
                                sizeof to->wake_copies[0]))
            to->tag = tag;
        else
            frozen->header->shortfalls[KYMO_UNREADABLE_TOTALS]++;
        if (live->histograms != NULL)
            freeze_histograms(&live->histograms[i], &frozen->histograms[i]);
    }
}

static void link_cells(struct kymo_region_view *frozen)
{
    for (uint32_t link = frozen->shape.cells; link != 0; link--) {
        struct kymo_cell *cell = &frozen->cells[link - 1];
        uint32_t executor = kymo_run_executor(cell->tag - 1);

        if (cell->tag != 0 && executor < frozen->shape.executors) {
            cell->next_cell = (uint32_t)frozen->executors[executor].first_cell;
            frozen->executors[executor].first_cell = link;
        }
    }
}

/*
 * A run goes into its cell before its executor's state. If the program died in between, the run
 * would seem to go on until the last event of any thread.
 */
static void end_billed_run(struct kymo_region_view *frozen, uint32_t executor)
{
    struct kymo_executor_state *state = &frozen->executors[executor].copies[0];
    uint64_t runs = 0;
    uint64_t run_ticks = 0;

    if (state->phase != KYMO_PHASE_RUNNING)
        return;
    for (const struct kymo_cell *cell = NULL;
         (cell = kymo_next_cell(frozen, executor, cell)) != NULL;) {
        runs += cell->copies[0].runs;
        run_ticks += cell->copies[0].run_ticks;
    }
    if (runs != state->runs + 1 || run_ticks < state->run_ticks)
        return;

    uint64_t ticks = run_ticks - state->run_ticks;

    state->since += ticks;
    state->run_ticks = run_ticks;
    state->runs = runs;
    state->stalls += ticks > (uint64_t)frozen->header->frequency * KYMO_DEFAULT_STALL_MS / 1000;
    state->phase = KYMO_PHASE_BETWEEN_RUNS;
}

static void end_billed_runs(struct kymo_region_view *frozen)
{
    uint32_t ending = frozen->header->ending;

    /* A live program has moved on, and the rest of what it did is not known. */
    if (ending == KYMO_ENDING_SAVED || ending == KYMO_ENDING_WATCHED)
        return;
    for (uint32_t i = 0; i < frozen->header->executor_count; i++)
        end_billed_run(frozen, i);
}

static void freeze_names(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    uint32_t size = kymo_bounded_count(&live->header->catalog_size, live->shape.catalog_bytes);
    uint32_t threads = kymo_load(&live->header->thread_count);
    uint32_t room = live->shape.threads;

    frozen->header->catalog_size = size;
    __builtin_memcpy(frozen->catalog, live->catalog, size);

    frozen->header->thread_count = threads;
    for (uint32_t number = threads > room ? threads - room : 0; number < threads; number++) {
        struct kymo_thread_entry *entry = &frozen->threads[number & (room - 1)];

        if (!kymo_read_thread(live, number, entry))
            entry->stamp = 0;
    }
}

static void freeze_crash(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    /* Partner: kymo_note_crash. */
    if (live->crash != NULL && kymo_load_acquire(&live->crash->signal) != 0)
        kymo_copy_shared(frozen->crash, live->crash, live->shape.crash_bytes);
}

bool kymo_region_freeze(const struct kymo_region_view *view, void *memory,
                        struct kymo_region_view *frozen, const struct kymo_freeze_plan *plan)
{
    if (!kymo_region_format(frozen, memory, &view->shape))
        return false;

    struct kymo_region_header *header = frozen->header;

    header->frequency = view->header->frequency;
    header->process = view->header->process;
    header->started = view->header->started;
    for (unsigned kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++)
        header->shortfalls[kind] = kymo_load(&view->header->shortfalls[kind]);

    if (!plan->leaves_out_events)
        freeze_rings(view, frozen);
    if (kymo_has_fibers(view))
        kymo_freeze_fibers(view, frozen);
    /* Before the executors, so that a pause here cannot stretch a run that is open. */
    header->frozen = plan->read_clock(plan);
    header->ending = plan->ending;
    /* The reverse of the order in which a run's end is written, so a run is never half known. */
    freeze_executors(view, frozen);
    freeze_holdups(view, frozen);
    freeze_cells(view, frozen);
    link_cells(frozen);
    freeze_crash(view, frozen);
    kymo_copy_shared(&header->tasks, &view->header->tasks, sizeof header->tasks);
    __builtin_memcpy(header->tasks.rows, view->shape.rows, sizeof view->shape.rows);
    kymo_copy_shared(frozen->tables[0], view->tables[0], kymo_tables_bytes(view));
    end_billed_runs(frozen);
    /* Last, so that everything copied has its name. */
    freeze_names(view, frozen);
    return true;
}
