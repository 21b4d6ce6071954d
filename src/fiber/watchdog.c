/* A thread that looks at every group in turn. It adds nothing to a dispatch. */
#include "fiber/waiting.h"
#include "format/option_size.h"

#define CHECKS_PER_THRESHOLD 4u
#define STALL_NS_MIN 1000000u
#define NOT_YET_SEEN UINT32_MAX

struct group_history {
    uint32_t health;
    uint64_t dispatches;
    /* When the group was first seen to have work at this count of dispatches, or 0. */
    uint64_t stuck_since_ns;
    /* When it was last seen to have dispatched, or 0. */
    uint64_t advanced_ns;
};

static struct {
    pthread_mutex_t lock;
    bool is_running;
    pthread_t thread;
    struct waiter stop;
    struct kymo_watchdog_options options;
    struct group_history groups[KYMO_GROUPS];
} watchdog = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool is_watchdog;

static struct kymo_watchdog_report check_health(struct group *group, struct group_history *seen)
{
    struct kymo_watchdog_report report = {.group = group->id};
    uint64_t stall_ns = watchdog.options.stall_ns;

    spin_lock(&group->lock);

    uint64_t now = monotonic_ns();
    bool has_work = group->gauges.running + group->gauges.ready != 0;
    bool has_fibers = has_work || group->gauges.waiting + group->gauges.migrating != 0;

    /* Dispatches from before the first check may be long ago, so they are not progress. */
    if (seen->health == NOT_YET_SEEN)
        seen->dispatches = group->words[KYMO_GROUP_DISPATCHES];
    if (seen->dispatches != group->words[KYMO_GROUP_DISPATCHES])
        *seen = (struct group_history){seen->health, group->words[KYMO_GROUP_DISPATCHES], 0, now};
    if (!has_work || seen->stuck_since_ns == 0)
        seen->stuck_since_ns = has_work ? now : 0;
    if (has_work && now - seen->stuck_since_ns >= stall_ns) {
        report.health = KYMO_GROUP_STALLED;
        report.stalled_ns = now - seen->stuck_since_ns;
        report.instance =
            group->current != NULL ? group->current->slot.task : KYMO_NO_TASK_INSTANCE;
        report.name = group->current != NULL ? kymo_fiber_name(group->current) : NULL;
    } else if (has_work ||
               (has_fibers && seen->advanced_ns != 0 && now - seen->advanced_ns < stall_ns)) {
        report.health = KYMO_GROUP_ADVANCING;
    } else {
        report.health = has_fibers ? KYMO_GROUP_WAITING : KYMO_GROUP_IDLE;
    }
    spin_unlock(&group->lock);
    return report;
}

static void *watch(void *unused)
{
    const struct kymo_watchdog_options *options = &watchdog.options;

    is_watchdog = true;
    pthread_setname_np(pthread_self(), "kymo watchdog");
    do {
        for (unsigned id = 0; id < KYMO_GROUPS; id++) {
            struct group *group = kymo_find_group(id);
            struct group_history *seen = &watchdog.groups[id];

            if (group == NULL)
                continue;

            struct kymo_watchdog_report report = check_health(group, seen);

            if (report.health != seen->health)
                options->callback(&report, options->context);
            seen->health = report.health;
        }
    } while (kymo_block_thread(&watchdog.stop,
                               kymo_deadline_in(options->stall_ns / CHECKS_PER_THRESHOLD)) != 0);
    return unused;
}

/* A child has none of its parent's threads. */
static void forget_thread(void)
{
    watchdog.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    watchdog.is_running = false;
    is_watchdog = false;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_thread);
}

int kymo_watchdog_start(const struct kymo_watchdog_options *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int result = -EALREADY;

    refuse_forked_child();
    if (options == NULL || !kymo_are_known_options(options, options->size, sizeof *options) ||
        options->callback == NULL || (options->stall_ns != 0 && options->stall_ns < STALL_NS_MIN))
        return -EINVAL;
    if (is_watchdog)
        return result;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&watchdog.lock);
    if (!watchdog.is_running) {
        watchdog.options = *options;
        if (options->stall_ns == 0)
            watchdog.options.stall_ns = KYMO_DEFAULT_STALL_MS * UINT64_C(1000000);
        watchdog.stop = (struct waiter){0};
        for (unsigned id = 0; id < KYMO_GROUPS; id++)
            watchdog.groups[id] = (struct group_history){.health = NOT_YET_SEEN};
        result = kymo_start_helper_thread(&watchdog.thread, watch);
        watchdog.is_running = result == 0;
    }
    pthread_mutex_unlock(&watchdog.lock);
    return result;
}

int kymo_watchdog_stop(void)
{
    refuse_forked_child();
    if (is_watchdog)
        return -EDEADLK;
    pthread_mutex_lock(&watchdog.lock);
    if (watchdog.is_running) {
        kymo_unblock_thread(&watchdog.stop);
        pthread_join(watchdog.thread, NULL);
    }
    watchdog.is_running = false;
    pthread_mutex_unlock(&watchdog.lock);
    return 0;
}
