#include "host/decode/items.h"

#include "host/decode/window_orders.h"

#include <errno.h>
#include <stdlib.h>

#define PAGE_SIZE 4096u
#define WINDOWS_MAX 128u

void item_reader_init(struct item_reader *reader, const struct source *source,
                      struct item_format format, size_t cursors, struct diagnostics *diagnostics)
{
    size_t count = cursors + 2 < WINDOWS_MAX ? cursors + 2 : WINDOWS_MAX;

    *reader = (struct item_reader){
        source, format, diagnostics, allocate(count, sizeof(struct file_window)), count, 0, NULL};
}

void item_reader_free(struct item_reader *reader)
{
    for (size_t i = 0; i < reader->window_count; i++)
        free(reader->windows[i].bytes);
    free(reader->windows);
    *reader = (struct item_reader){0};
}

ssize_t read_window(const struct source *source, struct file_window *window)
{
    uint64_t left = source->stream.size > window->start ? source->stream.size - window->start : 0;
    size_t size = left < WINDOW_SIZE + ITEM_SIZE_MAX ? (size_t)left : WINDOW_SIZE + ITEM_SIZE_MAX;

    /* On a page: a few bytes past one, some processors copy from the kernel five times slower. */
    if (window->bytes == NULL)
        window->bytes = require_memory(aligned_alloc(PAGE_SIZE, WINDOW_SIZE + PAGE_SIZE));

    ssize_t got = read_stream(source, window->bytes, size, window->start);

    window->size = got == (ssize_t)size ? size : 0;
    return got;
}

static bool fill(struct item_reader *reader, struct file_window *window, uint64_t start)
{
    if (reader->orders != NULL && take_ordered_window(reader->orders, window, start))
        return true;
    window->start = start;

    ssize_t got = read_window(reader->source, window);

    return window->size != 0 ||
           fail_with(reader->diagnostics, "%s: cannot read: %s",
                     source_place(reader->source, start).text,
                     got < 0 ? strerror(errno) : "the file shrank while it was being read");
}

static struct file_window *find_window(struct item_reader *reader, uint64_t start)
{
    struct file_window *stalest = &reader->windows[0];

    for (size_t i = 0; i < reader->window_count; i++) {
        struct file_window *window = &reader->windows[i];

        if (window->start == start && window->size != 0)
            return window;
        if (window->last_use < stalest->last_use)
            stalest = window;
    }
    return fill(reader, stalest, start) ? stalest : NULL;
}

size_t read_items(struct item_reader *reader, uint64_t offset, const uint8_t **bytes)
{
    if (offset + reader->format.size > reader->source->stream.size)
        return 0;

    size_t skipped = (size_t)(offset % WINDOW_SIZE);
    struct file_window *window = find_window(reader, offset - skipped);

    if (window == NULL)
        return 0;
    window->last_use = ++reader->uses;
    *bytes = window->bytes + skipped;
    return (uint32_t)(window->size - skipped) / reader->format.size;
}

bool read_item(struct item_reader *reader, uint64_t offset, struct item *item)
{
    const uint8_t *bytes;

    if (read_items(reader, offset, &bytes) == 0)
        return false;
    *item = item_at(reader->format, bytes);
    return true;
}

void item_string_add(struct item_string *string, struct item_format format, uint64_t data)
{
    for (uint32_t i = 4; i < format.size && string->size < STRING_MAX; i++, data >>= 8)
        string->bytes[string->size++] = (char)data;
}

char *item_string_take(struct item_string *string)
{
    char *text = text_from_bytes(string->bytes, string->size);

    string->size = 0;
    return text;
}
