#include "host/run/flight_recording.h"
#include "host/region/frozen_stream.h"
#include "host/run/instance.h"

#include <stdlib.h>
#include <string.h>

#define EXCERPTS_KEPT 32u

/* An excerpt has this many items of each ring, and those back to the anchor before them. */
#define ITEMS_BEFORE 512u

/* Two computed times of the same moment differ by less than this. */
#define SLACK_NS 200000u

struct ring_excerpt {
    /* The numbers of its first item, and of the one after its last. */
    uint64_t first;
    uint64_t end;
    uint32_t *items;
};

/* The events before one stall. */
struct excerpt {
    uint64_t start_ns;
    /* The stall's length, as far as it is known. */
    uint64_t length_ns;
    uint32_t ring_count;
    struct ring_excerpt *rings;
};

static uint32_t word_at(const struct kymo_region_view *view, uint32_t ring, uint64_t number)
{
    return kymo_load(kymo_ring_item(view, ring, number));
}

static bool is_anchor(const struct kymo_region_view *view, uint32_t ring, uint64_t number)
{
    return kymo_word_event(word_at(view, ring, number)) == KYMO_EVENT_UPTIME_LOW;
}

/* The data's lower half comes first, as Linux regions are little-endian. */
static uint64_t anchor_ns(const struct kymo_region_view *view, uint32_t ring, uint64_t number)
{
    return kymo_uptime_to_ns((uint64_t)kymo_load(kymo_ring_item(view, ring, number + 1) + 1) << 32 |
                             kymo_load(kymo_ring_item(view, ring, number) + 1));
}

/* Returns the number of the first item after `ns`, or `oldest` if that has been overwritten. */
static uint64_t find_item_after(const struct kymo_region_view *view, uint32_t ring, uint64_t oldest,
                                uint64_t end, uint64_t ns)
{
    uint64_t at = end;

    while (at > oldest && !(is_anchor(view, ring, at - 1) && anchor_ns(view, ring, at - 1) <= ns))
        at--;
    if (at == oldest)
        return oldest;

    uint32_t anchor_time = kymo_word_time(word_at(view, ring, at - 1));
    __uint128_t ticks =
        (__uint128_t)(ns - anchor_ns(view, ring, at - 1)) * view->header->frequency / 1000000000u;

    while (at < end && !is_anchor(view, ring, at) &&
           ((kymo_word_time(word_at(view, ring, at)) - anchor_time) & KYMO_TIME_MASK) <= ticks)
        at++;
    return at;
}

static struct ring_excerpt copy_from_ring(const struct kymo_region_view *view, uint32_t ring,
                                          uint64_t until_ns)
{
    size_t size = kymo_item_words(&view->shape) * sizeof(uint32_t);
    uint64_t head = kymo_ring_end(&view->rings[ring]);
    uint64_t oldest = kymo_ring_oldest(view, ring);

    if (head <= oldest || head - oldest > view->shape.ring_items)
        return (struct ring_excerpt){0};

    uint64_t end = find_item_after(view, ring, oldest, head, until_ns);
    uint64_t first = end - oldest > ITEMS_BEFORE ? end - ITEMS_BEFORE : oldest;

    while (first > oldest && !is_anchor(view, ring, first))
        first--;

    uint8_t *items = allocate((size_t)(end - first) + 1, size);

    for (uint64_t number = first; number < end; number++)
        kymo_copy_shared(items + (number - first) * size, kymo_ring_item(view, ring, number), size);
    /*
     * Writers may have overwritten the oldest items meanwhile. Events need an anchor before them.
     */
    oldest = kymo_ring_oldest(view, ring);

    const uint8_t *kept = items;

    for (; first < end &&
           (first < oldest || kymo_word_event(*(const uint32_t *)kept) != KYMO_EVENT_UPTIME_LOW);
         first++)
        kept += size;
    memmove(items, kept, (size_t)(end - first) * size);
    return (struct ring_excerpt){first, end, (uint32_t *)items};
}

static void excerpt_free(struct excerpt *excerpt)
{
    for (uint32_t ring = 0; ring < excerpt->ring_count; ring++)
        free(excerpt->rings[ring].items);
    free(excerpt->rings);
}

static int earliest_first(const void *left, const void *right)
{
    return RISING(((const struct excerpt *)left)->start_ns,
                  ((const struct excerpt *)right)->start_ns);
}

