/* Reads items from anywhere in a stream, in any of the four byte formats. */
#ifndef KYMO_HOST_DECODE_ITEMS_H
#define KYMO_HOST_DECODE_ITEMS_H

#include "host/input/source.h"
#include "host/region/item_format.h"
#include "host/util/relay.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Calls a hot loop with its format as a constant, so that each format gets its own copy. */
#define WITH_FORMAT(format, loop, ...)                                                             \
    ((format).big_endian                                                                           \
         ? ((format).size == 8 ? loop((struct item_format){8, true}, __VA_ARGS__)                  \
                               : loop((struct item_format){12, true}, __VA_ARGS__))                \
         : ((format).size == 8 ? loop((struct item_format){8, false}, __VA_ARGS__)                 \
                               : loop((struct item_format){12, false}, __VA_ARGS__)))

#define WINDOW_SIZE (128u << 10)
#define PREFETCH_WINDOWS 12u

/* A cached part of the stream. Windows overlap by an item, so that none is split between two. */
struct file_window {
    uint64_t start;
    uint64_t last_use;
    /* Zero while empty. */
    size_t size;
    uint8_t *bytes;
};

/*
 * Windows that a reader will soon need, which another thread reads while it is idle. The reader
 * never waits for that thread: what is not ready, it reads itself. Starts as zeros.
 */
struct prefetch {
    uint64_t lookups;
    struct prefetch_request {
        /* An enum request_state, which says which thread may touch the window's bytes and size. */
        unsigned state;
        /* The value of `lookups` when the request was made. */
        uint64_t made_at;
        struct file_window window;
    } requests[PREFETCH_WINDOWS];
};

/* For the other thread: reads the requested windows, for as long as its relay has little work. */
void prefetch_run(struct prefetch *prefetch, const struct source *source, struct relay *relay);
void prefetch_free(struct prefetch *prefetch);

/*
 * A cache of a few windows, which all cursors share. Where processors take turns in a stream, their
 * cursors stay close together and each part is read once.
 */
struct item_reader {
    const struct source *source;
    struct item_format format;
    struct diagnostics *diagnostics;
    struct file_window *windows;
    size_t window_count;
    uint64_t uses;
    /* NULL unless another thread helps to read. */
    struct prefetch *prefetch;
};

void item_reader_init(struct item_reader *reader, const struct source *source,
                      struct item_format format, size_t cursors, struct diagnostics *diagnostics);
void item_reader_free(struct item_reader *reader);

/*
 * Points `bytes` at the items from `offset` on, and returns how many there are. They are valid
 * until the next call. Returns 0 at the end of the stream, or with an error.
 */
size_t read_items(struct item_reader *reader, uint64_t offset, const uint8_t **bytes);
bool read_item(struct item_reader *reader, uint64_t offset, struct item *item);

/* Collects a string that fills consecutive items. Bytes that do not fit are dropped. */
struct item_string {
    size_t size;
    char bytes[255];
};

void item_string_add(struct item_string *string, struct item_format format, uint64_t data);

/* Returns the text, which the caller frees, and empties the string. */
char *item_string_take(struct item_string *string);

/*
 * extents.c: the index of where each processor's items are in the stream. Its full pages go to a
 * spill file, so memory does not grow with the stream. The items themselves are never copied.
 */
#define EXTENTS_PER_PAGE 170u

/* Consecutive items of one processor. */
struct extent {
    uint64_t offset;
    /* The items lost just before it. Zero after a gap means that damage took an unknown number. */
    uint64_t lost;
    uint32_t count;
    bool follows_gap;
    /* This many more extents of the same size follow, one item apart, as a dump's chunks do. */
    uint16_t repeats;
};

struct extent_page {
    uint64_t next_offset;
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
    uint64_t first_offset;
    uint64_t last_offset;
    /* The page that is being filled. */
    struct extent_page *last_page;
};

bool extent_list_add(struct extent_list *list, struct extent_spill *spill, struct extent extent,
                     uint32_t item_size, struct diagnostics *diagnostics);

/* Iterates over one processor's items. A copy continues independently from the same place. */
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
 * Points `bytes` at the next items, which are valid until the reader is next used, and returns how
 * many there are. Returns 0 at the end, and at a gap until item_cursor_cross_gap is called.
 */
size_t item_cursor_peek(struct item_cursor *cursor, const uint8_t **bytes);

static inline void item_cursor_skip(struct item_cursor *cursor, size_t count)
{
    cursor->current.offset += count * cursor->reader->format.size;
    cursor->current.count -= (uint32_t)count;
}

/* Call it when item_cursor_peek returns 0. False at the end; at a gap, adds its loss to `lost`. */
bool item_cursor_cross_gap(struct item_cursor *cursor, uint64_t *lost);

/* Reads one item, for code that need not be fast. False at a gap or the end. */
bool item_cursor_next(struct item_cursor *cursor, struct item *item);

#endif
