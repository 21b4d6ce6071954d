/* Reads a watched program's clock: now if it lives, or else at its last sign of life. */
#include "format/cycle_counter.h"
#include "format/fiber_read.h"
#include "host/proc/processes.h"
#include "host/region/watch.h"

#define CLOCK_TRIES 8u

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The counter at a ring's last event, which is less than a wrap after its anchor. */
static uint64_t last_event_of(const struct kymo_region_view *view, uint32_t index,
                              struct kymo_anchor anchor, uint64_t end)
{
    uint32_t time = kymo_word_time(kymo_load(kymo_ring_item(view, index, end - 1)));

    return anchor.counter + ((time - anchor.counter) & KYMO_TIME_MASK);
}

static struct kymo_anchor last_sign_of_life(const struct kymo_region_view *view)
{
    const struct kymo_region_header *header = view->header;
    uint32_t executors = count_executors(view);
    struct kymo_anchor anchor = header->started;
    uint64_t last = anchor.counter;

    for (uint32_t i = 0; i < view->shape.rings; i++) {
        const struct kymo_ring *ring = &view->rings[i];
        struct kymo_anchor marked = ring->marks[ring->head & 1].anchor;

        if (kymo_ring_end(ring) == ring->first || marked.uptime == 0)
            continue;
        last = later(last, last_event_of(view, i, marked, kymo_ring_end(ring)));
        last = later(last, ring->ticked_at);
        anchor = marked.counter > anchor.counter ? marked : anchor;
    }
    for (uint32_t i = 0; i < executors; i++) {
        struct kymo_executor_reading reading;

        if (kymo_read_executor(&view->executors[i], 0, &reading))
            last = later(last, reading.state.since + reading.state.taken);
    }

    __uint128_t ticks = kymo_ticks_between(anchor.counter, last);
    uint64_t uptime = anchor.uptime + (uint64_t)((ticks << 32) / later(header->frequency, 1));
    uint64_t fibers = kymo_has_fibers(view) ? kymo_ns_to_uptime(kymo_last_fiber_moment(view)) : 0;
    __uint128_t beyond = kymo_ticks_between(uptime, fibers);

    return (struct kymo_anchor){last + (uint64_t)(beyond * header->frequency >> 32),
                                later(uptime, fibers)};
}

/*
 * The processor's counter may have jumped while the program hangs or sleeps, so the time is taken
 * from CLOCK_MONOTONIC, as the program will at its next anchor.
 */
struct kymo_anchor watch_clock(const struct watch *watch, enum kymo_ending ending)
{
    const struct kymo_region_view *view = &watch->view;
    const struct kymo_region_header *header = view->header;
    bool is_cycles = header->counter_kind == KYMO_COUNTER_CYCLES;

    if (!is_live_ending(ending) ||
        (is_cycles ? !KYMO_HAS_CYCLE_COUNTER : header->counter_kind != KYMO_COUNTER_MONOTONIC_NS))
        return last_sign_of_life(view);

    /* Partner: kymo_publish_lead. */
    uint64_t lead = view->shape.rings != 0 ? kymo_load_64(&view->rings[0].counter_lead) : 0;
    struct kymo_clock_reading now = is_cycles && lead == 0
                                        ? kymo_read_both_clocks(CLOCK_TRIES, 0)
                                        : (struct kymo_clock_reading){.ns = monotonic_ns()};
    uint64_t ns = now.ns + (uint64_t)watch->clock_lead_ns;
    uint64_t uptime = kymo_ns_to_uptime(ns);

    if (is_cycles && lead != 0)
        return (struct kymo_anchor){kymo_uptime_to_ticks(uptime, header->frequency) + lead, uptime};
    return (struct kymo_anchor){(is_cycles ? now.cycles : ns) >> header->counter_shift % 64,
                                uptime};
}
