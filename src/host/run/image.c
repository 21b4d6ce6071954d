#include "host/run/image.h"

#include "format/monotonic.h"
#include "host/base/files.h"
#include "host/source/processes.h"
#include "host/watcher/region_news.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define SOON_NS 1000000u
#define PUBLISHING_NS 50000000u

struct image *image_open(const struct image_settings *settings, const struct arrival *arrival)
{
    struct image *image = allocate(1, sizeof *image);

    *image = (struct image){.settings = settings,
                            .arrival = *arrival,
                            .is_gone = arrival->process < 0 &&
                                       (arrival->pid == 0 || is_process_gone(arrival->pid)),
                            .stream.descriptor = -1,
                            .entry_file = -1,
                            .summary.descriptor = -1,
                            .ending = KYMO_ENDING_WATCHED};
    return image;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

void image_close(struct image *image)
{
    /* A slot whose process lives on, or could not be looked for, may still be written to. */
    if (is_agents(image))
        release_slot(image->pool, image->slot,
                     (image->arrival.pid != 0 || image->settings->pid_namespace != 0) &&
                         !is_live_ending(image->ending),
                     image_has_loop(image));
    watcher_close(image->watcher);
    follower_close(image->follower);
    blob_close(&image->stream);
    blob_close(&image->summary);
    watch_close(&image->watch);
    close_if_open(image->arrival.memory);
    close_if_open(image->arrival.process);
    close_if_open(image->entry_file);
    excerpts_free(&image->excerpts);
    note_list_free(&image->notes);
    free(image->frozen.header);
    free(image);
}

static void begin_following(struct image *image)
{
    struct diagnostics unheard = {0};

    image->stream.descriptor = open_spill_file(&unheard);
    image->stream_error = image->stream.descriptor < 0 ? errno : 0;
    image->follower = image->stream_error == 0 ? follower_open(&image->watch) : NULL;
    diagnostics_free(&unheard);
}

void stop_following(struct image *image, int error)
{
    follower_close(image->follower);
    blob_close(&image->stream);
    image->follower = NULL;
    image->stream_error = error;
}

/* Returns whether more is waiting. */
static bool follow(struct image *image)
{
    ssize_t size = follower_step(image->follower, &image->stream);

    if (size < 0)
        stop_following(image, errno);
    return size > (ssize_t)BLOB_BUFFER_SIZE / 2;
}

/* The agent makes no system call in a child, so it cannot learn these of its own process. */
static void identify(struct image *image)
{
    struct kymo_process_identity process = image->watch.view.header->process;
    pid_t pid = image->settings->pid_namespace != 0 ? image->arrival.pid : 0;

    if (is_agents(image) && pid != 0 && !image->is_gone) {
        process.start_time = process_status(pid).start_time;
        process.pid_namespace = pid_namespace_of(pid);
    }
    if (image->slot != 0 && process.start_time != 0) {
        char *offsets = read_proc(pid, "timens_offsets");

        if (offsets[0] != '\0')
            process.clock_offset_ns = kymo_parse_clock_offsets(offsets).monotonic;
        free(offsets);
    }
    watch_identify(&image->watch, &process, pid);
}

/* A program's own region is handed over just before its header is written. */
static bool begin_watching(struct image *image, bool is_last_try)
{
    const struct image_settings *settings = image->settings;
    const struct pool *pool = image->pool;
    struct diagnostics unheard = {0};
    struct slot_place slot = {0};

    if (image->watcher != NULL)
        return true;
    if (pool != NULL)
        slot = (struct slot_place){kymo_slot_offset(pool->slot_size, image->slot), pool->slot_size,
                                   pool->header->program_mark, image->slot != 0};
    if (watch_open_at(&image->watch, pool != NULL ? pool->descriptor : image->arrival.memory, &slot,
                      NULL, &unheard)) {
        identify(image);
        image->watcher = watcher_open(settings->sampler, &image->watch, is_agents(image));
        if (settings->keeps_all_events)
            begin_following(image);
    } else {
        watch_close(&image->watch);
        if (is_last_try && unheard.lacks_room)
            warn_damage(settings->diagnostics, "process %d is left out: %s",
                        (int)image->arrival.pid, unheard.error);
    }
    diagnostics_free(&unheard);
    return image->watcher != NULL;
}

struct image *image_open_slot(const struct image_settings *settings, const struct arrival *arrival,
                              struct pool *pool, uint32_t slot)
{
    struct image *image = image_open(settings, arrival);

