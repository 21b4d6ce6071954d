#include "core/high_water.h"

uint64_t kymo_uptime_at(const struct kymo_recorder *recorder, uint64_t counter)
{
#if KYMO_ON_FIRMWARE
    (void)recorder;
    return kymo_port_uptime(counter);
#else
    struct kymo_anchor clock = kymo_port_clock();
    uint64_t ago = kymo_ticks_between(counter, clock.counter);

    return clock.uptime - (ago / kymo_fixed(recorder)->frequency << 32) -
           kymo_ticks_to_uptime(recorder, ago % kymo_fixed(recorder)->frequency);
#endif
}

bool kymo_count_long(const struct kymo_recorder *recorder, enum kymo_holdup_kind kind,
                     uint64_t ticks)
{
    struct kymo_holdup_summary *summary = &kymo_view(recorder)->header->holdups[kind];

    if (ticks > kymo_fixed(recorder)->stall_ticks &&
        kymo_load(&summary->count) < UINT32_MAX - UINT16_MAX)
        kymo_port_add(&summary->count, 1);
    /*
     * The floor, the least length that the table still takes, is rounded up. So a length just under
     * it may still beat an entry.
     */
    return (ticks >> KYMO_FLOOR_SHIFT) + 1 >= kymo_load(&summary->floor);
}

static void raise_floor(uint32_t *floor, uint64_t dropped_ticks)
{
    uint64_t units = (dropped_ticks >> KYMO_FLOOR_SHIFT) + 1;
    uint32_t wanted = units < UINT32_MAX ? (uint32_t)units : UINT32_MAX;
    uint32_t seen;

    do
        seen = kymo_load(floor);
    while (seen < wanted && !kymo_port_swap(floor, seen, wanted));
}

/* Returns a free slot, or else the shortest entry, among those that no writer holds. */
static struct kymo_holdup *find_shortest(const struct kymo_region_view *view,
                                         enum kymo_holdup_kind kind, uint32_t *version,
                                         uint64_t *least_ticks)
{
    struct kymo_holdup *least = NULL;

    *least_ticks = UINT64_MAX;
    for (uint32_t i = 0; i < kymo_holdup_room(view, kind) && *least_ticks != 0; i++) {
        struct kymo_holdup *slot = kymo_holdup_at(view, kind, i);
        uint32_t seen = kymo_load_acquire(&slot->version);
        uint64_t ticks = kymo_load_64(&slot->ticks);

        if (seen % 2 == 0 && ticks < *least_ticks) {
            least = slot;
            *version = seen;
            *least_ticks = ticks;
        }
    }
    return least;
}

/* False if the slot is no longer at that even version. Partner: kymo_read_holdup. */
static bool fill_slot(struct kymo_holdup *slot, uint32_t version, enum kymo_holdup_kind kind,
                      struct kymo_holdup *holdup)
{
    if (!kymo_port_swap(&slot->version, version, version + 1))
        return false;
    holdup->version = version + 1;
    kymo_copy_shared(slot, holdup, kymo_holdup_size(kind));
    kymo_store_release(&slot->version, version + 2);
    return true;
}

void kymo_keep_longest(const struct kymo_recorder *recorder, enum kymo_holdup_kind kind,
                       struct kymo_holdup *holdup)
{
    uint32_t *floor = &kymo_view(recorder)->header->holdups[kind].floor;

    if (!KYMO_KEEPS_HOLDUPS) {
        raise_floor(floor, holdup->ticks);
        return;
    }
    for (;;) {
        uint32_t version = 0;
        uint64_t least_ticks;
        struct kymo_holdup *slot = find_shortest(&recorder->view, kind, &version, &least_ticks);

        raise_floor(floor, holdup->ticks < least_ticks ? holdup->ticks : least_ticks);
        if (holdup->ticks <= least_ticks || fill_slot(slot, version, kind, holdup))
            return;
    }
}

void kymo_keep_recent_stall(const struct kymo_recorder *recorder, struct kymo_holdup *run)
{
    const struct kymo_region_view *view = kymo_view(recorder);
    uint32_t number = kymo_port_add(&view->header->holdups[KYMO_RECENT_STALLS].count, 1);
    uint32_t room = view->shape.holdups[KYMO_RECENT_STALLS];

    if (room != 0) {
        struct kymo_holdup *slot = kymo_holdup_at(view, KYMO_RECENT_STALLS, number % room);

        fill_slot(slot, kymo_load(&slot->version) & ~1u, KYMO_RECENT_STALLS, run);
    }
}
