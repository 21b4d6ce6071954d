/*
 * Finds the markers: items that have a framing role, or may be another stream's prefix. In a long
 * range, a helper thread scans every second slice.
 */
#include "host/decode/framing.h"

#include <stdlib.h>

#define SLICE_SIZE (2 * (uint64_t)WINDOW_SIZE)
#define SLICES_FOR_A_HELPER 16u

struct marker {
    uint64_t offset;
    struct item item;
};

typedef LIST(struct marker) marker_list;

struct scan {
    struct framing *framing;
    uint64_t start;
    uint64_t end;
    /* The helper's own reader and errors, and the markers that it has found in each slice. */
    struct item_reader reader;
    struct diagnostics diagnostics;
    struct relay relay;
    marker_list found[RELAY_SLOTS];
};

/* Returns the number of items before the first marker. This is a hot loop. */
ALWAYS_INLINE size_t count_plain_items(struct item_format format, const struct dialect *dialect,
                                       const uint8_t *bytes, size_t count)
{
    size_t plain = 0;

#pragma GCC unroll 8
    for (; plain < count; plain++, bytes += format.size) {
        uint32_t word = item_word(format, bytes);

        if (kind_of(dialect, word).role >= FIRST_FRAMING_ROLE || word == format_word(format))
            break;
    }
    return plain;
}

/* Adds each marker to `found`, or frames it at once if that is NULL. */
static bool scan_range(struct framing *framing, struct item_reader *reader, uint64_t offset,
                       uint64_t end, marker_list *found)
{
    const struct dialect *dialect = &framing->recording->dialect;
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

        struct item item = item_at(format, bytes + plain * format.size);

        if (found != NULL)
            *LIST_ADD(*found) = (struct marker){offset, item};
        else if (!frame_marker(framing, offset, item))
            return false;
        offset += format.size;
    }
    return true;
}

/* Returns the offset of the first item that begins in this slice or after it. */
static uint64_t slice_start(const struct scan *scan, uint64_t slice)
{
    uint32_t size = scan->reader.format.size;
    uint64_t edge = (scan->start / SLICE_SIZE + slice) * SLICE_SIZE;
    uint64_t offset =
        slice == 0 ? scan->start : scan->start + (edge - scan->start + size - 1) / size * size;

    return offset < scan->end ? offset : scan->end;
}

static void *run_helper(void *argument)
{
    struct scan *scan = argument;
    size_t slot;

    for (uint64_t slice = 1;
         slice_start(scan, slice) < scan->end && relay_next_empty(&scan->relay, &slot);
         slice += 2) {
        scan->found[slot].count = 0;
        if (!scan_range(scan->framing, &scan->reader, slice_start(scan, slice),
                        slice_start(scan, slice + 1), &scan->found[slot]))
            break;
        relay_filled(&scan->relay);
    }
    relay_close(&scan->relay);
    return NULL;
}

static bool frame_helpers_slice(struct scan *scan)
{
    size_t slot;

    if (!relay_next_full(&scan->relay, &slot))
        return false;
    for (size_t i = 0; i < scan->found[slot].count; i++) {
        const struct marker *marker = &scan->found[slot].items[i];

        if (!frame_marker(scan->framing, marker->offset, marker->item))
            return false;
    }
    relay_emptied(&scan->relay);
    return true;
}

bool scan_markers(struct framing *framing, uint64_t start, uint64_t end)
{
    struct item_reader *reader = framing->reader;

    if (end - start < SLICES_FOR_A_HELPER * SLICE_SIZE)
        return scan_range(framing, reader, start, end, NULL);

    struct scan scan = {.framing = framing, .start = start, .end = end};

    item_reader_init(&scan.reader, reader->source, reader->format, 0, &scan.diagnostics);

    bool has_helper = relay_start(&scan.relay, run_helper, &scan);
    bool ok = true;

    for (uint64_t slice = 0; ok && slice_start(&scan, slice) < end; slice++)
        ok = has_helper && slice % 2 != 0 ? frame_helpers_slice(&scan)
                                          : scan_range(framing, reader, slice_start(&scan, slice),
                                                       slice_start(&scan, slice + 1), NULL);
    if (has_helper)
        relay_finish(&scan.relay);
    diagnostics_take(reader->diagnostics, &scan.diagnostics);
    diagnostics_free(&scan.diagnostics);
    item_reader_free(&scan.reader);
    for (size_t slot = 0; slot < RELAY_SLOTS; slot++)
        free(scan.found[slot].items);
    return ok;
}
