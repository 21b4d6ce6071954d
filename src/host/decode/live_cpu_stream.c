#include "host/decode/live_cpu_stream.h"

#include <stdlib.h>

/* How long items wait for the anchor after them, if the counter is untried, and if it misleads. */
#define UNTRIED_PATIENCE_NS UINT64_C(2500000000)
#define MISLED_PATIENCE_NS UINT64_C(10000000000)

static void empty_list(struct extent_list *list)
{
    free(list->last_page);
    *list = (struct extent_list){0};
}

static void take_extents(struct live_lane *live, struct extent_list *list,
                         const struct extent_spill *spill, struct item_reader *reader)
{
    struct item_cursor cursor;
    const uint8_t *bytes;

    item_cursor_init(&cursor, list, spill, reader);
    while (item_cursor_peek(&cursor, &bytes) != 0 || cursor.current.follows_gap) {
        struct extent *taken = LIST_ADD(live->waiting);

        *taken = cursor.current;
        taken->repeats = 0;
        cursor.current.follows_gap = false;
        cursor.current.lost = 0;
        item_cursor_skip(&cursor, taken->count);
    }
    empty_list(list);
}

static void search_item(struct live_lane *live, struct event_kind kind, uint32_t word,
                        uint64_t *anchored)
{
    uint32_t gap = (kymo_word_time(word) - live->last_time) & KYMO_TIME_MASK;

    live->searched++;
    if ((kind.traits & TRAIT_TIMELESS) == 0) {
        live->is_suspect |= gap >= KYMO_TIME_WRAP - KYMO_TIME_WRAP / 64;
        live->last_time = kymo_word_time(word);
    }
    if (live->ends_in_low && kind.role == ROLE_UPTIME_HIGH) {
        *anchored = live->searched;
        live->is_suspect = false;
    }
    live->ends_in_low = kind.role == ROLE_UPTIME_LOW;
}

/* Looks at the new items. Returns how many of all that wait lead up to an anchor. */
static uint64_t search_for_anchors(struct live_lane *live, const struct dialect *dialect,
                                   struct item_reader *reader, bool *has_loose_gap)
{
    uint64_t anchored = 0;
    uint64_t before = 0;
    uint64_t gap_end = 0;

    for (size_t i = 0; i < live->waiting.count; before += live->waiting.items[i++].count) {
        const struct extent *extent = &live->waiting.items[i];

        gap_end = extent->follows_gap ? before + 1 : gap_end;
        while (live->searched < before + extent->count) {
            const uint8_t *bytes;
            size_t count = read_items(
                reader, extent->offset + (live->searched - before) * reader->format.size, &bytes);

            if (count == 0)
                return 0;
            for (; count > 0 && live->searched < before + extent->count;
                 count--, bytes += reader->format.size) {
                uint32_t word = item_word(reader->format, bytes);

                search_item(live, kind_of(dialect, word), word, &anchored);
            }
        }
    }
    *has_loose_gap = gap_end > anchored;
    return anchored;
}

/* Anchors can be a minute apart, so a counter that has been right is trusted without the next. */
static uint64_t patience_ns(const struct live_lane *live, bool has_loose_gap)
{
    const struct dating *dating = &live->lane->dating;

    if (has_loose_gap || !dating->has_seen_anchor)
        return UNTRIED_PATIENCE_NS;
    if (dating->recording->is_kymo)
        return 0;
    if (live->is_suspect || dating->counter_was_wrong)
        return MISLED_PATIENCE_NS;
    return dating->counter_was_right ? 0 : UNTRIED_PATIENCE_NS;
}

static void date_items(struct live_lane *live, struct recording *recording, uint64_t count)
{
    struct lane *lane = live->lane;
    struct extent_list *list = &recording->processors[lane->dating.processor].extents;
    size_t whole = 0;

    if (count == 0)
        return;
    live->searched -= count;
    while (count > 0) {
        struct extent *next = &live->waiting.items[whole];
        struct extent part = *next;

        part.count = count < part.count ? (uint32_t)count : part.count;
        extent_list_add(list, &recording->spill, part, recording->format.size,
                        lane->dating.diagnostics);
        *next =
            (struct extent){.offset = next->offset + (uint64_t)part.count * recording->format.size,
                            .count = next->count - part.count};
        whole += next->count == 0;
        count -= part.count;
    }
    live->waiting.count -= whole;
    memmove(live->waiting.items, live->waiting.items + whole,
            live->waiting.count * sizeof *live->waiting.items);
    lane_resume(lane);
    for (size_t filled; (filled = lane_fill(lane)) != 0;) {
        LIST_EXTEND(live->events, live->events.count + filled);
        memcpy(live->events.items + live->events.count - filled, lane->events,
               filled * sizeof *lane->events);
    }
    empty_list(list);
}

void live_lane_advance(struct live_lane *live, struct recording *recording, uint32_t processor,
                       struct item_reader *reader, uint64_t wall_ns, bool is_urgent)
{
    bool has_loose_gap = false;

    if (live->waiting.count == 0)
        live->waiting_since_ns = wall_ns;
    take_extents(live, &recording->processors[processor].extents, &recording->spill, reader);
    if (live->waiting.count == 0)
        return;
    if (live->lane == NULL) {
        live->lane = allocate(1, sizeof *live->lane);
        lane_init(live->lane, recording, processor, reader, reader->diagnostics);
        live->lane->is_live = true;
        live->lane->unwanted_traits = TRAIT_INERT;
    }

    uint64_t anchored = search_for_anchors(live, &recording->dialect, reader, &has_loose_gap);

    if (anchored != 0)
        live->waiting_since_ns = wall_ns;
    date_items(live, recording, anchored);
    /* Half an anchor always waits for the other half. */
    if (is_urgent || wall_ns - live->waiting_since_ns >= patience_ns(live, has_loose_gap))
        date_items(live, recording, live->searched - (live->searched != 0 && live->ends_in_low));
}

void live_lane_free(struct live_lane *live)
{
    free(live->lane);
    free(live->waiting.items);
    free(live->events.items);
}
