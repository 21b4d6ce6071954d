/*
 * Where each processor's items are in the stream. Full pages of this index go to a spill file, so
 * memory does not grow with the stream, and the items themselves are never copied.
 */
#ifndef KYMO_HOST_EXTENTS_H
#define KYMO_HOST_EXTENTS_H

#include "host/decode/items.h"

#define EXTENTS_PER_PAGE 170u

struct extent {
    uint64_t offset;
    /* Items lost just before it. Zero after a gap means that damage took an unknown number. */
    uint64_t lost;
    uint32_t count;
    bool follows_gap;
    /* So many more of this count follow, each after one item that frames it, as a dump's chunks do.
     */
    uint16_t repeats;
};

struct extent_page {
    uint64_t next_place;
    struct extent extents[EXTENTS_PER_PAGE];
};

struct extent_spill {
    /* -1 until a page is full. */
    int descriptor;
    uint64_t size;
};

/* Starts as zeros. */
struct extent_list {
    uint64_t count;
    uint64_t first_place;
    uint64_t last_place;
    /* The page that is being filled. */
    struct extent_page *last_page;
};

bool extent_list_add(struct extent_list *list, struct extent_spill *spill, struct extent extent,
                     uint32_t item_size, struct diagnostics *diagnostics);

/* Goes through one processor's items. A copy goes on from the same place by itself. */
struct item_cursor {
    const struct extent_list *list;
    const struct extent_spill *spill;
    struct item_reader *reader;
    uint64_t next_extent;
    /* What is left of the current extent. */
    struct extent current;
    uint32_t repeated_count;
    struct extent_page page;
};

void item_cursor_init(struct item_cursor *cursor, const struct extent_list *list,
                      const struct extent_spill *spill, struct item_reader *reader);

/*
 * Points `bytes` at the next items, until the reader's next use, and returns how many there are.
 * Returns 0 at the end, and at a gap until item_cursor_cross_gap.
 */
size_t item_cursor_peek(struct item_cursor *cursor, const uint8_t **bytes);

static inline void item_cursor_skip(struct item_cursor *cursor, size_t count)
{
    cursor->current.offset += count * cursor->reader->format.size;
    cursor->current.count -= (uint32_t)count;
}

/* After item_cursor_peek returned 0: false at the end, else adds what the gap lost to `lost`. */
bool item_cursor_cross_gap(struct item_cursor *cursor, uint64_t *lost);

/* For slow paths. False at a gap or the end. */
bool item_cursor_next(struct item_cursor *cursor, struct item *item);

#endif
