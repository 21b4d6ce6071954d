#include "host/export/perfetto/tracks.h"
#include <inttypes.h>
#include <stdlib.h>

#define INTERVALS 2000u
#define INTERVAL_MIN_NS 10000u

uint64_t load_interval(uint64_t duration_ns)
{
    uint64_t interval_ns = INTERVAL_MIN_NS;

    while (interval_ns < duration_ns / INTERVALS)
        interval_ns *= 10;
    return interval_ns;
}

struct load load_begin(struct packets *packets, uint64_t track, struct time_range range,
                       uint64_t interval_ns)
{
    return (struct load){packets, track, range, interval_ns, range.first_ns, 0, -1};
}

static void show(struct load *load, uint64_t ns, double share)
{
    long value = (long)(share * 10000 + 0.5);

    if (value != load->shown)
        write_percent(load->packets, load->track, ns, (double)value / 100);
    load->shown = value;
}

/* Advances to `ns`, busy at `share` since `from_ns`. Whole intervals between share one sample. */
static void advance(struct load *load, uint64_t from_ns, uint64_t ns, double share)
{
    uint64_t passed = (ns - load->start_ns) / load->interval_ns;

    if (passed != 0) {
        uint64_t next_ns = load->start_ns + load->interval_ns;

        show(load, load->start_ns,
             (load->busy_ns + share * (double)earlier_by(next_ns, from_ns)) /
                 (double)load->interval_ns);
        if (passed > 1)
            show(load, next_ns, share);
        from_ns = load->start_ns += passed * load->interval_ns;
        load->busy_ns = 0;
    }
    load->busy_ns += share * (double)(ns - from_ns);
}

void load_add(struct load *load, const struct slice *run)
{
    uint64_t start_ns = later_of(clamp_to(load->range, run->start_ns), load->start_ns);
    uint64_t end_ns = clamp_to(load->range, run->end_ns);

    if (end_ns <= start_ns)
        return;
    advance(load, start_ns, start_ns, 0);
    advance(load, start_ns, end_ns,
            (double)earlier_of(run->run.own_ns, end_ns - start_ns) / (double)(end_ns - start_ns));
}

void load_finish(struct load *load)
{
    uint64_t end_ns = load->range.last_ns;

    advance(load, end_ns, end_ns, 0);
    if (end_ns > load->start_ns)
        show(load, load->start_ns, load->busy_ns / (double)(end_ns - load->start_ns));
    show(load, end_ns, 0);
}

static struct track *declared(const struct tracks *tracks, struct track *track, const char *start,
                              const char *rest)
{
    if (track->uuid == 0) {
        char *whole = format_text("%s%s", start, rest);

        track->uuid = add_track(tracks->packets, tracks->parent, whole);
        free(whole);
    }
    return track;
}

static const char *executor_name(const struct tracks *tracks, uint32_t executor)
{
    return tracks->profile->executors.items[executor].name;
}

/* Perfetto hides tracks that have no process, so RTEMS and firmware get one, as pid 1. */
static uint64_t declare_process(struct packets *packets, const struct profile *profile)
{
    const struct process *process = &profile->process;

    if (process->pid == 0)
        return add_process_track(packets, 1, profile->target.is_kymo ? "firmware" : "RTEMS");
    return add_process_track(packets, (uint32_t)process->pid & INT32_MAX,
                             process->name != NULL ? process->name : "");
}

void tracks_open(struct tracks *tracks, const struct session *process, struct load load)
{
    const struct profile *profile = process->profile;

    *tracks = (struct tracks){.packets = load.packets, .process = process, .profile = profile};
    tracks->parent = declare_process(tracks->packets, process->profile);
    tracks->executors = allocate(profile->executors.count, sizeof *tracks->executors);
    for (uint32_t i = 0; i < profile->executors.count; i++) {
        if (profile->executors.items[i].is_hidden)
            continue;

        char *name = format_text("%s load", executor_name(tracks, i));

        declared(tracks, &tracks->executors[i].runs, executor_name(tracks, i), "");
        load.track = add_percent_track(tracks->packets, tracks->parent, name);
        tracks->executors[i].load = load;
        free(name);
    }
}

