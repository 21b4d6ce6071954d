#include "host/run/instance.h"

#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/sampler/ended_runs.h"
#include "host/util/files.h"
#include "host/util/time_range.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define SOON_NS 1000000u
#define PUBLISHING_NS 50000000u

struct instance *instance_open(const struct instance_settings *settings,
                               const struct registration *registration)
{
    struct instance *instance = allocate(1, sizeof *instance);

    *instance =
        (struct instance){.settings = settings,
                          .registration = *registration,
                          .is_gone = registration->pidfd < 0 &&
                                     (registration->pid == 0 || is_process_gone(registration->pid)),
                          .stream.descriptor = -1,
                          .entry_file = -1,
                          .summary.descriptor = -1,
                          .ending = KYMO_ENDING_WATCHED,
                          .status = STATUS_UNKNOWN};
    return instance;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

void instance_close(struct instance *instance)
{
    /* A slot whose process lives on, or could not be looked for, may still be written to. */
    if (is_from_agent(instance))
        release_slot(instance->pool, instance->slot,
                     (instance->registration.pid != 0 || instance->settings->pid_namespace != 0) &&
                         !is_live_ending(instance->ending),
                     instance_has_loop(instance));
    watcher_close(instance->watcher);
    follower_close(instance->follower);
    blob_close(&instance->stream);
    blob_close(&instance->summary);
    watch_close(&instance->watch);
    close_if_open(instance->registration.memory_fd);
    close_if_open(instance->registration.pidfd);
    close_if_open(instance->entry_file);
    stall_events_free(&instance->excerpts);
    note_list_free(&instance->notes);
    free(instance->crash);
    free(instance->frozen.header);
    free(instance);
}

static void begin_following(struct instance *instance)
{
    struct diagnostics ignored = {0};

    instance->stream.descriptor = open_spill_file(&ignored);
    instance->stream_error = instance->stream.descriptor < 0 ? errno : 0;
    instance->follower = instance->stream_error == 0 ? follower_open(&instance->watch) : NULL;
    diagnostics_free(&ignored);
}

void stop_following(struct instance *instance, int error)
{
    follower_close(instance->follower);
    blob_close(&instance->stream);
    instance->follower = NULL;
    instance->stream_error = error;
}

/* Copies new events to the stream of --all-events. Returns whether more are waiting. */
static bool follow(struct instance *instance)
{
    ssize_t size = follower_step(instance->follower, &instance->stream);

    if (size < 0)
        stop_following(instance, errno);
    return size > (ssize_t)BLOB_BUFFER_SIZE / 2;
}

/* The agent makes no system call in a forked child, so kymo reads its identity from /proc. */
static void identify(struct instance *instance)
{
    struct kymo_process_identity process = instance->watch.view.header->process;
    pid_t pid = instance->settings->pid_namespace != 0 ? instance->registration.pid : 0;

    if (is_from_agent(instance) && pid != 0 && !instance->is_gone) {
        process.start_time = process_status(pid).start_time;
        process.pid_namespace = pid_namespace_of(pid);
    }
    if (instance->slot != 0 && process.start_time != 0) {
        char *offsets = read_proc(pid, "timens_offsets");

        if (offsets[0] != '\0')
            process.clock_offset_ns = kymo_parse_clock_offsets(offsets).monotonic;
        free(offsets);
    }
    watch_identify(&instance->watch, &process, pid);
}

static void take_stall(void *context, const struct stall *stall, const struct stall_owner *owner)
{
    struct instance *instance = context;

    keep_stall_events(&instance->excerpts, &instance->watch.view, stall->run.start_ns,
                      stall->run.duration_ns);
    instance->stalls += !stall->run.is_open;
    if (stall->run.duration_ns > instance->longest_stall_ns)
        instance->longest_stall_ns = stall->run.duration_ns;
    if (!instance_is_redundant(instance))
        instance->settings->listener(instance->settings->context, stall, owner);
}

/* A program's own region is handed over just before its header is written. */
static bool begin_watching(struct instance *instance, bool is_last_try)
{
    const struct instance_settings *settings = instance->settings;
    const struct pool *pool = instance->pool;
    struct diagnostics ignored = {0};
    struct slot_place slot = {0};

    if (instance->watcher != NULL)
        return true;
    if (pool != NULL)
        slot =
            (struct slot_place){kymo_slot_offset(pool->slot_size, instance->slot), pool->slot_size,
                                pool->header->program_mark, instance->slot != 0};
    if (watch_open_at(&instance->watch,
                      pool != NULL ? pool->descriptor : instance->registration.memory_fd, &slot,
                      NULL, &ignored)) {
        identify(instance);
        instance->watcher =
            watcher_open(settings->sampler, &instance->watch,
                         (struct watcher_options){take_stall, instance,
                                                  .samples_between_runs = is_from_agent(instance)});
        if (settings->keeps_all_events)
            begin_following(instance);
    } else {
        watch_close(&instance->watch);
        if (is_last_try && ignored.is_out_of_space)
            warn_damage(settings->diagnostics, "process %d is left out: %s",
                        (int)instance->registration.pid, ignored.error);
    }
    diagnostics_free(&ignored);
    return instance->watcher != NULL;
}

struct instance *instance_open_slot(const struct instance_settings *settings,
                                    const struct registration *registration, struct pool *pool,
                                    uint32_t slot)
{
    struct instance *instance = instance_open(settings, registration);

    instance->pool = pool;
    instance->slot = slot;
    begin_watching(instance, false);
    if (slot == 0)
        pool->start_time = instance->watch.process.start_time;
    return instance;
}

struct instance *instance_open_mirror(const struct instance_settings *settings,
                                      const struct watch *watch, bool is_new)
{
    pid_t pid = watch->local_pid;
    struct instance *instance = instance_open(
        settings, &(struct registration){KYMO_OWN_REGION, pid, (uint32_t)process_status(pid).parent,
                                         -1, open_pidfd(pid)});

    instance->watch = *watch;
    instance->watcher =
        watcher_open(settings->sampler, &instance->watch,
                     (struct watcher_options){take_stall, instance, .is_new = is_new});
    return instance;
}

/* Returns the executor's thread if the executor is an event loop, or else 0. */
static uint32_t thread_of_loop(const struct kymo_region_view *view, uint32_t index)
{
    const struct kymo_executor_entry *entry = &view->executors[index];
    struct kymo_executor_reading reading;

    /* An executor that changes too fast to be read is busy, so it counts as a loop. */
    return kymo_load(&entry->set) != KYMO_SET_OF_SELF &&
                   (!kymo_read_executor(entry, 0, &reading) || reading.state.runs != 0 ||
                    reading.state.task == KYMO_LIKELY_LOOP ||
                    reading.state.phase == KYMO_PHASE_RUNNING)
               ? kymo_load(&entry->owner) - 1
               : 0;
}

/* A `thread` of 0 matches any thread. */
static bool has_loop_on(const struct instance *instance, uint32_t thread)
{
    for (uint32_t i = 0; instance->watcher != NULL && i < count_executors(&instance->watch.view);
         i++) {
        uint32_t found = thread_of_loop(&instance->watch.view, i);

        if (found != 0 && (thread == 0 || found == thread))
            return true;
    }
    return false;
}

bool instance_has_loop(const struct instance *instance)
{
    return has_loop_on(instance, 0);
}

bool instance_is_redundant(const struct instance *instance)
{
    for (uint32_t i = 0; instance->own != NULL && i < count_executors(&instance->watch.view); i++) {
        uint32_t thread = thread_of_loop(&instance->watch.view, i);

        if (thread != 0 && !has_loop_on(instance->own, thread))
            return false;
    }
    return instance->own != NULL;
}

/*
 * Returns the thread of a run that may become a stall, or 0. Its events are kept now, since other
 * threads may overwrite them before it ends.
 */
static uint32_t find_long_runs(struct instance *instance, struct kymo_anchor now)
{
    const struct kymo_region_view *view = &instance->watch.view;
    uint32_t thread = 0;

    for (uint32_t i = 0; i < count_executors(view); i++) {
        struct kymo_executor_reading run;

        if (kymo_load(&view->executors[i].set) == KYMO_SET_OF_BLOCKING ||
            !kymo_read_executor(&view->executors[i], now.counter, &run) ||
            run.state.phase != KYMO_PHASE_RUNNING ||
            watched_ns(&instance->watch, run.open_ticks) <= instance->settings->stall_ns / 2)
            continue;
        thread = kymo_load(&view->executors[i].owner) - 1;
        keep_stall_events(&instance->excerpts, view,
                          kymo_uptime_to_ns(now.uptime) -
                              watched_ns(&instance->watch, run.open_ticks + run.open_taken),
                          watched_ns(&instance->watch, run.open_ticks));
    }
    return thread;
}

/* A large process takes long to exit. Checking its thread keeps that time out of its last run. */
static void check_life(struct instance *instance, uint32_t thread)
{
    struct kymo_anchor now = watch_clock(&instance->watch, KYMO_ENDING_WATCHED);
    bool knows_threads = (uint64_t)instance->watch.local_pid == instance->watch.process.pid;

    instance->ending = watch_ending(&instance->watch);
    if (is_live_ending(instance->ending) &&
        (thread == 0 || !knows_threads || process_status((pid_t)thread).is_alive))
        instance->last_seen = now;
}

void instance_check_life(struct instance *instance)
{
    if (instance->watcher != NULL && is_live_ending(instance->ending))
        check_life(instance,
                   find_long_runs(instance, watch_clock(&instance->watch, KYMO_ENDING_WATCHED)));
    if (instance->registration.pidfd < 0 && instance->registration.pid != 0)
        instance->is_gone = is_process_gone(instance->registration.pid);
}

void instance_publish(struct instance *instance, const struct note_list *stalls, uint64_t as_of_ns)
{
    const struct watch *watch = &instance->watch;
    struct run_entry *entry = &instance->entry;
    struct stat status = {0};

    if (instance->published_ns == 0) {
        fstat(watch->descriptor, &status);
        *entry = (struct run_entry){watch->descriptor,
                                    status.st_ino,
                                    watch->slot,
                                    watch->started_uptime,
                                    watch->process,
                                    watch->local_pid,
                                    instance->settings->pid_namespace,
                                    instance->registration.parent,
                                    process_flags(instance),
                                    .stall_ns = instance->settings->stall_ns};
        instance->entry_file = open_run_entry(entry, instance->settings->folder);
    }
    entry->has_own = instance->own != NULL;
    entry->ending = instance->ending;
    entry->as_of_ns = as_of_ns;
    write_run_entry(instance->entry_file, entry, stalls);
    instance->published_ns = monotonic_ns();
    instance->published_version = watcher_version(instance->watcher);
}

static void publish_changes(struct instance *instance)
{
    struct note_list stalls = {0};

    if (instance->published_ns != 0 && instance->entry.has_own == (instance->own != NULL) &&
        (watcher_version(instance->watcher) == instance->published_version ||
         monotonic_ns() - instance->published_ns < PUBLISHING_NS))
        return;
    watcher_note(instance->watcher, &stalls);
    instance_publish(instance, &stalls, watcher_named_until_ns(instance->watcher));
    note_list_free(&stalls);
}

/* Returns the nanoseconds until the next poll. */
static uint64_t poll_region(struct instance *instance)
{
    struct kymo_anchor now = watch_clock(&instance->watch, KYMO_ENDING_WATCHED);
    uint32_t thread = find_long_runs(instance, now);

    if (thread != 0)
        check_life(instance, thread);
    if (!is_live_ending(instance->ending))
        return UINT64_MAX;

    uint64_t pause_ns = watcher_look(instance->watcher);
    /* During a long run, poll often enough to tell when the process dies. */
    uint64_t most_ns = thread != 0 ? SOON_NS + instance->settings->stall_ns / 5 : UINT64_MAX;

    publish_changes(instance);
    if (instance->follower != NULL)
        return follow(instance) ? 0 : SOON_NS;
    return pause_ns < most_ns ? pause_ns : most_ns;
}

/* Polls are aligned to common ticks, so that one wake-up serves all instances. */
void instance_poll(struct instance *instance)
{
    uint64_t idle_ns = idle_look_ns(instance->settings->sampler);
    uint64_t pause_ns = !begin_watching(instance, false)   ? SOON_NS
                        : is_live_ending(instance->ending) ? poll_region(instance)
                                                           : UINT64_MAX;
    uint64_t now_ns = monotonic_ns();
    uint64_t tick_ns = later_of(idle_ns / BUSY_LOOKS, 1) * (pause_ns < idle_ns ? 1 : BUSY_LOOKS);
    uint64_t until_tick_ns = tick_ns - now_ns % tick_ns;

    instance->next_poll_ns = now_ns + (pause_ns < until_tick_ns ? pause_ns : until_tick_ns);
}

bool instance_stop_watching(struct instance *instance)
{
    if (!begin_watching(instance, true))
        return false;
    watcher_stop(instance->watcher, true);
    return true;
}
