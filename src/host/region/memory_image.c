#include "host/region/memory_image.h"

#include "host/region/frozen_stream.h"
#include "host/region/watch.h"
#include "host/util/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Room for a region that is cut short is taken on its header's word, so only within these. */
#define CUT_REGION_SIZE_MAX (32u << 20)
#define CUT_REGION_RATIO_MAX 64u

static bool is_worth_reading(const struct found_region *found)
{
    const struct kymo_region_header *header = &found->header;

    return found->size >= header->sections[KYMO_SECTION_CELLS].offset &&
           (header->size <= CUT_REGION_SIZE_MAX ||
            header->size / CUT_REGION_RATIO_MAX <= found->size);
}

static bool check(const struct found_region *found, struct diagnostics *diagnostics)
{
    if (found->kind == REGION_UNSTARTED)
        return fail_with(diagnostics, "the region holds no recording: its program had not finished "
                                      "starting one with kymo_start, or had called kymo_stop");
    if (found->kind == REGION_UNREADABLE && found->size >= sizeof found->header)
        return refuse_region(&found->header, SIZE_MAX, diagnostics);
    if (found->kind == REGION_UNREADABLE)
        return fail_with(diagnostics, "the region is cut short within its header");
    if (!is_worth_reading(found))
        return refuse_region(&found->header, (size_t)found->size, diagnostics);
    return check_region_size(found->header.size, diagnostics);
}

/* Up to the last entry of a table that is whole. */
static size_t whole_entries_size(const struct found_region *found)
{
    for (unsigned id = 0; id < KYMO_SECTION_ITEMS; id++) {
        const struct kymo_section *section = &found->header.sections[id];
        uint64_t within = found->size - section->offset;

        if (within < (uint64_t)section->count * section->stride)
            return (size_t)(found->size - within % section->stride);
    }
    return (size_t)found->size;
}

static uint64_t slots_present(const struct kymo_region_view *view, uint32_t ring, uint64_t size)
{
    uint64_t start = (uint64_t)((uint8_t *)kymo_ring_items(view, ring) - (uint8_t *)view->header);

    return size > start ? (size - start) / 4 / kymo_item_words(&view->shape) : 0;
}

/* A ring's last item dates the region. Where that is missing, the ring's mark has to. */
static void date_missing_items(const struct kymo_region_view *view, uint64_t size)
{
    for (uint32_t i = 0; i < view->shape.rings; i++) {
        const struct kymo_ring *ring = &view->rings[i];
        size_t slot = (size_t)((kymo_ring_end(ring) - 1) & (view->shape.ring_items - 1));

        if (slot >= slots_present(view, i, size))
            kymo_ring_items(view, i)[slot * kymo_item_words(&view->shape)] =
                kymo_item_word(0, ring->marks[ring->head & 1].anchor.counter);
    }
}

/* Of a ring that lacks its later slots, this leaves what its latest lap put in the others. */
static void drop_missing_items(const struct kymo_region_view *view, uint64_t size)
{
    for (uint32_t i = 0; i < view->shape.rings; i++) {
        struct kymo_ring *ring = &view->rings[i];
        uint64_t slots = slots_present(view, i, size);
        uint64_t end = kymo_ring_end(ring);
        uint64_t lap = (end - 1) & ~(uint64_t)(view->shape.ring_items - 1);
        uint64_t oldest = kymo_ring_oldest(view, i);

        if (slots >= view->shape.ring_items || end == 0)
            continue;
        ring->oldest = oldest > lap ? oldest : lap;
        if (end - lap > slots)
            ring->head = (lap + slots) * 2;
    }
}

static struct kymo_anchor given_moment(const struct kymo_freeze_plan *plan)
{
    return *(const struct kymo_anchor *)plan->context;
}

/* Takes over the view's memory. */
static void freeze(const struct kymo_region_view *view, uint64_t size, enum kymo_ending ending,
                   struct kymo_region_view *frozen)
{
    date_missing_items(view, size);

    struct kymo_anchor moment = watch_clock(&(struct watch){.view = *view}, KYMO_ENDINGS);
    struct kymo_freeze_plan plan = {
        .read_clock = given_moment, .ending = ending, .context = &moment};

    drop_missing_items(view, size);
    if (view->header->frozen.uptime != 0) {
        *frozen = *view;
        return;
    }
    kymo_region_freeze(view, allocate(1, view->size), frozen, &plan);
    free(view->header);
}

static void warn_of_doubts(const struct found_region *found, struct diagnostics *diagnostics)
{
    if (!is_whole_region(found))
        warn_damage(diagnostics,
                    "the region is cut short: it has %" PRIu64 " of its %" PRIu64
                    " bytes, so events or totals may be missing",
                    found->size, found->header.size);
    if (!found->is_sound)
        warn_damage(diagnostics, "the region at byte %" PRIu64 " is partly overwritten",
                    found->offset);
    if (found->rivals != 0)
        warn_user(diagnostics,
                  "there are %" PRIu64 " regions; this is the last to start, at byte %" PRIu64,
                  found->rivals + 1, found->offset);
    if (found->kind == REGION_SAVED)
        warn_user(diagnostics, "this is a copy that the program made of its region, as kymo_save "
                               "does, so it may have gone on since");
}

bool freeze_found_region(struct blob memory, const struct found_region *found,
                         enum kymo_ending ending, struct kymo_region_view *frozen,
                         struct diagnostics *diagnostics)
{
    if (diagnostics->error != NULL || !check(found, diagnostics))
        return false;

    /* A copy, since the file may have it at any alignment. */
    struct kymo_region_header *copy = allocate(1, (size_t)found->header.size);
    size_t size = whole_entries_size(found);
    ssize_t got = read_at(memory.descriptor, copy, size, found->offset);
    struct kymo_region_view view;

    *copy = found->header;
    if (got != (ssize_t)size || !kymo_region_open(&view, copy, (size_t)copy->size)) {
        fail_with(diagnostics, "cannot read: %s",
                  got < 0 ? strerror(errno) : "the file shrank meanwhile");
        free(copy);
        return false;
    }
    warn_of_doubts(found, diagnostics);
    freeze(&view, size, ending, frozen);
    return true;
}

struct blob read_image(struct blob memory, const struct found_region *found,
                       struct diagnostics *diagnostics)
{
    struct kymo_region_view frozen;
    struct blob stream = {-1, 0};

    if (freeze_found_region(memory, found, KYMO_ENDINGS, &frozen, diagnostics)) {
        stream = frozen_stream_end(frozen_stream_begin(&frozen, diagnostics), NULL);
        free(frozen.header);
    }
    return stream;
}
