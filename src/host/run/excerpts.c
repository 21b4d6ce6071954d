#include "host/run/excerpts.h"

#include <stdlib.h>
#include <string.h>

/* From each ring, back to the next anchor before that. */
#define ITEMS_BEFORE 512u

/* Two readings of the clock date one moment within this. */
#define SLACK_NS 200000u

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

/* The number of the first item after that time, or `oldest` if it is no longer known. */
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
    /* Writers may have eaten the oldest meanwhile, and events with no anchor have no time. */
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

void keep_excerpt(struct excerpts *excerpts, const struct kymo_region_view *live, uint64_t start_ns,
                  uint64_t length_ns)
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
    /* One more than the worst, for the run that has only begun to be long. */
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

void lay_out_excerpt(const struct excerpt *excerpt, const struct kymo_region_view *frozen,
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

void excerpts_free(struct excerpts *excerpts)
{
    for (size_t i = 0; i < excerpts->list.count; i++)
        excerpt_free(&excerpts->list.items[i]);
    free(excerpts->list.items);
}
