/* Stalls for a command that reads one live process. Under kymo run, that command knows most. */
#include "format/monotonic.h"
#include "host/sampler/ended_runs.h"
#include "host/sampler/watcher.h"

#include <stdlib.h>
#include <time.h>

/* A hung process is sampled for so long, and for the longer time while a hang has no stack. */
#define GLANCE_NS 100000000u
#define GLANCE_MAX_NS 500000000u

/* kymo run may have to load debug information before it can tell of a stall. */
#define NEWS_PATIENCE_NS UINT64_C(2000000000)
#define NEWS_CHECK_NS 10000000u

struct lone_watcher {
    const struct watch *watch;
    uint64_t stall_ns;
    /* The threshold of kymo run, or UINT64_MAX. */
    uint64_t published_stall_ns;
    struct sampler *sampler;
    struct watcher *watcher;
};

static void pause_for(uint64_t ns)
{
    nanosleep(&(struct timespec){0, (long)ns}, NULL);
}

static void *open_lone(const struct watch *watch, const struct source_choice *choice)
{
    struct lone_watcher *lone = allocate(1, sizeof *lone);
    struct run_entry entry = {.stall_ns = UINT64_MAX};

    if (watch->has_entry)
        read_run_entry(watch->entry, &entry, NULL);
    *lone = (struct lone_watcher){watch, choice->stall_ns, entry.stall_ns,
                                  .sampler = sampler_open(choice->stall_ns)};
    lone->watcher = watcher_open(lone->sampler, watch, false);
    watcher_leave_stalls(lone->watcher, entry.stall_ns);
    return lone;
}

static uint64_t look(void *context)
{
    const struct lone_watcher *lone = context;

    return lone->stall_ns < lone->published_stall_ns ? watcher_look(lone->watcher, NULL, NULL)
                                                     : GLANCE_MAX_NS;
}

/* Waits until kymo run has told of the stalls that the region shows now. */
static void take_published_stalls(const struct lone_watcher *lone, struct noted_stalls *noted)
{
    const struct watch *watch = lone->watch;
    uint64_t open_ns = is_live_ending(watch_ending(watch))
                           ? latest_open_stall_ns(watch, lone->published_stall_ns)
                           : UINT64_MAX;
    uint64_t ended_ns = latest_ended_stall_ns(watch, lone->published_stall_ns);
    uint64_t deadline_ns = monotonic_ns() + NEWS_PATIENCE_NS;
    struct note_list notes = {0};
    struct run_entry entry;

    while (read_run_entry(watch->entry, &entry, NULL) && monotonic_ns() < deadline_ns &&
           (entry.as_of_ns < open_ns || entry.as_of_ns < ended_ns))
        pause_for(NEWS_CHECK_NS);
    read_run_entry(watch->entry, &entry, &notes);
    for (size_t i = 0; i < notes.notes.count; i++) {
        const struct made_note *note = &notes.notes.items[i];
        struct kymo_note_parser parser = {note->bytes, note->bytes + note->size, false};

        parse_stalls(noted, kymo_note_number(&parser), &parser);
    }
    note_list_free(&notes);
}

static void close_lone(void *context, struct note_list *notes)
{
    struct lone_watcher *lone = context;
    struct noted_stalls published = {0};

    if (lone->watch->has_entry)
        take_published_stalls(lone, &published);
    watcher_finish(lone->watcher, &published, notes);
    watcher_close(lone->watcher);
    sampler_close(lone->sampler);
    noted_stalls_free(&published);
    free(lone);
}

static void count_stackless(void *count, const struct seen_stall *stall)
{
    *(size_t *)count += stall->why->stack.frames.count == 0;
}

static void sample_hang(struct lone_watcher *lone)
{
    uint64_t start_ns = monotonic_ns();

    for (size_t stackless = 1; stackless != 0 && monotonic_ns() - start_ns < GLANCE_MAX_NS;) {
        for (uint64_t until_ns = monotonic_ns() + GLANCE_NS; monotonic_ns() < until_ns;)
            pause_for(look(lone));
        stackless = 0;
        watcher_tell_open(lone->watcher, count_stackless, &stackless);
    }
}

static void glance(const struct watch *watch, const struct source_choice *choice,
                   struct note_list *notes)
{
    if (!watch->has_entry && (!is_live_ending(watch_ending(watch)) ||
                              latest_open_stall_ns(watch, choice->stall_ns) == 0))
        return;

    struct lone_watcher *lone = open_lone(watch, choice);

    if (!watch->has_entry)
        sample_hang(lone);
    close_lone(lone, notes);
}

const struct onlooker stall_onlooker = {glance, open_lone, look, close_lone};
