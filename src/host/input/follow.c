#include "host/input/follow.h"

#include "format/monotonic.h"
#include "format/region_stream.h"
#include "host/input/capture.h"
#include "host/util/files.h"

#include <errno.h>
#include <stdlib.h>

#define LIFE_CHECK_NS 20000000u

/* After a stop, a busy process's events are read for at most this many times the region's size. */
#define LAST_REGIONS 2u

struct follower {
    const struct watch *watch;
    struct kymo_cursor *cursor;
    /* The bytes of events that were read after the stop. */
    uint64_t last_bytes;
    bool is_drained;
};

struct follower *follower_open(const struct watch *watch)
{
    struct follower *follower = allocate(1, sizeof *follower);

    follower->watch = watch;
    follower->cursor = allocate(1, kymo_region_cursor_size(&watch->view));
    kymo_region_cursor_init(&watch->view, follower->cursor);
    return follower;
}

void follower_close(struct follower *follower)
{
    if (follower != NULL)
        free(follower->cursor);
    free(follower);
}

static size_t take_events(struct follower *follower, enum kymo_ending ending, uint8_t *bytes,
                          size_t size)
{
    follower->cursor->now = watch_clock(follower->watch, ending);

    ptrdiff_t taken = kymo_region_stream(&follower->watch->view, follower->cursor, bytes, size);

    return taken > 0 ? (size_t)taken : 0;
}

/* Gives the last events, and then the notes and `frozen`'s totals. That copy is made first, so the
 * events and names reach at least as far as the totals. */
static size_t take_rest(struct follower *follower, const struct kymo_region_view *frozen,
                        struct note_list *notes, uint8_t *bytes, size_t size)
{
    struct kymo_stream_writer *writer = &follower->cursor->writer;

    if (!follower->is_drained) {
        size_t taken = take_events(follower, frozen->header->ending, bytes, size);

        follower->last_bytes += taken;
        follower->is_drained =
            taken < size / 2 || follower->last_bytes > LAST_REGIONS * frozen->size;
        if (taken > 0)
            return taken;
    }
    writer->next = bytes;
    writer->end = bytes + size;
    if (write_notes(notes, writer))
        kymo_stream_totals(frozen, follower->cursor);
    kymo_stream_sync(writer);
    return (size_t)(writer->next - bytes);
}

static bool append(struct blob *out, const uint8_t *bytes, size_t size)
{
    if (!write_at(out->descriptor, bytes, size, out->size))
        return false;
    out->size += size;
    return true;
}

ssize_t follower_step(struct follower *follower, struct blob *out)
{
    uint8_t bytes[BLOB_BUFFER_SIZE];
    size_t size = take_events(follower, KYMO_ENDING_WATCHED, bytes, sizeof bytes);

    return append(out, bytes, size) ? (ssize_t)size : -1;
}

bool follower_finish(struct follower *follower, const struct kymo_region_view *frozen,
                     struct note_list *notes, struct blob *out)
{
    uint8_t bytes[BLOB_BUFFER_SIZE];

    for (size_t size; (size = take_rest(follower, frozen, notes, bytes, sizeof bytes)) != 0;) {
        if (!append(out, bytes, size))
            return false;
    }
    return true;
}

/* A follower as the feed of a capture. */
struct follow_feed {
    struct follower *follower;
    enum kymo_ending ending;
    uint64_t next_check_ns;
    const struct sampler_hooks *hooks;
    /* NULL if stalls are not sampled, and once sampling has ended. */
    void *sampler;
    uint64_t next_sample_ns;
    struct note_list notes;
    struct kymo_region_view frozen;
};

static void stop_sampling(struct follow_feed *state)
{
    if (state->sampler != NULL)
        state->hooks->close(state->sampler, &state->notes);
    state->sampler = NULL;
}

static ssize_t feed_rest(void *context, uint8_t *bytes, size_t size)
{
    struct follow_feed *state = context;

    if (state->frozen.header == NULL)
        watch_freeze(state->follower->watch, true, &state->frozen);
    stop_sampling(state);
    return (ssize_t)take_rest(state->follower, &state->frozen, &state->notes, bytes, size);
}

static ssize_t feed_next(void *context, uint8_t *bytes, size_t size)
{
    struct follow_feed *state = context;
    uint64_t now_ns = monotonic_ns();

    if (now_ns >= state->next_check_ns) {
        state->next_check_ns = now_ns + LIFE_CHECK_NS;
        state->ending = watch_ending(state->follower->watch);
    }
    if (!is_live_ending(state->ending))
        return 0;
    if (state->sampler != NULL && now_ns >= state->next_sample_ns)
        state->next_sample_ns = now_ns + state->hooks->look(state->sampler);

    size_t taken = take_events(state->follower, state->ending, bytes, size);

    errno = EAGAIN;
    return taken > 0 ? (ssize_t)taken : -1;
}

struct blob follow_process(const struct watch *watch, const struct source_choice *choice,
                           struct diagnostics *diagnostics)
{
    struct follow_feed state = {.follower = follower_open(watch), .hooks = choice->sampler};

    note_launch(watch, &state.notes);
    if (state.hooks != NULL)
        state.sampler = state.hooks->open(watch, choice);

    struct blob stream =
        capture_feed(&(struct feed){feed_next, feed_rest, &state}, choice, diagnostics);

    stop_sampling(&state);
    note_list_free(&state.notes);
    free(state.frozen.header);
    follower_close(state.follower);
    return stream;
}
