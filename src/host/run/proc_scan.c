#include "host/run/proc_scan.h"

#include "format/handover.h"
#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/run/preload.h"
#include "host/run/process_tree.h"
#include "host/util/id_map.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INTERVAL_MIN_NS 50000000u
#define INTERVAL_MAX_NS UINT64_C(5000000000)

/* Scans take 1% of a processor for a while after a change, and 0.01% otherwise. */
#define ACTIVE_DIVISOR 100u
#define IDLE_DIVISOR 10000u
#define ACTIVE_NS UINT64_C(2000000000)

/* Looking for a master's new workers takes at most this part, and taking them on the second. */
#define CHILDREN_DIVISOR 200u
#define WORKERS_DIVISOR 20u

#define NAMED_MAX 8u

/* A child has no agent between its fork and its exec, and then until its libraries are loaded. */
#define FORKING_NS 100000000u
#define LOADING_NS UINT64_C(2000000000)

struct candidate {
    pid_t pid;
    struct process_status status;
    uint64_t first_ns;
    uint64_t last_ns;
    /* It is included in the count of unwatched processes. */
    bool is_confirmed;
    char *remark;
};

static char *describe(pid_t pid, const struct process_status *status, const char *before,
                      const char *refusal)
{
    char *name = text_from_bytes(status->name, sizeof status->name);
    char *path = format_text("/proc/%d/exe", pid);
    char *problem = status->is_bare_fork ? NULL : check_preload_of_file(path, "it");
    const char *reason =
        refusal != NULL   ? refusal
        : problem != NULL ? problem
        : status->is_bare_fork
            ? "it came of a bare clone or of an unwatched process, or its program had no room left"
            : "it did not get LD_PRELOAD and " KYMO_RUN_VARIABLE
              ", or its sandbox keeps it from sharing memory with kymo";
    char *remark =
        before != NULL
            ? format_text("%s (pid %d) called exec, and what followed was not watched: %s, as %s",
                          before, pid, name, reason)
            : format_text("%s (pid %d) was not watched: %s", name, pid, reason);

    free(problem);
    free(path);
    free(name);
    return remark;
}

static void confirm(struct unwatched *unwatched, struct candidate *candidate)
{
    if (candidate->is_confirmed)
        return;
    candidate->is_confirmed = true;
    unwatched->count++;
    for (size_t i = 0; i < unwatched->named.count; i++) {
        if (strcmp(unwatched->named.items[i].status.name, candidate->status.name) == 0)
            return;
    }
    if (unwatched->named.count == NAMED_MAX)
        return;
    *LIST_ADD(unwatched->named) = *candidate;
    candidate->remark = NULL;
    unwatched->has_new_name = true;
}

static bool has_lasted(const struct candidate *candidate, uint64_t ns)
{
    return candidate->last_ns - candidate->first_ns >= ns;
}

static void drop(struct unwatched *unwatched, struct candidate *candidate, bool was_unwatched)
{
    if (was_unwatched)
        confirm(unwatched, candidate);
    free(candidate->remark);
    *candidate = unwatched->candidates.items[--unwatched->candidates.count];
}

static struct candidate *find_candidate(const struct unwatched *unwatched, pid_t pid)
{
    for (size_t i = 0; i < unwatched->candidates.count; i++) {
        if (unwatched->candidates.items[i].pid == pid)
            return &unwatched->candidates.items[i];
    }
    return NULL;
}

/*
 * `before` is the name of the watched program that called exec. `refusal` is why the process cannot
 * be watched from outside. Either may be NULL.
 */
static void add_candidate(struct unwatched *unwatched, pid_t pid, const char *before,
                          const char *refusal)
{
    struct process_status status = process_status(pid);
    struct candidate *candidate = find_candidate(unwatched, pid);

    if (!status.is_alive)
        return;
    if (candidate != NULL && candidate->status.is_bare_fork != status.is_bare_fork) {
        drop(unwatched, candidate, false);
        candidate = NULL;
    }
    if (candidate == NULL) {
        candidate = LIST_ADD(unwatched->candidates);
        *candidate = (struct candidate){pid, status, monotonic_ns(),
                                        .remark = describe(pid, &status, before, refusal)};
    }
    candidate->last_ns = monotonic_ns();
    /* A server may never end, so its checkpoints must name the process now. */
    if (has_lasted(candidate, LOADING_NS))
        confirm(unwatched, candidate);
}

void name_loopless(struct unwatched *unwatched, const struct instance *instance)
{
    const char *bytes = instance->watch.process.name;
    struct candidate candidate = {.pid = instance->registration.pid};
    char *name = text_from_bytes(bytes, sizeof instance->watch.process.name);

    snprintf(candidate.status.name, sizeof candidate.status.name, "%s", name);
    candidate.remark = format_text("%s (pid %d) was not watched: the agent could not enter it, and "
                                   "from outside no loop was seen",
                                   name, candidate.pid);
    confirm(unwatched, &candidate);
    free(candidate.remark);
    free(name);
}

bool end_scan(struct unwatched *unwatched, uint64_t began_ns)
{
    for (size_t i = unwatched->candidates.count; i-- > 0;) {
        struct candidate *candidate = &unwatched->candidates.items[i];

        if (candidate->last_ns < began_ns)
            drop(unwatched, candidate,
                 !candidate->status.is_bare_fork || has_lasted(candidate, FORKING_NS));
    }

    bool has_new_name = unwatched->has_new_name;

    unwatched->has_new_name = false;
    return has_new_name;
}

