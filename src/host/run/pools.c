#include "host/run/pools.h"

#include "format/monotonic.h"
#include "format/shared_memory.h"
#include "host/proc/processes.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A spare pool is large enough for any agent. It takes memory only where it is written. */
#define SPARE_BYTES (UINT64_C(1) << 40)

#define LINGER_NS UINT64_C(5000000000)

/* After a pool registers, kymo polls quickly for its first slot for a time, and later gives up. */
#define STARTING_NS 20000000u
#define FIRST_SLOT_TIMEOUT_NS UINT64_C(60000000000)

struct lingering_slot {
    uint32_t slot;
    uint64_t until_ns;
};

static void close_pool(struct pool *pool)
{
    if (pool == NULL)
        return;
    munmap(pool->header, KYMO_POOL_ALIGNMENT);
    close(pool->descriptor);
    if (pool->first_pidfd >= 0)
        close(pool->first_pidfd);
    free(pool->lingering.items);
    free(pool);
}

/*
 * Takes over the descriptor. The seal keeps a process from shrinking it, which would raise SIGBUS.
 */
static struct pool *open_pool(int descriptor)
{
    struct stat status;
    int seals = fcntl(descriptor, F_GET_SEALS);
    void *header =
        seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstat(descriptor, &status) == 0 &&
                status.st_size > KYMO_POOL_ALIGNMENT
            ? mmap(NULL, KYMO_POOL_ALIGNMENT, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
            : MAP_FAILED;

    if (header == MAP_FAILED) {
        close(descriptor);
        return NULL;
    }

    struct pool *pool = allocate(1, sizeof *pool);

    pool->descriptor = descriptor;
    pool->file_size = (uint64_t)status.st_size;
    pool->header = header;
    pool->first_pidfd = -1;
    pool->released_ns = monotonic_ns();
    return pool;
}

/* A spare pool gets a duplicate descriptor with a fixed number, which the next spare takes over. */
static void make_spare(struct pools *pools, uint32_t index)
{
    int file = memfd_create(KYMO_POOL_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    /* Going past the limit raises SIGXFSZ. */
    getrlimit(RLIMIT_FSIZE, &limit);
    if (ftruncate(file, (off_t)(limit.rlim_cur < SPARE_BYTES ? limit.rlim_cur : SPARE_BYTES)) == 0)
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK);

    struct pool *pool = pools->spares[index] = open_pool(file);

    if (pool == NULL)
        return;
    memcpy(pool->header->token, pools->token, KYMO_RUN_TOKEN_SIZE);
    pool->header->file_size = pool->file_size;
    dup3(file, pools->first_spare + (int)index, O_CLOEXEC);
}

/* Reserves the first range of free descriptors that is long enough for the spare pools. */
static int reserve_descriptors(void)
{
    int first = 0;

    for (int next = 0; next - first < (int)KYMO_SPARE_POOLS; next++) {
        if (fcntl(next, F_GETFD) >= 0)
            first = next + 1;
    }
    for (int i = 0; i < (int)KYMO_SPARE_POOLS; i++)
        fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, first + i);
    return first;
}

void pools_open(struct pools *pools, const char *token)
{
    *pools = (struct pools){.token = token, .first_spare = reserve_descriptors()};
    for (uint32_t i = 0; i < KYMO_SPARE_POOLS; i++)
        make_spare(pools, i);
}

void pools_close(struct pools *pools)
{
    for (uint32_t i = 0; i < KYMO_SPARE_POOLS; i++) {
        close_pool(pools->spares[i]);
        close(pools->first_spare + (int)i);
    }
    for (size_t i = 0; i < pools->list.count; i++)
        close_pool(pools->list.items[i]);
    free(pools->list.items);
}

uint32_t find_taken_spares(const struct pools *pools, bool is_thorough)
{
    uint32_t taken = 0;

    /* Partner: take_spare in the agent. */
    for (uint32_t i = 0; i < KYMO_SPARE_POOLS && (i == 0 || taken != 0 || is_thorough); i++) {
        if (pools->spares[i] != NULL && kymo_load_acquire(&pools->spares[i]->header->is_taken) != 0)
            taken |= 1u << i;
    }
    return taken;
}

void adopt_spares(struct pools *pools, uint32_t taken)
{
    for (uint32_t i = 0; i < KYMO_SPARE_POOLS; i++) {
        if ((taken >> i & 1) == 0)
            continue;
        pools->spares[i]->released_ns = monotonic_ns();
        *LIST_ADD(pools->list) = pools->spares[i];
        make_spare(pools, i);
    }
}

void adopt_pool(struct pools *pools, const struct registration *registration)
{
    struct pool *pool = registration->memory_fd >= 0 ? open_pool(registration->memory_fd) : NULL;

    if (pool == NULL) {
        pools->missed++;
        close(registration->pidfd);
        return;
    }
    pool->first_pid = registration->pid;
    pool->first_pidfd = registration->pidfd;
    *LIST_ADD(pools->list) = pool;
}

