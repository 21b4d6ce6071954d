#include "host/run/pools.h"

#include "format/monotonic.h"
#include "format/shared_memory.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room for any agent's slots. A file takes memory only where it is written. */
#define SPARE_BYTES (UINT64_C(1) << 40)

#define LINGER_NS UINT64_C(5000000000)

/* A process is expected for so long after its pool, and a pool's first process for this at most. */
#define STARTING_NS 20000000u
#define FIRST_SLOT_PATIENCE_NS UINT64_C(60000000000)

struct resting_slot {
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
    free(pool->resting.items);
    free(pool);
}

/* Takes over the descriptor. The seal keeps a process from raising SIGBUS here. */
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

/* Its descriptor of the fixed number is a second one, which the next spare takes over. */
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

/* Takes the first row of free numbers that is long enough. */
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

void adopt_pool(struct pools *pools, const struct arrival *arrival)
{
    struct pool *pool = arrival->memory >= 0 ? open_pool(arrival->memory) : NULL;

    if (pool == NULL) {
        pools->missed++;
        close(arrival->process);
        return;
    }
    pool->first_pid = arrival->pid;
    pool->first_pidfd = arrival->process;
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
    uint32_t arrivals = kymo_load_acquire(&pool->header->arrivals);

    for (uint32_t i = 0; arrivals != pool->arrivals_seen && i < KYMO_POOL_SLOTS; i++) {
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
        pool->members++;
        pool->arrivals_seen++;
        *slot = i;
        return true;
    }
    pool->arrivals_seen = arrivals;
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
    pool->members--;
    pool->released_ns = monotonic_ns();
    /* The first slot is never used again, which saves the work where there is no other. */
    if (has_left && slot != 0 && lingers)
        *LIST_ADD(pool->resting) = (struct resting_slot){slot, pool->released_ns + LINGER_NS};
    else if (has_left && slot != 0)
        free_slot(pool, slot);
}

/* A fork that failed leaves the counts apart for good, so its child is awaited only for a while. */
static bool pool_is_spent(const struct pool *pool, uint64_t now_ns)
{
    if (!pool->is_found[0])
        return now_ns - pool->released_ns > FIRST_SLOT_PATIENCE_NS &&
               poll(&(struct pollfd){pool->first_pidfd, POLLIN, 0}, 1, 0) + (pool->first_pidfd < 0);
    if (pool->members != 0)
        return false;

    /* Partner: kymo_start_in_child, which counts an arrival first. */
    uint32_t children = kymo_load_acquire(&pool->header->children);

    return kymo_load(&pool->header->arrivals) == pool->arrivals_seen &&
           (children == kymo_load(&pool->header->forks) || now_ns - pool->released_ns > LINGER_NS);
}

bool tend_pools(struct pools *pools)
{
    uint64_t now_ns = monotonic_ns();
    bool is_starting = false;
    size_t kept = 0;

    for (size_t i = 0; i < pools->list.count; i++) {
        struct pool *pool = pools->list.items[i];
        struct resting_slot *resting = pool->resting.items;

        while (pool->resting.count != 0 && resting->until_ns <= now_ns) {
            free_slot(pool, resting->slot);
            memmove(resting, resting + 1, --pool->resting.count * sizeof *resting);
        }
        is_starting |= !pool->is_found[0] && now_ns - pool->released_ns < STARTING_NS;
        if (pool_is_spent(pool, now_ns))
            close_pool(pool);
        else
            pools->list.items[kept++] = pool;
    }
    pools->list.count = kept;
    return is_starting;
}
