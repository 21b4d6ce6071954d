#include "host/run/process_tree.h"

#include "format/monotonic.h"
#include "host/export/words.h"
#include "host/proc/processes.h"
#include "host/region/mirror.h"
#include "host/run/pools.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>

struct instance *find_instance(const struct process_tree *tree, pid_t pid, bool of_agent)
{
    for (size_t i = 0; i < tree->instances.count; i++) {
        struct instance *instance = tree->instances.items[i];

        if (instance->registration.pid == pid && is_from_agent(instance) == of_agent)
            return instance;
    }
    return NULL;
}

static void take_out(struct process_tree *tree, const struct instance *instance)
{
    size_t kept = 0;

    for (size_t i = 0; i < tree->instances.count; i++) {
        struct instance *other = tree->instances.items[i];

        if (other->own == instance)
            other->own = NULL;
        if (other != instance)
            tree->instances.items[kept++] = other;
    }
    tree->instances.count = kept;
    tree->changed_ns = monotonic_ns();
}

/* A fork that only leads to an exec is not a process to the user, even if that exec went unseen. */
static bool is_worth_keeping(const struct instance *instance, enum kymo_ending ending, int status)
{
    if (has_crashed(&instance->watch.view) && !instance->has_handed_crash_over)
        return true;
    if (instance->watch.is_mirror)
        return instance_has_loop(instance) || (instance->is_launched && !instance->is_superseded);
    if (instance_is_redundant(instance))
        return has_sums(instance);
    if (!instance->watch.slot.is_fork || instance_has_loop(instance) || is_live_ending(ending))
        return true;
    return slot_of(instance)->exit_code != 0 ||
           kymo_load(&instance->watch.view.header->ending) == KYMO_ENDING_CLOSED ||
           (status != STATUS_UNKNOWN && WIFSIGNALED(status));
}

static bool has_stopped(const struct instance *instance)
{
    /* Partner: kymo_stop_recording in the agent. */
    return is_from_agent(instance) && kymo_load(&slot_of(instance)->has_stopped) != 0;
}

/* Under kymo run, a child without the agent counts as unwatched until a loop is seen in it. */
static bool is_loopless_child(const struct process_tree *tree, const struct instance *instance)
{
    return instance->watch.is_mirror && !tree->is_attached && !instance->is_launched &&
           !instance->is_superseded && !instance_has_loop(instance);
}

/* `instance` may be NULL. Returns whether it is kept. */
static bool end_instance(struct process_tree *tree, struct instance *instance,
                         enum kymo_ending ending, int status)
{
    if (instance == NULL)
        return false;
    take_out(tree, instance);
    tree->stopped += has_stopped(instance);
    if (!instance_stop_watching(instance) || !is_worth_keeping(instance, ending, status)) {
        /* After an exec the process is judged again, and it must count only once. */
        if (is_loopless_child(tree, instance) && ending != KYMO_ENDING_REPLACED)
            name_loopless(&tree->unwatched, instance);
        instance->ending = ending;
        instance_close(instance);
        return false;
    }
    instance_end(instance, ending, status);
    if (instance->own != NULL && instance_has_loop(instance) && instance_has_loop(instance->own))
        note_remark(&instance->notes,
                    "%s also records itself, so a stall may be there twice: once under its own "
                    "names, and once under its thread's",
                    instance->watch.process.name);
    instance->own = NULL;
    tree->had_loop |= instance_has_loop(instance);
    tree->has_changed |= instance->longest_stall_ns != 0 || has_died(instance);
    archive_add(&tree->archive, instance);
    return true;
}

/* The agent's instance ends first, since it refers to the program's own. */
static void end_process(struct process_tree *tree, pid_t pid, enum kymo_ending ending, int status)
{
    struct instance *own = find_instance(tree, pid, false);
    struct instance *agents = find_instance(tree, pid, true);

    /* It may have registered too recently to have been polled. */
    if (own != NULL && own->watcher == NULL)
        instance_poll(own);
    if (agents != NULL && has_crashed(&agents->watch.view) && instance_is_redundant(agents) &&
        !has_sums(agents))
        agents->has_handed_crash_over = take_crash_over(own, agents);
    end_instance(tree, agents, ending, status);
    end_instance(tree, own, ending, status);
}

bool tree_replace(struct process_tree *tree, struct instance *instance)
{
    struct instance *own =
        is_from_agent(instance) ? find_instance(tree, instance->registration.pid, false) : NULL;

    if (own != NULL) {
        instance_poll(own);
        instance_check_life(own);
    }

    bool is_kept = end_instance(tree, instance, KYMO_ENDING_REPLACED, STATUS_UNKNOWN);

    /* If it is live, it is the new program's, whose constructor ran before the agent's. */
    if (own != NULL && !is_live_ending(own->ending))
        end_instance(tree, own, KYMO_ENDING_REPLACED, STATUS_UNKNOWN);
    return is_kept;
}