void forget_unwatched(struct unwatched *unwatched, pid_t pid)
{
    struct candidate *candidate = find_candidate(unwatched, pid);

    if (candidate == NULL)
        return;

    /* If its name has changed, a program without the agent has now exec'ed one that has it. */
    bool was_another = strcmp(candidate->status.name, process_status(pid).name) != 0 &&
                       !candidate->status.is_bare_fork && has_lasted(candidate, LOADING_NS);

    for (size_t i = 0; candidate->is_confirmed && !was_another && i < unwatched->named.count; i++) {
        struct candidate *named = &unwatched->named.items[i];

        if (named->pid == pid) {
            free(named->remark);
            *named = unwatched->named.items[--unwatched->named.count];
        }
    }
    unwatched->count -= candidate->is_confirmed && !was_another;
    drop(unwatched, candidate, false);
}

void note_unwatched(const struct unwatched *unwatched, struct note_list *notes)
{
    uint64_t others = unwatched->count - unwatched->named.count;

    for (size_t i = 0; i < unwatched->named.count; i++)
        note_remark(notes, "%s", unwatched->named.items[i].remark);
    if (others != 0)
        note_remark(notes, "%" PRIu64 " more process%s not watched", others,
                    others == 1 ? " was" : "es were");
}

void unwatched_free(struct unwatched *unwatched)
{
    end_scan(unwatched, UINT64_MAX);
    for (size_t i = 0; i < unwatched->named.count; i++)
        free(unwatched->named.items[i].remark);
    free(unwatched->candidates.items);
    free(unwatched->named.items);
}

static uint64_t next_scan_ns(const struct scan *scan, const struct process_tree *tree)
{
    bool is_active = scan->began_ns < tree->changed_ns + ACTIVE_NS;
    uint64_t interval_ns = scan->cost_ns * (is_active ? ACTIVE_DIVISOR : IDLE_DIVISOR);

    return scan->began_ns + (interval_ns < INTERVAL_MIN_NS   ? INTERVAL_MIN_NS
                             : interval_ns > INTERVAL_MAX_NS ? INTERVAL_MAX_NS
                                                             : interval_ns);
}

bool is_scan_due(struct scan *scan, const struct process_tree *tree)
{
    uint64_t now_ns = monotonic_ns();
    uint64_t before = scan->children;

    if ((tree->is_attached || tree->is_observed) && now_ns >= scan->children_due_ns) {
        char *name = format_text("task/%d/children", tree->launched);
        char *children = read_proc(tree->launched, name);

        scan->children = hash_text(0, children);
        scan->children_due_ns = now_ns + CHILDREN_DIVISOR * (monotonic_ns() - now_ns);
        free(children);
        free(name);
    }
    return scan->children != before || now_ns >= next_scan_ns(scan, tree);
}

static uint64_t thread_cpu_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000u + (uint64_t)used.tv_nsec;
}

/* Whether the process has no agent, and will get none. */
static bool is_beyond_agent(const struct process_tree *tree, pid_t pid)
{
    const struct candidate *candidate = find_candidate(&tree->unwatched, pid);
    char *path = format_text("/proc/%d/exe", pid);
    char *problem =
        tree->is_attached || candidate != NULL ? NULL : check_preload_of_file(path, "it");
    bool is_beyond = candidate == NULL ? tree->is_attached || problem != NULL
                                       : !candidate->is_confirmed &&
                                             monotonic_ns() - candidate->first_ns >= LOADING_NS;

    free(problem);
    free(path);
    return is_beyond;
}

static void take_candidate(struct process_tree *tree, pid_t pid, const char *before)
{
    struct diagnostics problems = {0};

    if (!is_beyond_agent(tree, pid) || !tree_observe(tree, pid, &problems))
        add_candidate(&tree->unwatched, pid, before, problems.error);
    diagnostics_free(&problems);
}

static void check_instance(struct process_tree *tree, struct instance *instance)
{
    pid_t pid = instance->registration.pid;

    instance_check_life(instance);
    if (instance->ending != KYMO_ENDING_REPLACED || !is_found_by_kymo(instance))
        return;

    char *name = text_from_bytes(instance->watch.process.name, sizeof instance->watch.process.name);

    take_candidate(tree, pid, tree_replace(tree, instance) ? name : NULL);
    free(name);
}

static bool is_watched(const struct process_tree *tree, pid_t pid)
{
    return find_instance(tree, pid, true) != NULL || find_instance(tree, pid, false) != NULL;
}

void scan_processes(struct scan *scan, struct process_tree *tree)
{
    uint64_t before_ns = thread_cpu_ns();
    pid_list pids = {0};

    scan->began_ns = monotonic_ns();
    for (size_t i = tree->instances.count; i-- > 0;) {
        if (i < tree->instances.count)
            check_instance(tree, tree->instances.items[i]);
    }
    *LIST_ADD(pids) = tree->launched;
    for (size_t i = 0; i < tree->instances.count; i++) {
        if (!tree->instances.items[i]->is_launched)
            *LIST_ADD(pids) = tree->instances.items[i]->registration.pid;
    }
    if (tree->settings.pid_namespace == 0)
        pids.count = 0;
    add_descendants(&pids);
    /* The first pid is the command. If that never had the agent, another remark says so. */
    for (size_t i = !tree->has_agent; i < pids.count; i++) {
        if (pids.items[i] != getpid() && !is_watched(tree, pids.items[i]))
            take_candidate(tree, pids.items[i], NULL);
    }
    free(pids.items);
    tree->has_scanned = true;
    scan->children_due_ns = scan->began_ns + WORKERS_DIVISOR * (thread_cpu_ns() - before_ns);
    /* Taking a process on costs far more than a scan, and must not delay the next one. */
    if (tree->changed_ns < scan->began_ns)
        scan->cost_ns = thread_cpu_ns() - before_ns;
}
