/* Reading items from anywhere in a stream, in any of the four byte formats. */
#ifndef KYMO_HOST_ITEMS_H
#define KYMO_HOST_ITEMS_H

#include "host/input/source.h"
#include "host/region/item_format.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Calls a hot loop with its format as a constant, so that each format gets its own copy. */
#define WITH_FORMAT(format, loop, ...)                                                             \
    ((format).big_endian                                                                           \
         ? ((format).size == 8 ? loop((struct item_format){8, true}, __VA_ARGS__)                  \
                               : loop((struct item_format){12, true}, __VA_ARGS__))                \
         : ((format).size == 8 ? loop((struct item_format){8, false}, __VA_ARGS__)                 \
                               : loop((struct item_format){12, false}, __VA_ARGS__)))

#define WINDOW_SIZE (128u << 10)

/* Windows overlap by an item, so that none is split between two. */
struct file_window {
    uint64_t start;
    uint64_t last_use;
    /* Zero while empty. */
    size_t size;
    uint8_t *bytes;
};

/* Reads from its `start` on. Returns as read_stream does, and leaves it empty unless all came. */
ssize_t read_window(const struct source *source, struct file_window *window);

/*
 * A few windows onto the file, shared by all cursors. Where processors take turns in a stream,
 * their cursors stay close together and each part is read once.
 */
struct item_reader {
    const struct source *source;
    struct item_format format;
    struct diagnostics *diagnostics;
    struct file_window *windows;
    size_t window_count;
    uint64_t uses;
    /* NULL unless another thread helps to read. */
    struct window_orders *orders;
};

void item_reader_init(struct item_reader *reader, const struct source *source,
                      struct item_format format, size_t cursors, struct diagnostics *diagnostics);
void item_reader_free(struct item_reader *reader);

/*
 * Points `bytes` at the items from `offset` on, until the next call, and returns how many there
 * are. Returns 0 at the end of the stream, and also, with an error, if it cannot be read.
 */
size_t read_items(struct item_reader *reader, uint64_t offset, const uint8_t **bytes);

bool read_item(struct item_reader *reader, uint64_t offset, struct item *item);

/* Gathers a string that fills consecutive items. Bytes past the limit are dropped. */
#define STRING_MAX 255u

struct item_string {
    size_t size;
    char bytes[STRING_MAX];
};

void item_string_add(struct item_string *string, struct item_format format, uint64_t data);

/* Empties the string. The caller frees the result. */
char *item_string_take(struct item_string *string);

#endif
