#include "host/run/image.h"

#include "format/monotonic.h"
#include "host/base/files.h"
#include "host/source/processes.h"
#include "host/watcher/region_news.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define LIFE_CHECK_NS 100000000u
#define SOON_NS 1000000u

struct image *image_open(const struct image_settings *settings, const struct arrival *arrival)
{
    struct image *image = allocate(1, sizeof *image);

    *image = (struct image){.settings = settings,
                            .arrival = *arrival,
                            .stream.descriptor = -1,
                            .ending = KYMO_ENDING_WATCHED};
    for (unsigned i = 0; i < KYMO_EVENT_CLASSES; i++)
        image->sums[i] = -1;
    return image;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

void image_close(struct image *image)
{
    watcher_close(image->watcher);
    follower_close(image->follower);
    blob_close(&image->stream);
    watch_close(&image->watch);
    close_if_open(image->arrival.memory);
    close_if_open(image->arrival.process);
    for (unsigned i = 0; i < KYMO_EVENT_CLASSES; i++)
        close_if_open(image->sums[i]);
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

/* A region is handed over just before its header is written. */
static bool begin_watching(struct image *image, bool is_last_try)
{
    const struct image_settings *settings = image->settings;
    struct diagnostics unheard = {0};

    if (image->watcher != NULL)
        return true;
    if (watch_open(&image->watch, dup(image->arrival.memory), "", &unheard)) {
        close(image->arrival.memory);
        image->arrival.memory = -1;
        image->watch.local_pid = image->arrival.pid;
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

bool has_sums(const struct image *image)
{
    for (unsigned i = 0; i < KYMO_EVENT_CLASSES; i++) {
        if (image->sums[i] >= 0)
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
static void check_life(struct image *image, struct kymo_anchor now, uint32_t thread)
{
    bool knows_threads = (uint64_t)image->arrival.pid == image->watch.process.pid;

    image->next_life_check_ns = monotonic_ns() + LIFE_CHECK_NS;
    image->ending = watch_ending(&image->watch);
    if (is_live_ending(image->ending) &&
        process_status(thread != 0 && knows_threads ? (pid_t)thread : image->arrival.pid).is_alive)
        image->last_seen = now;
}

void image_look(struct image *image)
{
    uint64_t pause_ns = SOON_NS;

    if (begin_watching(image, false) && is_live_ending(image->ending)) {
        struct kymo_anchor now = watch_clock(&image->watch, KYMO_ENDING_WATCHED);
        uint32_t thread = find_long_runs(image, now);

        if (thread != 0 || monotonic_ns() >= image->next_life_check_ns)
            check_life(image, now, thread);
        if (is_live_ending(image->ending))
            pause_ns = watcher_look(image->watcher, hear_stall, image);
        /* Often enough to date a death in a run that is long. */
        if (pause_ns > SOON_NS + image->settings->stall_ns / 5)
            pause_ns = SOON_NS + image->settings->stall_ns / 5;
        if (image->follower != NULL)
            pause_ns = follow(image) ? 0 : SOON_NS;
    } else if (image->watcher != NULL) {
        pause_ns = LIFE_CHECK_NS;
    }
    image->next_look_ns = monotonic_ns() + (pause_ns < LIFE_CHECK_NS ? pause_ns : LIFE_CHECK_NS);
}

bool image_catch_up(struct image *image)
{
    if (!begin_watching(image, true))
        return false;
    watcher_flush(image->watcher, hear_stall, image);
    return true;
}