static bool is_within_file(const struct pool *pool, uint32_t slot)
{
    return pool->slot_size % KYMO_POOL_ALIGNMENT == 0 && pool->sums_offset < pool->slot_size &&
           pool->sums_offset % KYMO_POOL_ALIGNMENT == 0 &&
           pool->slot_size <= (pool->file_size - KYMO_POOL_ALIGNMENT) / (slot + 1);
}

bool find_new_slot(struct pool *pool, uint32_t *slot)
{
    /* Partner of both loads: start_in_slot in the agent. */
    uint32_t ready = kymo_load_acquire(&pool->header->arrivals);

    for (uint32_t i = 0; ready != pool->ready_seen && i < KYMO_POOL_SLOTS; i++) {
        if (pool->is_found[i] ||
            kymo_load_acquire(&pool->header->slots[i].state) != KYMO_SLOT_READY)
            continue;
        if (i == 0) {
            pool->slot_size = pool->header->slot_size;
            pool->sums_offset = pool->header->sums_offset;
        }
        if (!is_within_file(pool, i))
            break;
        pool->is_found[i] = true;
        pool->slots_in_use++;
        pool->ready_seen++;
        *slot = i;
        return true;
    }
    pool->ready_seen = ready;
    return false;
}

static void free_slot(struct pool *pool, uint32_t slot)
{
    if (fallocate(pool->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)kymo_slot_offset(pool->slot_size, slot), (off_t)pool->slot_size) != 0)
        return;
    pool->is_found[slot] = false;
    pool->header->slots[slot].exit_code = pool->header->slots[slot].dropped_writes = 0;
    pool->header->slots[slot].has_stopped = 0;
    /* Partners: kymo_claim_slot and kymo_can_record in the agent. */
    kymo_store_release(&pool->header->slots[slot].state, KYMO_SLOT_VACANT);
    __atomic_fetch_add(&pool->header->departures, 1, __ATOMIC_RELEASE);
}

void release_slot(struct pool *pool, uint32_t slot, bool has_left, bool lingers)
{
    pool->slots_in_use--;
    pool->released_ns = monotonic_ns();
    /* The first slot is never reused, which saves work for a program that does not fork. */
    if (has_left && slot != 0 && lingers)
        *LIST_ADD(pool->lingering) = (struct lingering_slot){slot, pool->released_ns + LINGER_NS};
    else if (has_left && slot != 0)
        free_slot(pool, slot);
}

/* After a failed fork the counts never agree, so a missing child is awaited only for a while. */
static bool is_pool_unused(const struct pool *pool, uint64_t now_ns)
{
    if (!pool->is_found[0])
        return now_ns - pool->released_ns > FIRST_SLOT_TIMEOUT_NS &&
               poll(&(struct pollfd){pool->first_pidfd, POLLIN, 0}, 1, 0) + (pool->first_pidfd < 0);
    if (pool->slots_in_use != 0)
        return false;

    /* Partner: kymo_start_in_child, which adds to `arrivals` before `children`. */
    uint32_t children = kymo_load_acquire(&pool->header->children);

    return kymo_load(&pool->header->arrivals) == pool->ready_seen &&
           (children == kymo_load(&pool->header->forks) || now_ns - pool->released_ns > LINGER_NS);
}

bool collect_pools(struct pools *pools)
{
    uint64_t now_ns = monotonic_ns();
    bool is_starting = false;
    size_t kept = 0;

    for (size_t i = 0; i < pools->list.count; i++) {
        struct pool *pool = pools->list.items[i];
        struct lingering_slot *lingering = pool->lingering.items;

        while (pool->lingering.count != 0 && lingering->until_ns <= now_ns) {
            free_slot(pool, lingering->slot);
            memmove(lingering, lingering + 1, --pool->lingering.count * sizeof *lingering);
        }
        is_starting |= !pool->is_found[0] && now_ns - pool->released_ns < STARTING_NS;
        if (is_pool_unused(pool, now_ns))
            close_pool(pool);
        else
            pools->list.items[kept++] = pool;
    }
    pools->list.count = kept;
    return is_starting;
}

/* A forked child is younger than its pool's first process, and has no other slot. */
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

static struct registration find_first_process(struct pool *pool, struct registration registration)
{
    /*
     * A process that took a spare pool shares kymo's /proc, so the pid that it wrote is valid here.
     */
    registration.pid = pool->first_pid != 0 ? pool->first_pid : (pid_t)pool->header->first_pid;
    registration.pidfd = pool->first_pid != 0 ? pool->first_pidfd : open_pidfd(registration.pid);
    pool->first_pidfd = -1;
    pool->is_local = (uint32_t)registration.pid == pool->header->slots[0].pid;
    return registration;
}

struct registration find_slot_process(struct pool *pool, uint32_t slot, const pid_list *watched)
{
    uint32_t own_pid = pool->header->slots[slot].pid;
    struct registration registration = {KYMO_AGENT_POOL, 0, pool->header->slots[slot].parent, -1,
                                        -1};

    if (slot == 0)
        return find_first_process(pool, registration);
    registration.pid = pool->is_local && may_be_fork(pool, (pid_t)own_pid, watched)
                           ? (pid_t)own_pid
                           : search_for_fork(pool, own_pid, watched);
    registration.pidfd = registration.pid != 0 ? open_pidfd(registration.pid) : -1;
    return registration;
}
