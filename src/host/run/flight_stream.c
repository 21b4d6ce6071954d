#include "host/run/flight_stream.h"

#include "host/region/frozen_stream.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    uint64_t items_per_ring;
    size_t excerpts;
} limits[] = {
    [STREAM_WHOLE] = {UINT64_MAX, SIZE_MAX},
    [STREAM_SUMMARY] = {2048, 8},
    [STREAM_BRIEF] = {256, 0},
};

static size_t count_longer(const struct excerpts *excerpts, uint64_t length_ns)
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
        lay_out_excerpt(excerpt, frozen, &scratch);
        frozen_stream_add_events(stream, &scratch);
    }
    free(memory);
}

/* The caller frees the rings, which stand in for the copy's own. */
static struct kymo_region_view cut_rings(struct kymo_region_view frozen, uint64_t items)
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

    struct kymo_region_view cut = cut_rings(frozen, limits[detail].items_per_ring);
    struct frozen_stream *stream = frozen_stream_begin(&cut, diagnostics);

    if (instance->excerpts.list.count != 0)
        add_excerpts(stream, instance, &cut, limits[detail].excerpts);

    struct blob blob = frozen_stream_end(stream, &notes);

    note_list_free(&notes);
    free(cut.rings);
    if (is_live)
        free(frozen.header);
    return blob;
}
