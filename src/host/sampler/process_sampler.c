/* Stalls for a command that reads one live process. Under kymo run, that command knows most. */
#include "format/monotonic.h"
#include "host/decode/metadata.h"
#include "host/sampler/ended_runs.h"
#include "host/sampler/watcher.h"
#include "host/util/time_range.h"

#include <stdlib.h>
#include <time.h>

/* A hung process is sampled for the first time, and up to the second while a hang has no stack. */
#define HANG_SAMPLING_NS 100000000u
#define HANG_SAMPLING_MAX_NS 500000000u

/* A process with no region is watched for this long. */
#define OBSERVING_NS 700000000u

/* kymo run may have to load debug information before it can publish a stall. */
#define PUBLISHING_TIMEOUT_NS UINT64_C(4000000000)
#define PUBLISHING_CHECK_NS 10000000u

struct process_sampler {
    const struct watch *watch;
    uint64_t threshold_ns;
    /* The threshold of kymo run, or UINT64_MAX. */
    uint64_t published_threshold_ns;
    struct sampler *sampler;
    struct watcher *watcher;
};

static void pause_for(uint64_t ns)
{
    nanosleep(&(struct timespec){0, (long)ns}, NULL);
}

static void *open_sampler(const struct watch *watch, const struct source_choice *choice)
{
    struct process_sampler *own = allocate(1, sizeof *own);
    struct run_entry entry = {.stall_ns = UINT64_MAX};

    if (watch->has_entry)
        read_run_entry(watch->entry, &entry, NULL);
    *own = (struct process_sampler){watch, choice->stall_ns, entry.stall_ns,
                                    .sampler = sampler_open(choice->stall_ns, choice->no_stop)};
    /* A threshold of zero must not mean that there is no limit. */
    own->watcher = watcher_open(
        own->sampler, watch,
        (struct watcher_options){.longest_ns = entry.stall_ns + (entry.stall_ns == 0)});
    return own;
}

static uint64_t look(void *context)
{
    const struct process_sampler *own = context;

    return own->threshold_ns < own->published_threshold_ns ? watcher_look(own->watcher)
                                                           : HANG_SAMPLING_MAX_NS;
}

/* A run within this of the threshold could become a stall before the region is copied. */
static uint64_t margin_of(uint64_t threshold_ns)
{
    return earlier_of(threshold_ns / 2, HANG_SAMPLING_NS);
}

/* Waits until kymo run has published the stalls that the region shows now. */
static void read_published_notes(const struct process_sampler *own, struct metadata *published)
{
    const struct watch *watch = own->watch;
    uint64_t margin_ns = margin_of(own->published_threshold_ns);

    if (is_live_ending(watch_ending(watch)) &&
        latest_open_stall_ns(watch, own->published_threshold_ns - margin_ns) != 0 &&
        latest_open_stall_ns(watch, own->published_threshold_ns) == 0)
        pause_for(margin_ns);

    uint64_t open_ns = is_live_ending(watch_ending(watch))
                           ? latest_open_stall_ns(watch, own->published_threshold_ns)
                           : UINT64_MAX;
    uint64_t ended_ns = latest_ended_stall_ns(watch, own->published_threshold_ns);
    uint64_t deadline_ns = monotonic_ns() + PUBLISHING_TIMEOUT_NS;
    struct note_list notes = {0};
    struct run_entry entry;

    while (read_run_entry(watch->entry, &entry, NULL) && monotonic_ns() < deadline_ns &&
           (entry.as_of_ns < open_ns || entry.as_of_ns < ended_ns))
        pause_for(PUBLISHING_CHECK_NS);
    read_run_entry(watch->entry, &entry, &notes);
    for (size_t i = 0; i < notes.notes.count; i++)
        take_note(published, notes.notes.items[i].bytes, notes.notes.items[i].size);
    note_list_free(&notes);
}

static void close_sampler(void *context, struct note_list *notes)
{
    struct process_sampler *own = context;
    struct metadata *published = allocate(1, sizeof *published);

    if (own->watch->has_entry)
        read_published_notes(own, published);
    if (published->process.host != NULL)
        ADD_NOTE(notes, host, .name = text_field(published->process.host));
    for (size_t i = 0; i < published->process.clocks.count; i++)
        ADD_STRUCT(notes, clock, &published->process.clocks.items[i]);
    if (published->process.outside.precision_ns != 0) {
        const struct observation *outside = &published->process.outside;

        ADD_NOTE(notes, observer, .has_breakpoints = outside->has_breakpoints,
                 .precision_ns = outside->precision_ns, .undecided_ns = outside->undecided_ns,
                 .reason = text_field(outside->reason));
    }
    watcher_finish(own->watcher, &published->sampled, notes);
    watcher_close(own->watcher);
    sampler_close(own->sampler);
    metadata_free(published);
    free(published);
    free(own);
}

static void sample_hang(struct process_sampler *own)
{
    uint64_t start_ns = monotonic_ns();

    while (own->watch->is_mirror && monotonic_ns() - start_ns < OBSERVING_NS &&
           is_live_ending(watch_ending(own->watch)))
        pause_for(look(own));
    while (monotonic_ns() - start_ns <
           (watcher_lacks_stack(own->watcher) ? HANG_SAMPLING_MAX_NS : HANG_SAMPLING_NS))
        pause_for(look(own));
}

/* Adds what can be learned in a moment, before the region is copied. */
static void sample_briefly(const struct watch *watch, const struct source_choice *choice,
                           struct note_list *notes)
{
    if (!watch->has_entry && !is_live_ending(watch_ending(watch)))
        return;
    if (!watch->has_entry && !watch->is_mirror &&
        latest_open_stall_ns(watch, choice->stall_ns - margin_of(choice->stall_ns)) == 0) {
        struct kymo_clock_note now = watch_time_of_day(watch);

        ADD_STRUCT(notes, clock, &now);
        return;
    }

    struct process_sampler *own = open_sampler(watch, choice);

    if (!watch->has_entry)
        sample_hang(own);
    close_sampler(own, notes);
}

const struct sampler_hooks process_sampler_hooks = {sample_briefly, open_sampler, look,
                                                    close_sampler};