void tracks_free(struct tracks *tracks)
{
    free(tracks->executors);
    free(tracks->lanes.items);
    free(tracks->states.items);
    free(tracks->threads.items);
    id_map_free(&tracks->thread_by_id);
}

struct executor_tracks *tracks_of_executor(const struct tracks *tracks, uint32_t executor)
{
    return executor < tracks->profile->executors.count && tracks->executors[executor].runs.uuid != 0
               ? &tracks->executors[executor]
               : NULL;
}

static struct track *declared_for_thread(const struct tracks *tracks, struct track *track,
                                         uint32_t thread, const char *start)
{
    if (track->uuid != 0)
        return track;

    const char *name = thread_name(tracks->process, thread);
    char *label = tracks->profile->target.is_firmware
                      ? format_text("core %" PRIu32, thread - 1)
                      : format_text("thread %" PRIu32 "%s%s", thread, name != NULL ? " " : "",
                                    name != NULL ? name : "");

    declared(tracks, track, start, label);
    free(label);
    return track;
}

static struct track *thread_track(struct tracks *tracks, uint32_t thread)
{
    if (thread == 0)
        return declared(tracks, &tracks->unowned, "events of an unknown thread", "");

    uint32_t index = id_map_get(&tracks->thread_by_id, thread);

    if (index == NO_INDEX) {
        index = (uint32_t)tracks->threads.count;
        LIST_EXTEND(tracks->threads, (size_t)index + 1);
        id_map_put(&tracks->thread_by_id, thread, index);
    }
    return declared_for_thread(tracks, &tracks->threads.items[index], thread, "");
}

struct track *run_track(struct tracks *tracks, struct attribution owner)
{
    struct executor_tracks *executor = tracks_of_executor(tracks, owner.executor);

    return executor != NULL ? &executor->runs : thread_track(tracks, owner.thread);
}

struct track *system_event_track(struct tracks *tracks, struct attribution owner)
{
    struct executor_tracks *executor = tracks_of_executor(tracks, owner.executor);

    return executor != NULL ? declared(tracks, &executor->system_events,
                                       executor_name(tracks, owner.executor), " system events")
                            : thread_track(tracks, owner.thread);
}

struct track *call_track(struct tracks *tracks, const struct slice *call)
{
    struct attribution owner = call->owner;

    if (call->call.lane >= tracks->lanes.count)
        LIST_EXTEND(tracks->lanes, (size_t)call->call.lane + 1);

    struct track *track = &tracks->lanes.items[call->call.lane];

    if (owner.task != NO_INDEX)
        return declared(tracks, track, "functions of ",
                        tracks->profile->tasks.items[owner.task].name);
    if (owner.thread != 0 || owner.executor == NO_INDEX)
        return declared_for_thread(tracks, track, owner.thread, "functions of ");
    return declared(tracks, track, "functions outside tasks on ",
                    executor_name(tracks, owner.executor));
}

struct track *state_track(struct tracks *tracks, const struct slice *state)
{
    LIST_EXTEND(tracks->states, (size_t)state->state.lane + 1);
    return declared(tracks, &tracks->states.items[state->state.lane], "task ",
                    tracks->profile->tasks.items[state->owner.task].name);
}

struct track *gap_track(struct tracks *tracks, struct attribution owner)
{
    return owner.executor != NO_INDEX ? run_track(tracks, owner)
                                      : declared(tracks, &tracks->lost, "lost events", "");
}

struct track *stall_track(struct tracks *tracks, uint32_t executor)
{
    return declared(tracks, &tracks->executors[executor].stalls, executor_name(tracks, executor),
                    " stalls");
}
