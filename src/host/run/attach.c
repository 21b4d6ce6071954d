/* Watches a process that is already running, and its descendants, from outside. */
#include "host/run/supervisor.h"

#include "format/monotonic.h"
#include "host/region/region_files.h"
#include "host/run/process_tree.h"
#include "host/util/time_range.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    WAIT_FOR_END,
    WAIT_FOR_SIGNAL,
    WAIT_FOR_DEATHS,
    WAITS
};

/* Blocks all signals, and returns a descriptor for those that end the watching. */
static int hold_signals(struct launch *launch)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t signals;
    struct sigaction action;

    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, &launch->mask_before);
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        /* nohup ignores the hangup. A script's background job ignores SIGINT, but is sent it. */
        if (endings[i] != SIGHUP || sigaction(SIGHUP, NULL, &action) != 0 ||
            action.sa_handler != SIG_IGN)
            sigaddset(&signals, endings[i]);
    }
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Returns whether the process has ended. */
static bool watch_until_end(struct process_tree *tree, const struct run_plan *plan,
                            struct pollfd waits[WAITS])
{
    struct checkpoints *checkpoints = plan->output != NULL ? checkpoints_open(plan->output) : NULL;
    uint64_t end_ns = plan->duration_ns != 0 ? monotonic_ns() + plan->duration_ns : UINT64_MAX;
    struct scan scan = {0};
    bool has_ended = false;

    while (!has_ended && waits[WAIT_FOR_SIGNAL].revents == 0 && monotonic_ns() < end_ns) {
        if (waits[WAIT_FOR_DEATHS].revents != 0)
            tree_find_deaths(tree);
        if (is_scan_due(&scan, tree)) {
            scan_processes(&scan, tree);
            tree->has_changed |= end_scan(&tree->unwatched, scan.began_ns);
        }
        tree_reap(tree);

        uint64_t next_ns = earlier_of(earlier_of(tree_poll(tree), end_ns),
                                      monotonic_ns() + idle_look_ns(tree->settings.sampler));

        if (checkpoints != NULL && is_checkpoint_due(checkpoints, tree->has_changed))
            save_checkpoint(checkpoints, tree_checkpoint(tree));
        ppoll(waits, WAITS, &(struct timespec){0, (long)earlier_by(next_ns, monotonic_ns())}, NULL);
        has_ended = waits[WAIT_FOR_END].fd >= 0 ? waits[WAIT_FOR_END].revents != 0
                                                : is_process_gone(tree->launched);
    }
    checkpoints_close(checkpoints);
    return has_ended;
}

struct run_outcome attach(pid_t pid, const struct run_plan *plan, struct diagnostics *diagnostics)
{
    struct run_outcome outcome = {.recording.descriptor = -1};
    struct pools no_pools = {0};
    struct process_tree tree = {
        .settings = {plan->stall_ns, false, sampler_open(plan->stall_ns, plan->no_stop),
                     plan->listener, plan->context, diagnostics, region_folder(),
                     pid_namespace_of(getpid())},
        .launched = pid,
        .is_attached = true,
        .pools = &no_pools,
        .deaths = epoll_create1(EPOLL_CLOEXEC),
        .changed_ns = monotonic_ns(),
    };
    struct pollfd waits[WAITS] = {{open_pidfd(pid), POLLIN, 0},
                                  {hold_signals(&outcome.launch), POLLIN, 0},
                                  {tree.deaths, POLLIN, 0}};

    /* Other commands know the watcher by this name. */
    prctl(PR_SET_NAME, KYMO_WATCHER_NAME, 0, 0, 0);
    outcome.was_launched = tree_observe(&tree, pid, diagnostics);
    if (outcome.was_launched) {
        console_open();
        tree.is_left_running = !watch_until_end(&tree, plan, waits);
        outcome.recording = tree_finish(&tree, STATUS_UNKNOWN);
    }
    for (size_t i = 0; i < WAITS; i++) {
        if (waits[i].fd >= 0)
            close(waits[i].fd);
    }
    sampler_close(tree.settings.sampler);
    free(tree.settings.folder);
    return outcome;
}
