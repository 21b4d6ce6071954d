#include "host/run/slot_process.h"

#include "host/proc/processes.h"

#include <stdlib.h>
#include <unistd.h>

/* A fork is younger than its pool's first process, and has no other slot. */
static bool may_be_fork(const struct pool *pool, pid_t pid, const pid_list *watched)
{
    uint64_t start_time = is_proc_of_this_namespace() ? process_status(pid).start_time : 0;

    for (size_t i = 0; i < watched->count; i++) {
        if (watched->items[i] == pid)
            return false;
    }
    return pid > 1 && (start_time == 0 || start_time >= pool->start_time);
}

static pid_t search_for_fork(const struct pool *pool, uint32_t own_pid, const pid_list *watched)
{
    pid_list pids = {0};
    pid_t found = 0;

    for (size_t i = 0; i < watched->count && is_proc_of_this_namespace(); i++)
        *LIST_ADD(pids) = watched->items[i];
    add_descendants(&pids);
    for (size_t i = watched->count; i < pids.count && found == 0; i++) {
        pid_t pid = pids.items[i];

        if (innermost_id(pid, pid) == own_pid && may_be_fork(pool, pid, watched))
            found = pid;
    }
    free(pids.items);
    return found;
}

static struct arrival find_first_process(struct pool *pool, struct arrival arrival)
{
    /* A process that took a spare pool has found it in this process's /proc. */
    arrival.pid = pool->first_pid != 0 ? pool->first_pid : (pid_t)pool->header->first_pid;
    arrival.process = pool->first_pid != 0 ? pool->first_pidfd : open_pidfd(arrival.pid);
    pool->first_pidfd = -1;
    pool->is_local = (uint32_t)arrival.pid == pool->header->slots[0].pid;
    return arrival;
}

struct arrival find_slot_process(struct pool *pool, uint32_t slot, const pid_list *watched)
{
    uint32_t own_pid = pool->header->slots[slot].pid;
    struct arrival arrival = {KYMO_AGENT_POOL, 0, pool->header->slots[slot].parent, -1, -1};

    if (slot == 0)
        return find_first_process(pool, arrival);
    arrival.pid = pool->is_local && may_be_fork(pool, (pid_t)own_pid, watched)
                      ? (pid_t)own_pid
                      : search_for_fork(pool, own_pid, watched);
    arrival.process = arrival.pid != 0 ? open_pidfd(arrival.pid) : -1;
    return arrival;
}
