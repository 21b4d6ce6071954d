#include "host/run/scan.h"

#include "format/monotonic.h"
#include "host/proc/descendants.h"
#include "host/util/text.h"

#include <stdlib.h>
#include <unistd.h>

#define INTERVAL_MIN_NS 50000000u
#define INTERVAL_MAX_NS UINT64_C(5000000000)

/* Scans take one part in so many of a processor: for a while after a change, and otherwise. */
#define ACTIVE_PARTS 100u
#define IDLE_PARTS 10000u
#define ACTIVE_NS UINT64_C(2000000000)

uint64_t next_scan_ns(const struct scan *scan, const struct process_tree *tree)
{
    bool is_active = scan->began_ns < tree->changed_ns + ACTIVE_NS;
    uint64_t interval_ns = scan->cost_ns * (is_active ? ACTIVE_PARTS : IDLE_PARTS);

    return scan->began_ns + (interval_ns < INTERVAL_MIN_NS   ? INTERVAL_MIN_NS
                             : interval_ns > INTERVAL_MAX_NS ? INTERVAL_MAX_NS
                                                             : interval_ns);
}

static uint64_t processor_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000u + (uint64_t)used.tv_nsec;
}

static void check_instance(struct process_tree *tree, struct instance *instance)
{
    pid_t pid = instance->arrival.pid;

    instance_check_life(instance);
    if (instance->ending != KYMO_ENDING_REPLACED || !is_agents(instance))
        return;

    char *name = text_from_bytes(instance->watch.process.name, sizeof instance->watch.process.name);

    sight_unwatched(&tree->unwatched, pid, tree_replace(tree, instance) ? name : NULL);
    free(name);
}

static bool is_watched(const struct process_tree *tree, pid_t pid)
{
    return find_instance(tree, pid, true) != NULL || find_instance(tree, pid, false) != NULL;
}

void scan_processes(struct scan *scan, struct process_tree *tree)
{
    uint64_t before_ns = processor_ns();
    pid_list pids = {0};

    scan->began_ns = monotonic_ns();
    for (size_t i = tree->instances.count; i-- > 0;) {
        if (i < tree->instances.count)
            check_instance(tree, tree->instances.items[i]);
    }
    *LIST_ADD(pids) = tree->launched;
    for (size_t i = 0; i < tree->instances.count; i++) {
        if (!tree->instances.items[i]->is_launched)
            *LIST_ADD(pids) = tree->instances.items[i]->arrival.pid;
    }
    if (tree->settings.pid_namespace == 0)
        pids.count = 0;
    add_descendants(&pids);
    /* If the command has never had the agent, that has a remark of its own. */
    for (size_t i = !tree->has_agent; i < pids.count; i++) {
        if (pids.items[i] != getpid() && !is_watched(tree, pids.items[i]))
            sight_unwatched(&tree->unwatched, pids.items[i], NULL);
    }
    free(pids.items);
    scan->cost_ns = processor_ns() - before_ns;
}
