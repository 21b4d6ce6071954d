/* One recorder under kymo run: the agent's or a program's own, from a start or fork to an end or
 * exec.
 */
#ifndef KYMO_HOST_RUN_IMAGE_H
#define KYMO_HOST_RUN_IMAGE_H

#include "host/run/excerpts.h"
#include "host/run/exit_status.h"
#include "host/run/inbox.h"
#include "host/source/follow.h"
#include "host/watcher/watcher.h"

/* What all images of one run share. */
struct image_settings {
    uint64_t stall_ns;
    bool keeps_all_events;
    struct sampler *sampler;
    stall_listener *listener;
    void *context;
    struct diagnostics *diagnostics;
};

struct image {
    const struct image_settings *settings;
    struct arrival arrival;
    bool is_launched;
    /* Of the same process, the program's own recorder, or NULL. Only the agent's has one. */
    const struct image *own;
    /* By class, or -1. */
    int sums[KYMO_EVENT_CLASSES];

    /* These are there once its region has a header. */
    struct watcher *watcher;
    struct watch watch;
    /* With --all-events: its stream so far, and the error that cut it short, or 0. */
    struct follower *follower;
    struct blob stream;
    int stream_error;
    /* Even then, in case the disk fills up. */
    struct excerpts excerpts;

    uint64_t next_look_ns;
    uint64_t next_life_check_ns;
    /* As of the latest check, and when it was last seen recording. */
    enum kymo_ending ending;
    struct kymo_anchor last_seen;

    uint64_t stalls;
    uint64_t longest_stall_ns;

    /* From its end on. */
    struct kymo_region_view frozen;
    struct note_list notes;
    int status;
};

/* Takes over the arrival's descriptors. */
struct image *image_open(const struct image_settings *settings, const struct arrival *arrival);
void image_close(struct image *image);

/* Does what is due, and sets `next_look_ns`. */
void image_look(struct image *image);

/* Tells of the stalls that have ended since the last look. False if it has no region yet. */
bool image_catch_up(struct image *image);

static inline uint32_t count_executors(const struct kymo_region_view *view)
{
    return kymo_bounded_count(&view->header->executor_count, view->shape.executors);
}

/* False if it never came to have a region. `status` is as from wait, or STATUS_UNKNOWN. */
bool image_end(struct image *image, enum kymo_ending ending, int status);

/* Falls back on a flight recording. */
void stop_following(struct image *image, int error);

static inline bool is_agents(const struct image *image)
{
    return image->arrival.kind != KYMO_OWN_REGION;
}

/* Whether it has those of any class of --events. */
bool has_sums(const struct image *image);

bool image_has_loop(const struct image *image);

/* Whether the program's own executors are on every thread on which the agent found a loop. */
bool image_is_redundant(const struct image *image);

/* A warning for every report of the recording. */
void note_remark(struct image *image, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
