#include "format/region_read.h"
#include "format/region_stream.h"

/* PROCESSOR and PER_CPU_OVERFLOW. */
#define FRAME_ITEMS 2u

/* Items are copied out this many at a time, then checked against the head. */
#define COPY_ITEMS 32u

static void pass_over(struct kymo_ring_cursor *position, uint64_t to)
{
    position->missed += to - position->next;
    position->next = to;
}

/*
 * Moves past what was overwritten. A live reader then starts at a mark, since it may be overtaken
 * again before the next one, and its events would have neither a time nor a thread.
 */
static void skip_overwritten(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                             uint32_t ring, uint64_t end)
{
    struct kymo_ring_cursor *position = &cursor->rings[ring];
    uint64_t oldest = kymo_ring_oldest(view, ring);

    if (position->next < oldest)
        pass_over(position, oldest);
    while (!kymo_cursor_ends(cursor) && position->missed != 0 && position->next < end &&
           kymo_word_event(kymo_load(kymo_ring_item(view, ring, position->next))) !=
               KYMO_EVENT_UPTIME_LOW)
        pass_over(position, position->next + 1);
}

static void put_frame(struct kymo_cursor *cursor, uint32_t ring)
{
    struct kymo_ring_cursor *position = &cursor->rings[ring];
    uint64_t most = kymo_word_size(&cursor->writer) == 8 ? UINT64_MAX : UINT32_MAX;
    uint64_t missed = position->missed < most ? position->missed : most;

    kymo_stream_put(&cursor->writer, KYMO_EVENT_PROCESSOR, ring);
    if (missed != 0)
        kymo_stream_put(&cursor->writer, KYMO_EVENT_PER_CPU_OVERFLOW, (kymo_item_data)missed);
    position->missed -= missed;
    cursor->missed += missed;
}

static void put_item(struct kymo_stream_writer *writer, const uint32_t *item)
{
    kymo_item_data data = item[1];

    if (kymo_word_size(writer) == 8)
        __builtin_memcpy(&data, &item[1], sizeof data);
    kymo_stream_put_word(writer, item[0], data);
}

/* Writes one block of the ring's items, up to `end`. It stops where a writer has overtaken it. */
static void put_chunk(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                      uint32_t ring, uint64_t end)
{
    struct kymo_ring_cursor *position = &cursor->rings[ring];
    size_t words = kymo_item_words(kymo_shape(view));
    size_t room = kymo_stream_room(&cursor->writer) - FRAME_ITEMS;
    uint64_t start = position->next;
    uint32_t copy[COPY_ITEMS * 3] = {0};

    if (end - start > room)
        end = start + room;
    while (position->next < end) {
        size_t count =
            end - position->next < COPY_ITEMS ? (size_t)(end - position->next) : COPY_ITEMS;

        for (size_t i = 0; i < count; i++)
            kymo_copy_shared(&copy[i * words], kymo_ring_item(view, ring, position->next + i),
                             words * 4);
        if (position->next < kymo_ring_oldest(view, ring))
            break;
        if (position->next == start)
            put_frame(cursor, ring);
        for (size_t i = 0; i < count; i++)
            put_item(&cursor->writer, &copy[i * words]);
        position->next += count;
    }
    kymo_stream_sync(&cursor->writer);
}

static bool stream_ring(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                        uint32_t ring)
{
    struct kymo_ring_cursor *position = &cursor->rings[ring];
    /* Fixed here, so that a fast writer cannot keep the reader from the other rings. */
    uint64_t end = kymo_ring_end(&kymo_known(view)->rings[ring]);

    end = end < position->end ? end : position->end;
    for (;;) {
        skip_overwritten(view, cursor, ring, end);
        if (position->next >= end && !(kymo_cursor_ends(cursor) && position->missed != 0))
            return true;
        kymo_stream_sync(&cursor->writer);
        if (!kymo_stream_reserve(&cursor->writer, FRAME_ITEMS + KYMO_UNTRUSTED_ITEMS))
            return false;
        if (position->next < end) {
            put_chunk(view, cursor, ring, end);
        } else {
            put_frame(cursor, ring);
            kymo_stream_sync(&cursor->writer);
        }
    }
}

bool kymo_stream_rings(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    for (uint32_t visited = 0; visited < cursor->ring_count; visited++) {
        uint32_t ring = cursor->next_ring;
        bool done = stream_ring(view, cursor, ring);

        /* Live rings take turns when the buffer is small; a frozen one is sent whole. */
        if (done || !kymo_cursor_ends(cursor))
            cursor->next_ring = ring + 1 < cursor->ring_count ? ring + 1 : 0;
        if (!done)
            return false;
    }
    return true;
}