static void add_instance(struct process_tree *tree, struct instance *instance)
{
    pid_t pid = instance->registration.pid;
    struct instance *outside = find_instance(tree, pid, false);

    if (outside != NULL && outside->watch.is_mirror) {
        outside->is_superseded = true;
        end_instance(tree, outside, KYMO_ENDING_REPLACED, STATUS_UNKNOWN);
    }
    *LIST_ADD(tree->instances) = instance;
    tree->changed_ns = monotonic_ns();
    instance->is_launched = pid == tree->launched;
    tree->has_agent |= instance->is_launched;
    tree->has_changed |= instance->is_launched || is_loopless_child(tree, instance);
    if (!instance->is_launched)
        epoll_ctl(tree->deaths, EPOLL_CTL_ADD, instance->registration.pidfd,
                  &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.ptr = instance}});
    forget_unwatched(&tree->unwatched, pid);

    struct instance *agents = find_instance(tree, pid, true);

    if (agents != NULL)
        agents->own = find_instance(tree, pid, false);
}

void tree_admit(struct process_tree *tree, const struct registration *registration)
{
    tree->pools->missed += registration->memory_fd < 0;

    struct instance *before = find_instance(tree, registration->pid, false);

    if (before != NULL && !before->watch.is_mirror)
        end_instance(tree, before, KYMO_ENDING_REPLACED, STATUS_UNKNOWN);
    add_instance(tree, instance_open(&tree->settings, registration));
}

bool tree_observe(struct process_tree *tree, pid_t pid, struct diagnostics *diagnostics)
{
    struct watch watch;
    /* Only what the first scan finds was running before kymo came. */
    bool is_new = !tree->is_attached || tree->has_scanned;

    if (!watch_from_outside(&watch, pid, diagnostics)) {
        watch_close(&watch);
        return false;
    }
    add_instance(tree, instance_open_mirror(&tree->settings, &watch, is_new));
    return true;
}

static void admit_slot(struct process_tree *tree, struct pool *pool, uint32_t slot)
{
    pid_list watched = {0};

    for (size_t i = 0; slot != 0 && i < tree->instances.count; i++) {
        if (is_from_agent(tree->instances.items[i]) && !tree->instances.items[i]->is_gone)
            *LIST_ADD(watched) = tree->instances.items[i]->registration.pid;
    }

    struct registration registration = find_slot_process(pool, slot, &watched);
    struct instance *before =
        registration.pid != 0 ? find_instance(tree, registration.pid, true) : NULL;

    if (before != NULL)
        tree_replace(tree, before);
    add_instance(tree, instance_open_slot(&tree->settings, &registration, pool, slot));
    free(watched.items);
}

void tree_admit_slots(struct process_tree *tree)
{
    for (size_t i = 0; i < tree->pools->list.count; i++) {
        struct pool *pool = tree->pools->list.items[i];

        for (uint32_t slot; find_new_slot(pool, &slot);)
            admit_slot(tree, pool, slot);
        /* Partner: kymo_can_record in the agent. */
        if (kymo_load(&pool->header->slotless) != 0) {
            tree->slotless += __atomic_exchange_n(&pool->header->slotless, 0, __ATOMIC_RELAXED);
            tree->has_changed = true;
        }
    }
}

uint64_t tree_poll(struct process_tree *tree)
{
    uint64_t next_ns = UINT64_MAX;

    for (size_t i = 0; i < tree->instances.count; i++) {
        struct instance *instance = tree->instances.items[i];

        if (monotonic_ns() >= instance->next_poll_ns)
            instance_poll(instance);
        next_ns = instance->next_poll_ns < next_ns ? instance->next_poll_ns : next_ns;
        tree->has_changed |= instance->watcher != NULL &&
                             watcher_version(instance->watcher) != instance->summary_version;
        if (!tree->has_seen_loop && instance_has_loop(instance))
            tree->has_seen_loop = tree->has_changed = true;
    }
    return next_ns;
}

void tree_find_deaths(struct process_tree *tree)
{
    struct epoll_event deaths[64];

    for (int i = epoll_wait(tree->deaths, deaths, COUNT_OF(deaths), 0); i-- > 0;)
        ((struct instance *)deaths[i].data.ptr)->is_gone = true;
}

/* Before Linux 6.15, the parent may reap the status first. Then use the agent's exit code. */
static int find_status(const struct instance *instance)
{
    int status = find_exit_status(instance->watch.local_pid, instance->watch.process.start_time,
                                  instance->registration.pidfd);

    return status == STATUS_UNKNOWN && is_from_agent(instance) && slot_of(instance)->exit_code != 0
               ? W_EXITCODE((int)(slot_of(instance)->exit_code - 1) & 0xff, 0)
               : status;
}

static void reap(struct process_tree *tree, pid_t pid, int status)
{
    const struct instance *agents = find_instance(tree, pid, true);
    const struct instance *any = agents != NULL ? agents : find_instance(tree, pid, false);

    if (any != NULL)
        end_process(tree, pid, KYMO_ENDING_DEAD,
                    status != STATUS_UNKNOWN ? status : find_status(any));
}