void keep_stall_events(struct stall_events *excerpts, const struct kymo_region_view *live,
                       uint64_t start_ns, uint64_t length_ns)
{
    struct excerpt *place = NULL;

    for (size_t i = 0; i < excerpts->list.count; i++) {
        struct excerpt *kept = &excerpts->list.items[i];

        if (kept->start_ns - start_ns + SLACK_NS / 2 < SLACK_NS) {
            kept->length_ns = length_ns > kept->length_ns ? length_ns : kept->length_ns;
            return;
        }
        place = place == NULL || kept->length_ns < place->length_ns ? kept : place;
    }
    /* One extra is kept, for a run that has only just become long. */
    if (excerpts->list.count > EXCERPTS_KEPT)
        excerpt_free(place);
    else
        place = LIST_ADD(excerpts->list);
    *place = (struct excerpt){start_ns, length_ns, live->shape.rings,
                              allocate(live->shape.rings, sizeof *place->rings)};
    for (uint32_t ring = 0; ring < live->shape.rings; ring++)
        place->rings[ring] = copy_from_ring(live, ring, start_ns + SLACK_NS);
    sort_items(excerpts->list.items, excerpts->list.count, sizeof *place, earliest_first);
}

/* Puts the part of an excerpt that `frozen` lacks into `scratch`, a view of the same shape. */
static void restore_excerpt(const struct excerpt *excerpt, const struct kymo_region_view *frozen,
                            const struct kymo_region_view *scratch)
{
    uint32_t words = kymo_item_words(&frozen->shape);

    for (uint32_t ring = 0; ring < excerpt->ring_count; ring++) {
        const struct ring_excerpt *kept = &excerpt->rings[ring];
        uint64_t oldest = kymo_ring_oldest(frozen, ring);
        uint64_t end = kept->end < oldest ? kept->end : oldest;

        scratch->rings[ring] = kept->first < end
                                   ? (struct kymo_ring){.head = end * 2, .oldest = kept->first}
                                   : (struct kymo_ring){0};
        for (uint64_t number = kept->first; number < end; number++)
            memcpy(kymo_ring_item(scratch, ring, number),
                   kept->items + (number - kept->first) * words, words * sizeof(uint32_t));
    }
}

void stall_events_free(struct stall_events *excerpts)
{
    for (size_t i = 0; i < excerpts->list.count; i++)
        excerpt_free(&excerpts->list.items[i]);
    free(excerpts->list.items);
}

static const struct {
    uint64_t items_per_ring;
    size_t excerpts;
} limits[] = {
    [STREAM_WHOLE] = {UINT64_MAX, SIZE_MAX},
    [STREAM_SUMMARY] = {2048, 8},
    [STREAM_BRIEF] = {256, 0},
};

static size_t count_longer(const struct stall_events *excerpts, uint64_t length_ns)
{
    size_t count = 0;

    for (size_t i = 0; i < excerpts->list.count; i++)
        count += excerpts->list.items[i].length_ns > length_ns;
    return count;
}

static void add_excerpts(struct frozen_stream *stream, const struct instance *instance,
                         const struct kymo_region_view *frozen, size_t most)
{
    struct kymo_region_view scratch;
    void *memory = allocate(1, frozen->size);

    kymo_region_format(&scratch, memory, &frozen->shape);
    for (size_t i = 0; i < instance->excerpts.list.count; i++) {
        const struct excerpt *excerpt = &instance->excerpts.list.items[i];

        if (excerpt->length_ns <= instance->settings->stall_ns ||
            count_longer(&instance->excerpts, excerpt->length_ns) >= most)
            continue;
        restore_excerpt(excerpt, frozen, &scratch);
        frozen_stream_add_events(stream, &scratch);
    }
    free(memory);
}

/* Returns a view with at most `items` in each ring. The caller frees its `rings`. */
static struct kymo_region_view trim_rings(struct kymo_region_view frozen, uint64_t items)
{
    size_t size = frozen.shape.rings * sizeof *frozen.rings;

    frozen.rings = memcpy(allocate(1, size + 1), frozen.rings, size);
    for (uint32_t i = 0; i < frozen.shape.rings; i++) {
        uint64_t first = kymo_ticks_between(items, kymo_ring_end(&frozen.rings[i]));

        if (first > frozen.rings[i].oldest)
            frozen.rings[i].oldest = first;
    }
    return frozen;
}

struct blob write_flight_stream(const struct instance *instance, enum stream_detail detail,
                                const struct note_list *more, struct diagnostics *diagnostics)
{
    struct kymo_region_view frozen = instance->frozen;
    struct note_list notes = {0};
    bool is_live = frozen.header == NULL;

    if (is_live) {
        watch_freeze(&instance->watch, false, &frozen);
        watcher_note(instance->watcher, &notes);
        note_process(instance, STATUS_UNKNOWN, &notes);
    }
    append_notes(&notes, &instance->notes);
    if (more != NULL)
        append_notes(&notes, more);

    struct kymo_region_view trimmed = trim_rings(frozen, limits[detail].items_per_ring);
    struct frozen_stream *stream = frozen_stream_begin(&trimmed, diagnostics);

    if (instance->excerpts.list.count != 0)
        add_excerpts(stream, instance, &trimmed, limits[detail].excerpts);

    struct blob blob = frozen_stream_end(stream, &notes);

    note_list_free(&notes);
    free(trimmed.rings);
    if (is_live)
        free(frozen.header);
    return blob;
}
