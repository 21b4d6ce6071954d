#include "host/source/follow.h"

#include "format/region_stream.h"
#include "host/base/clock.h"
#include "host/source/capture.h"

#include <errno.h>
#include <stdlib.h>

#define LIFE_CHECK_NS 20000000u

/* After the end is asked for, this many times the region is taken of events that keep coming. */
#define LAST_REGIONS 2u

struct follower {
    const struct watch *watch;
    struct kymo_cursor *cursor;
    enum kymo_ending ending;
    uint64_t next_check_ns;
    /* The copy that gives the totals, once there is one, and the bytes of events since. */
    struct kymo_region_view frozen;
    uint64_t last_bytes;
    bool is_drained;
};

static ssize_t take_events(struct follower *follower, uint8_t *bytes, size_t size)
{
    follower->cursor->now = watch_clock(follower->watch, follower->ending);
    return kymo_region_stream(&follower->watch->view, follower->cursor, bytes, size);
}

static ssize_t take_totals(struct follower *follower, uint8_t *bytes, size_t size)
{
    struct kymo_stream_writer *writer = &follower->cursor->writer;

    writer->next = bytes;
    writer->end = bytes + size;
    kymo_stream_totals(&follower->frozen, follower->cursor);
    kymo_stream_sync(writer);
    return writer->next - bytes;
}

/* The copy comes first, so that the events and names reach at least as far as its totals. */
static ssize_t take_rest(void *context, uint8_t *bytes, size_t size)
{
    struct follower *follower = context;

    if (follower->frozen.header == NULL)
        watch_freeze(follower->watch, true, &follower->frozen);
    if (!follower->is_drained) {
        ssize_t taken = take_events(follower, bytes, size);

        follower->last_bytes += taken > 0 ? (uint64_t)taken : 0;
        follower->is_drained =
            (size_t)taken < size / 2 || follower->last_bytes > LAST_REGIONS * follower->frozen.size;
        if (taken > 0)
            return taken;
    }
    return take_totals(follower, bytes, size);
}

static ssize_t take_next(void *context, uint8_t *bytes, size_t size)
{
    struct follower *follower = context;

    if (monotonic_ns() >= follower->next_check_ns) {
        follower->next_check_ns = monotonic_ns() + LIFE_CHECK_NS;
        follower->ending = watch_ending(follower->watch);
    }
    if (!is_live_ending(follower->ending))
        return 0;

    ssize_t taken = take_events(follower, bytes, size);

    errno = EAGAIN;
    return taken > 0 ? taken : -1;
}

struct blob follow_process(const struct watch *watch, const struct source_choice *choice,
                           struct diagnostics *diagnostics)
{
    struct follower follower = {.watch = watch,
                                .cursor = allocate(1, kymo_region_cursor_size(&watch->view))};

    kymo_region_cursor_init(&watch->view, follower.cursor);

    struct blob stream =
        capture_feed(&(struct feed){take_next, take_rest, &follower}, choice, diagnostics);

    free(follower.frozen.header);
    free(follower.cursor);
    return stream;
}