/* An instance stays in the tree until its last stalls are named, so that sampling never blocks. */
void tree_reap(struct process_tree *tree)
{
    for (size_t i = tree->instances.count; i-- > 0;) {
        struct instance *instance = i < tree->instances.count ? tree->instances.items[i] : NULL;

        if (instance == NULL || !instance->is_gone || instance->is_launched)
            continue;
        if (instance->status == STATUS_UNKNOWN)
            instance->status = find_status(instance);
        if (instance->watcher == NULL || watcher_stop(instance->watcher, false))
            reap(tree, instance->registration.pid, instance->status);
    }
}

/* Ends the instances of all processes but the command. Returns how many were still running. */
static uint64_t leave_survivors(struct process_tree *tree)
{
    uint64_t count = 0;

    for (size_t i = 0; i < tree->instances.count;) {
        struct instance *instance = tree->instances.items[i];
        pid_t pid = instance->registration.pid;

        if (pid == tree->launched) {
            i++;
            continue;
        }
        instance_poll(instance);
        instance_check_life(instance);
        if (instance->ending == KYMO_ENDING_REPLACED && is_found_by_kymo(instance)) {
            tree_replace(tree, instance);
        } else if (is_live_ending(instance->ending) && instance->watcher != NULL &&
                   !instance->is_gone &&
                   poll(&(struct pollfd){instance->registration.pidfd, POLLIN, 0}, 1, 0) == 0) {
            count++;
            end_process(tree, pid, instance->ending, STATUS_UNKNOWN);
        } else {
            reap(tree, pid, STATUS_UNKNOWN);
        }
        i = 0;
    }
    return count;
}

static void note_run(const struct process_tree *tree, bool has_loop, struct note_list *notes)
{
    uint64_t missed = tree->pools->missed;
    uint64_t told = missed + tree->slotless;
    uint64_t unwatched = (told > tree->unwatched.count ? told : tree->unwatched.count) +
                         tree->stopped + !tree->has_agent;

    for (size_t i = 0; i < tree->instances.count; i++)
        unwatched += has_stopped(tree->instances.items[i]) ||
                     is_loopless_child(tree, tree->instances.items[i]);
    if (!tree->has_agent || (tree->is_observed && !has_loop))
        note_remark(notes, "%s", tree->unwatched_reason);
    /* Where a process went unwatched, the loop may have been in that one. */
    if (!has_loop && told == 0)
        note_remark(notes, "no event loop was found, so no stall could be: " NO_LOOP_REASONS);
    if (missed != 0)
        note_remark(notes,
                    "%" PRIu64 " time%s a process could not share its memory with kymo, and went "
                    "unwatched; a limit on memory, file size or descriptors was too low",
                    missed, plural(missed));
    if (tree->slotless != 0)
        note_remark(notes,
                    "%" PRIu64 " fork%s waited unwatched while the program had no room for more: "
                    "it has room for %u at once, and for fewer under a seccomp filter, a limit on "
                    "address space or mlockall",
                    tree->slotless, plural(tree->slotless), KYMO_POOL_SLOTS - 1);
    if (unwatched != 0)
        ADD_NOTE(notes, unwatched, .processes = unwatched);
    note_unwatched(&tree->unwatched, notes);
}

struct blob tree_checkpoint(struct process_tree *tree)
{
    struct note_list notes = {0};
    instance_list live = {0};
    bool has_loop = tree->had_loop;

    for (size_t i = 0; i < tree->instances.count; i++) {
        struct instance *instance = tree->instances.items[i];

        has_loop |= instance_has_loop(instance);
        if (instance->watcher != NULL && !instance_is_redundant(instance))
            *LIST_ADD(live) = instance;
    }
    note_run(tree, has_loop, &notes);

    struct blob recording = archive_checkpoint(&tree->archive, &live, &notes);

    for (size_t i = 0; i < tree->instances.count; i++) {
        struct instance *instance = tree->instances.items[i];

        if (instance->watcher != NULL)
            instance->summary_version = watcher_version(instance->watcher);
    }
    tree->has_changed = recording.descriptor < 0;
    note_list_free(&notes);
    free(live.items);
    return recording;
}

struct blob tree_finish(struct process_tree *tree, int status)
{
    uint64_t survivors = leave_survivors(tree);
    struct note_list notes = {0};

    if (tree->is_left_running)
        end_process(tree, tree->launched, KYMO_ENDING_WATCHED, STATUS_UNKNOWN);
    reap(tree, tree->launched, status);
    end_scan(&tree->unwatched, UINT64_MAX);
    note_run(tree, tree->had_loop, &notes);
    if (survivors != 0 && !tree->is_attached)
        note_remark(&notes,
                    "%" PRIu64 " process%s outlived the command, and %s not watched from then on; "
                    "keep a daemon in the foreground",
                    survivors, survivors == 1 ? "" : "es", survivors == 1 ? "was" : "were");

    struct blob recording = archive_finish(&tree->archive, &notes, tree->settings.diagnostics);

    note_list_free(&notes);
    unwatched_free(&tree->unwatched);
    free(tree->instances.items);
    return recording;
}
