#include "host/decode/marker_scan.h"

#include "host/util/relay.h"

#include <stdlib.h>

/* The helper searches every second slice. */
#define SLICE_SIZE (2 * (uint64_t)WINDOW_SIZE)
#define SLICES_FOR_A_HELPER 16u

struct stop {
    uint64_t offset;
    struct item item;
};

typedef LIST(struct stop) stop_list;

struct search {
    const struct dialect *dialect;
    uint64_t start;
    uint64_t end;
    /* The helper's own. */
    struct item_reader reader;
    struct diagnostics diagnostics;
    struct relay relay;
    stop_list found[RELAY_SLOTS];
};

/* The number of items before the first stop. This is a hot loop. */
ALWAYS_INLINE size_t count_plain_items(struct item_format format, const struct dialect *dialect,
                                       const uint8_t *bytes, size_t count)
{
    size_t plain = 0;

#pragma GCC unroll 4
    for (; plain < count; plain++, bytes += format.size) {
        uint32_t word = item_word(format, bytes);

        if (kind_of(dialect, word).role >= FIRST_FRAMING_ROLE || word == format_word(format))
            break;
    }
    return plain;
}

static bool search_range(struct item_reader *reader, const struct dialect *dialect, uint64_t offset,
                         uint64_t end, stop_visitor *visit, void *context)
{
    const struct item_format format = reader->format;

    while (offset + format.size <= end) {
        const uint8_t *bytes = NULL;
        size_t count = read_items(reader, offset, &bytes);

        if (count == 0)
            return false;
        if (offset + count * format.size > end)
            count = (size_t)((end - offset) / format.size);

        size_t plain = WITH_FORMAT(format, count_plain_items, dialect, bytes, count);

        offset += plain * format.size;
        if (plain == count)
            continue;
        if (!visit(context, offset, item_at(format, bytes + plain * format.size)))
            return false;
        offset += format.size;
    }
    return true;
}

/* The offset of the first item that begins in this slice or after it. */
static uint64_t slice_start(const struct search *search, uint64_t slice)
{
    uint32_t size = search->reader.format.size;
    uint64_t edge = (search->start / SLICE_SIZE + slice) * SLICE_SIZE;
    uint64_t offset = slice == 0 ? search->start
                                 : search->start + (edge - search->start + size - 1) / size * size;

    return offset < search->end ? offset : search->end;
}

static bool search_slice(const struct search *search, struct item_reader *reader, uint64_t slice,
                         stop_visitor *visit, void *context)
{
    return search_range(reader, search->dialect, slice_start(search, slice),
                        slice_start(search, slice + 1), visit, context);
}

static bool keep_stop(void *context, uint64_t offset, struct item item)
{
    *LIST_ADD(*(stop_list *)context) = (struct stop){offset, item};
    return true;
}

static void *run_helper(void *argument)
{
    struct search *search = argument;
    size_t slot;

    for (uint64_t slice = 1;
         slice_start(search, slice) < search->end && relay_next_empty(&search->relay, &slot);
         slice += 2) {
        search->found[slot].count = 0;
        if (!search_slice(search, &search->reader, slice, keep_stop, &search->found[slot]))
            break;
        relay_filled(&search->relay);
    }
    relay_close(&search->relay);
    return NULL;
}

static bool visit_found(struct search *search, stop_visitor *visit, void *context)
{
    size_t slot;

    if (!relay_next_full(&search->relay, &slot))
        return false;
    for (size_t i = 0; i < search->found[slot].count; i++) {
        if (!visit(context, search->found[slot].items[i].offset, search->found[slot].items[i].item))
            return false;
    }
    relay_emptied(&search->relay);
    return true;
}

static bool search_with_helper(struct search *search, struct item_reader *reader,
                               stop_visitor *visit, void *context)
{
    bool goes_on = true;

    for (uint64_t slice = 0; goes_on && slice_start(search, slice) < search->end; slice++)
        goes_on = slice % 2 == 0 ? search_slice(search, reader, slice, visit, context)
                                 : visit_found(search, visit, context);
    relay_finish(&search->relay);
    diagnostics_take(reader->diagnostics, &search->diagnostics);
    diagnostics_free(&search->diagnostics);
    for (size_t slot = 0; slot < RELAY_SLOTS; slot++)
        free(search->found[slot].items);
    return goes_on;
}

bool visit_stops(struct item_reader *reader, const struct dialect *dialect, uint64_t start,
                 uint64_t end, stop_visitor *visit, void *context)
{
    if (end - start < SLICES_FOR_A_HELPER * SLICE_SIZE)
        return search_range(reader, dialect, start, end, visit, context);

    struct search search = {.dialect = dialect, .start = start, .end = end};

    item_reader_init(&search.reader, reader->source, reader->format, 0, &search.diagnostics);

    bool done = relay_start(&search.relay, run_helper, &search)
                    ? search_with_helper(&search, reader, visit, context)
                    : search_range(reader, dialect, start, end, visit, context);

    item_reader_free(&search.reader);
    return done;
}
