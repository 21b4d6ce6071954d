/* Reads a stream through a cache of windows, which a second thread may prefetch. */
#include "host/decode/items.h"

#include <errno.h>
#include <stdlib.h>

#define PAGE_SIZE 4096u
#define WINDOWS_MAX 128u

/* A request that is this many lookups old was a wrong guess. */
#define STALE_LOOKUPS (4 * (uint64_t)PREFETCH_WINDOWS)
#define REQUESTS_PER_LOOKUP 2u

enum request_state {
    REQUEST_FREE,
    REQUEST_WANTED,
    REQUEST_READING,
    REQUEST_READY
};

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

/* Returns as read_stream does. The window is left empty unless all of it was read. */
static ssize_t read_window(const struct source *source, struct file_window *window)
{
    uint64_t left = source->stream.size > window->start ? source->stream.size - window->start : 0;
    size_t size = left < WINDOW_SIZE + ITEM_SIZE_MAX ? (size_t)left : WINDOW_SIZE + ITEM_SIZE_MAX;

    /* Page-aligned, since some processors copy from the kernel five times slower otherwise. */
    if (window->bytes == NULL)
        window->bytes = require_memory(aligned_alloc(PAGE_SIZE, WINDOW_SIZE + PAGE_SIZE));

    ssize_t got = read_stream(source, window->bytes, size, window->start);

    window->size = got == (ssize_t)size ? size : 0;
    return got;
}

/* Partner: the other thread's next change of the same request. */
static bool change_state(struct prefetch_request *request, unsigned from, unsigned to)
{
    return __atomic_compare_exchange_n(&request->state, &from, to, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

static unsigned state_of(const struct prefetch_request *request)
{
    return __atomic_load_n(&request->state, __ATOMIC_RELAXED);
}

static struct prefetch_request *find_request(struct prefetch *prefetch, uint64_t start)
{
    for (size_t i = 0; i < PREFETCH_WINDOWS; i++) {
        struct prefetch_request *request = &prefetch->requests[i];

        if (state_of(request) != REQUEST_FREE && request->window.start == start)
            return request;
    }
    return NULL;
}

static void request_next(struct prefetch *prefetch, uint64_t start)
{
    unsigned made = 0;

    for (size_t i = 0; i < PREFETCH_WINDOWS; i++) {
        struct prefetch_request *request = &prefetch->requests[i];

        if (request->made_at + STALE_LOOKUPS < prefetch->lookups &&
            !change_state(request, REQUEST_READY, REQUEST_FREE))
            change_state(request, REQUEST_WANTED, REQUEST_FREE);
        if (state_of(request) != REQUEST_FREE || made++ >= REQUESTS_PER_LOOKUP)
            continue;
        do
            start += WINDOW_SIZE;
        while (find_request(prefetch, start) != NULL);
        request->window.start = start;
        request->made_at = prefetch->lookups;
        change_state(request, REQUEST_FREE, REQUEST_WANTED);
    }
}

/* Swaps `window` with the one at `start` if that is ready, and requests those after it. */
static bool take_prefetched(struct prefetch *prefetch, struct file_window *window, uint64_t start)
{
    struct prefetch_request *request = find_request(prefetch, start);
    bool is_ready = request != NULL && !change_state(request, REQUEST_WANTED, REQUEST_FREE) &&
                    change_state(request, REQUEST_READY, REQUEST_FREE) && request->window.size != 0;

    if (is_ready) {
        struct file_window old = *window;

        *window = request->window;
        request->window = old;
    }
    prefetch->lookups++;
    request_next(prefetch, start);
    return is_ready;
}

void prefetch_run(struct prefetch *prefetch, const struct source *source, struct relay *relay)
{
    for (size_t i = 0; i < PREFETCH_WINDOWS; i++) {
        struct prefetch_request *request = &prefetch->requests[i];

        if (state_of(request) == REQUEST_WANTED && relay_runs_low(relay) &&
            change_state(request, REQUEST_WANTED, REQUEST_READING)) {
            read_window(source, &request->window);
            change_state(request, REQUEST_READING, REQUEST_READY);
        }
    }
}

void prefetch_free(struct prefetch *prefetch)
{
    for (size_t i = 0; i < PREFETCH_WINDOWS; i++)
        free(prefetch->requests[i].window.bytes);
}

static bool fill_window(struct item_reader *reader, struct file_window *window, uint64_t start)
{
    if (reader->prefetch != NULL && take_prefetched(reader->prefetch, window, start))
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
    struct file_window *oldest = &reader->windows[0];

    for (size_t i = 0; i < reader->window_count; i++) {
        struct file_window *window = &reader->windows[i];

        if (window->start == start && window->size != 0)
            return window;
        if (window->last_use < oldest->last_use)
            oldest = window;
    }
    return fill_window(reader, oldest, start) ? oldest : NULL;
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
    for (uint32_t i = 4; i < format.size && string->size < sizeof string->bytes; i++, data >>= 8)
        string->bytes[string->size++] = (char)data;
}

char *item_string_take(struct item_string *string)
{
    char *text = text_from_bytes(string->bytes, string->size);

    string->size = 0;
    return text;
}