    image->pool = pool;
    image->slot = slot;
    begin_watching(image, false);
    if (slot == 0)
        pool->start_time = image->watch.process.start_time;
    return image;
}

/* The thread of an executor that is a loop, or 0. */
static uint32_t thread_of_loop(const struct kymo_region_view *view, uint32_t index)
{
    const struct kymo_executor_entry *entry = &view->executors[index];
    struct kymo_executor_reading reading;

    /* One that cannot be read is busy. */
    return kymo_load(&entry->set) != KYMO_SET_OF_SELF &&
                   (!kymo_read_executor(entry, 0, &reading) || reading.state.runs != 0 ||
                    reading.state.task == KYMO_LIKELY_LOOP ||
                    reading.state.phase == KYMO_PHASE_RUNNING)
               ? kymo_load(&entry->owner) - 1
               : 0;
}

/* On that thread, or with 0 on any. */
static bool has_loop_on(const struct image *image, uint32_t thread)
{
    for (uint32_t i = 0; image->watcher != NULL && i < count_executors(&image->watch.view); i++) {
        uint32_t found = thread_of_loop(&image->watch.view, i);

        if (found != 0 && (thread == 0 || found == thread))
            return true;
    }
    return false;
}

bool image_has_loop(const struct image *image)
{
    return has_loop_on(image, 0);
}

bool image_is_redundant(const struct image *image)
{
    for (uint32_t i = 0; image->own != NULL && i < count_executors(&image->watch.view); i++) {
        uint32_t thread = thread_of_loop(&image->watch.view, i);

        if (thread != 0 && !has_loop_on(image->own, thread))
            return false;
    }
    return image->own != NULL;
}

static void hear_stall(void *context, const struct seen_stall *stall)
{
    struct image *image = context;

    keep_excerpt(&image->excerpts, &image->watch.view, stall->start_ns, stall->duration_ns);
    image->stalls += !stall->is_open;
    if (stall->duration_ns > image->longest_stall_ns)
        image->longest_stall_ns = stall->duration_ns;
    if (!image_is_redundant(image))
        image->settings->listener(image->settings->context, stall);
}

/*
 * Returns the thread of a run that may become a stall, or 0. Its events are kept now, since other
 * threads may overwrite them before it ends.
 */
static uint32_t find_long_runs(struct image *image, struct kymo_anchor now)
{
    const struct kymo_region_view *view = &image->watch.view;
    uint32_t thread = 0;

    for (uint32_t i = 0; i < count_executors(view); i++) {
        struct kymo_executor_reading run;

        if (!kymo_read_executor(&view->executors[i], now.counter, &run) ||
            run.state.phase != KYMO_PHASE_RUNNING ||
            watched_ns(&image->watch, run.open_ticks) <= image->settings->stall_ns / 2)
            continue;
        thread = kymo_load(&view->executors[i].owner) - 1;
        keep_excerpt(&image->excerpts, view,
                     kymo_uptime_to_ns(now.uptime) -
                         watched_ns(&image->watch, run.open_ticks + run.open_taken),
                     watched_ns(&image->watch, run.open_ticks));
    }
    return thread;
}

/* Freeing a large process's memory takes long, and must not lengthen the run that it died in. */
static void check_life(struct image *image, uint32_t thread)
{
    struct kymo_anchor now = watch_clock(&image->watch, KYMO_ENDING_WATCHED);
    bool knows_threads = (uint64_t)image->watch.local_pid == image->watch.process.pid;

    image->ending = watch_ending(&image->watch);
    if (is_live_ending(image->ending) &&
        (thread == 0 || !knows_threads || process_status((pid_t)thread).is_alive))
        image->last_seen = now;
}

void image_check_life(struct image *image)
{
    if (image->watcher != NULL && is_live_ending(image->ending))
        check_life(image, find_long_runs(image, watch_clock(&image->watch, KYMO_ENDING_WATCHED)));
    if (image->arrival.process < 0 && image->arrival.pid != 0)
        image->is_gone = is_process_gone(image->arrival.pid);
}

void image_publish(struct image *image, const struct note_list *stalls, uint64_t as_of_ns)
{
    const struct watch *watch = &image->watch;
    struct run_entry *entry = &image->entry;
    struct stat status = {0};

    if (image->published_ns == 0) {
        fstat(watch->descriptor, &status);
        *entry = (struct run_entry){watch->descriptor,
                                    status.st_ino,
                                    watch->slot,
                                    watch->started_uptime,
                                    watch->process,
                                    watch->local_pid,
                                    image->settings->pid_namespace,
                                    image->arrival.parent,
                                    process_flags(image),
                                    .stall_ns = image->settings->stall_ns};
        image->entry_file = open_run_entry(entry, image->settings->folder);
    }
    entry->has_own = image->own != NULL;
    entry->ending = image->ending;
    entry->as_of_ns = as_of_ns;
    write_run_entry(image->entry_file, entry, stalls);
    image->published_ns = monotonic_ns();
    image->published_version = watcher_version(image->watcher);
}

static void publish_news(struct image *image, struct kymo_anchor now)
{
    struct note_list stalls = {0};

    if (image->published_ns != 0 && image->entry.has_own == (image->own != NULL) &&
        (watcher_version(image->watcher) == image->published_version ||
         monotonic_ns() - image->published_ns < PUBLISHING_NS))
        return;
    watcher_note(image->watcher, &stalls);
    image_publish(image, &stalls, kymo_uptime_to_ns(now.uptime));
    note_list_free(&stalls);
}

/* Returns the nanoseconds until the next look. */
static uint64_t look_at_region(struct image *image)
{
    struct kymo_anchor now = watch_clock(&image->watch, KYMO_ENDING_WATCHED);
    uint32_t thread = find_long_runs(image, now);

    if (thread != 0)
        check_life(image, thread);
    if (!is_live_ending(image->ending))
        return UINT64_MAX;

    uint64_t pause_ns = watcher_look(image->watcher, hear_stall, image);
    /* Often enough to date a death in a run that is long. */
    uint64_t most_ns = thread != 0 ? SOON_NS + image->settings->stall_ns / 5 : UINT64_MAX;

    publish_news(image, now);
    if (image->follower != NULL)
        return follow(image) ? 0 : SOON_NS;
    return pause_ns < most_ns ? pause_ns : most_ns;
}

/* Images take their looks at the same ticks where they can, so that one wake-up does for all. */
void image_look(struct image *image)
{
    uint64_t idle_ns = idle_look_ns(image->settings->sampler);
    uint64_t pause_ns = !begin_watching(image, false)   ? SOON_NS
                        : is_live_ending(image->ending) ? look_at_region(image)
                                                        : UINT64_MAX;
    uint64_t now_ns = monotonic_ns();
    uint64_t tick_ns = idle_ns / BUSY_LOOKS * (pause_ns < idle_ns ? 1 : BUSY_LOOKS);
    uint64_t until_tick_ns = tick_ns - now_ns % tick_ns;

    image->next_look_ns = now_ns + (pause_ns < until_tick_ns ? pause_ns : until_tick_ns);
}

bool image_catch_up(struct image *image)
{
    if (!begin_watching(image, true))
        return false;
    watcher_flush(image->watcher, hear_stall, image);
    return true;
}
