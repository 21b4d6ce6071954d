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

static void freeze_executors(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    uint32_t count = kymo_bounded_count(&live->header->executor_count, live->shape.executors);

    frozen->header->executor_count = count;
    for (uint32_t i = 0; i < count; i++) {
        const struct kymo_executor_entry *from = &live->executors[i];
        struct kymo_executor_entry *to = &frozen->executors[i];

        to->passes = kymo_load_64(&from->passes);
        to->preempted_ticks = kymo_read_preempted(from, frozen->header->frozen.counter);
        if (!kymo_read_committed(&from->version, from->copies, to->copies, sizeof to->copies[0])) {
            *to = (struct kymo_executor_entry){0};
            frozen->header->shortfalls[KYMO_UNREADABLE_TOTALS]++;
        }
    }
}

static void freeze_long_runs(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    for (uint32_t i = 0; i < live->shape.long_runs; i++) {
        const struct kymo_long_run *from = &live->long_runs[i];
        /* Partner: kymo_keep_long_run. A slot in use held the least of the long runs. */
        uint32_t version = kymo_load_acquire(&from->version);

        kymo_copy_shared(&frozen->long_runs[i], from, sizeof *from);
        kymo_fence_acquire();
        if (version % 2 != 0 || kymo_load(&from->version) != version)
            frozen->long_runs[i].run_ticks = 0;
    }
    frozen->header->long_run_floor = kymo_load(&live->header->long_run_floor);
}

static void freeze_cells(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    uint32_t count = kymo_bounded_count(&live->header->cell_count, live->shape.cells);

    frozen->header->cell_count = count;
    for (uint32_t i = 0; i < count; i++) {
        const struct kymo_cell *from = &live->cells[i];
        struct kymo_cell *to = &frozen->cells[i];

        /* Partner: kymo_commit, whose first call comes after the store of the key. */
        if (kymo_load_acquire(&from->version) == 0)
            continue;
        to->key = kymo_load(&from->key);
        if (kymo_read_committed(&from->version, from->copies, to->copies, sizeof to->copies[0]))
            to->version = 2;
        else
            frozen->header->shortfalls[KYMO_UNREADABLE_TOTALS]++;
    }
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

bool kymo_region_freeze(const struct kymo_region_view *view, void *memory,
                        struct kymo_region_view *frozen, struct kymo_anchor (*read_clock)(void))
{
    if (!kymo_region_format(frozen, memory, &view->shape))
        return false;

    struct kymo_region_header *header = frozen->header;

    header->frequency = view->header->frequency;
    header->process = view->header->process;
    header->started = view->header->started;
    for (unsigned kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++)
        header->shortfalls[kind] = kymo_load(&view->header->shortfalls[kind]);

    freeze_rings(view, frozen);
    /* Before the executors, so that a pause here cannot stretch a run that is open. */
    header->frozen = read_clock();
    /* The reverse of the order in which a run's end is written, so a run is never half known. */
    freeze_executors(view, frozen);
    freeze_long_runs(view, frozen);
    freeze_cells(view, frozen);
    /* Last, so that everything copied has its name. */
    freeze_names(view, frozen);
    return true;
}
