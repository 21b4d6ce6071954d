#include "pool.h"

#include "format/decimal.h"
#include "format/process_text.h"
#include "format/shared_memory.h"
#include "handover.h"
#include "lines.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Vacant slots take address space but no memory. They may take 1/32 of a limit on it. */
#define PARTS_OF_ADDRESS_SPACE 32u

/* Under a filter, the slots cannot be kept out of a core file. */
#define CONFINED_SLOTS 32u

struct kymo_pool *kymo_pool;

/* These are private copies, since any process of the pool can overwrite its header. */
static uint64_t slot_bytes;
static uint32_t slot_count;
static uint32_t own_slot;

/* This file makes raw system calls, so that neither the agent nor a sanitizer intercepts them. */

static uint64_t limit_on(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    syscall(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

static uint32_t slots_within(uint64_t bytes, uint32_t most)
{
    uint64_t count = bytes / slot_bytes;

    return count < most ? (uint32_t)count : most;
}

static uint8_t *slot_memory(uint32_t slot)
{
    return (uint8_t *)kymo_pool + kymo_slot_offset(slot_bytes, slot);
}

/* An emulator may have less address space than the limit says, so this settles for fewer slots. */
static struct kymo_pool *map_slots(long file, uint32_t count)
{
    for (; count > 0; count /= 2) {
        long memory = syscall(SYS_mmap, NULL, kymo_slot_offset(slot_bytes, count),
                              PROT_READ | PROT_WRITE, MAP_SHARED, file, 0L);

        slot_count = count;
        if (memory != -1)
            return (struct kymo_pool *)memory;
    }
    return NULL;
}

static void unmap(struct kymo_pool *pool)
{
    if (pool != NULL)
        syscall(SYS_munmap, pool, kymo_slot_offset(slot_bytes, slot_count));
}

/* Going past a limit on file size raises SIGXFSZ. The seal keeps SIGBUS from both sides. */
static struct kymo_pool *make_pool(uint32_t count)
{
    uint64_t size = kymo_slot_offset(slot_bytes, count);
    long file = limit_on(RLIMIT_FSIZE) >= size
                    ? syscall(SYS_memfd_create, KYMO_POOL_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING)
                    : -1;

    if (file < 0)
        return NULL;

    struct kymo_pool *pool = syscall(SYS_ftruncate, file, size) == 0 &&
                                     syscall(SYS_fcntl, file, F_ADD_SEALS, F_SEAL_SHRINK) == 0
                                 ? map_slots(file, count)
                                 : NULL;

    if (pool != NULL && !kymo_send_to_command((int)file, KYMO_AGENT_POOL)) {
        unmap(pool);
        pool = NULL;
    }
    syscall(SYS_close, file);
    return pool;
}

static struct kymo_pool *take_spare(const char *path, uint32_t count)
{
    /* The C library opens with the same system call as its loader. */
    long file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct {
        char token[KYMO_RUN_TOKEN_SIZE];
        uint64_t file_size;
        uint32_t is_taken;
    } start = {{0}, 0, 0};

    if (file < 0)
        return NULL;

    bool is_spare = syscall(SYS_read, file, &start, sizeof start) == sizeof start &&
                    memcmp(start.token, kymo_command.token, sizeof start.token) == 0 &&
                    start.file_size > KYMO_POOL_ALIGNMENT && start.is_taken == 0;
    struct kymo_pool *pool =
        is_spare ? map_slots(file, slots_within(start.file_size - KYMO_POOL_ALIGNMENT, count))
                 : NULL;

    syscall(SYS_close, file);
    /* Partner: find_taken_spares in the command. */
    if (pool == NULL || __atomic_exchange_n(&pool->is_taken, 1, __ATOMIC_ACQ_REL) == 0)
        return pool;
    unmap(pool);
    return NULL;
}

static void check_name(char *name, void *is_watcher)
{
    *(bool *)is_watcher = strcmp(name, KYMO_WATCHER_NAME) == 0;
}

static struct kymo_pool *find_spare(uint32_t count)
{
    char path[sizeof "/proc//comm" + 2 * KYMO_DECIMAL_SIZE] = "/proc/";
    char *end = kymo_put_decimal(path + strlen(path), kymo_command.settings[KYMO_RUN_WATCHER]);
    struct kymo_pool *pool = NULL;
    bool is_watcher = false;

    /* In another /proc, or once the watcher has gone, its pid may be another program's. */
    memcpy(end, "/comm", sizeof "/comm");
    kymo_each_line(path, check_name, &is_watcher);
    memcpy(end, "/fd/", sizeof "/fd/");
    for (uint32_t i = 0; is_watcher && pool == NULL && i < KYMO_SPARE_POOLS; i++) {
        kymo_put_decimal(end + strlen("/fd/"), kymo_command.settings[KYMO_RUN_FIRST_SPARE] + i);
        pool = take_spare(path, count);
    }
    return pool;
}

static void take_limit(char *line, void *bytes)
{
    const char *value = kymo_status_value(line, "Max address space");

    if (value != NULL && *(value += strspn(value, " ")) != 'u')
        *(uint64_t *)bytes = kymo_take_decimal(&value);
}

bool kymo_map_pool(uint64_t slot_size, bool may_call)
{
    uint64_t address_space = may_call ? limit_on(RLIMIT_AS) : RLIM_INFINITY;

    slot_bytes = slot_size;
    if (!may_call)
        kymo_each_line("/proc/self/limits", take_limit, &address_space);

    uint32_t count = 1 + slots_within(address_space / PARTS_OF_ADDRESS_SPACE,
                                      (may_call ? KYMO_POOL_SLOTS : CONFINED_SLOTS) - 1);

    kymo_pool = may_call ? make_pool(count) : NULL;
    if (kymo_pool == NULL)
        kymo_pool = find_spare(count);
    if (may_call && kymo_pool != NULL)
        syscall(SYS_madvise, slot_memory(1), (slot_count - 1) * slot_bytes, MADV_DONTDUMP);
    return kymo_pool != NULL;
}

struct kymo_pool_slot *kymo_claim_slot(uint8_t **memory)
{
    for (uint32_t i = 0; i < slot_count; i++) {
        uint32_t *state = &kymo_pool->slots[i].state;

        /* Partner: free_slot in the command, which has emptied the memory. */
        if (kymo_load(state) == KYMO_SLOT_VACANT &&
            __atomic_compare_exchange_n(state, &(uint32_t){KYMO_SLOT_VACANT}, KYMO_SLOT_CLAIMED,
                                        false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            own_slot = i;
            *memory = slot_memory(i);
            return &kymo_pool->slots[i];
        }
    }
    return NULL;
}

static void unmap_slots(uint32_t first, uint32_t end)
{
    if (first < end)
        syscall(SYS_munmap, slot_memory(first), (end - first) * slot_bytes);
}

void kymo_shrink_pool(uint64_t bytes)
{
    if (kymo_pool == NULL || slot_count == 0)
        return;

    uint32_t before = slot_count;
    uint32_t kept = 1 + slots_within(bytes / PARTS_OF_ADDRESS_SPACE, before - 1);

    slot_count = kept;
    unmap_slots(kept, own_slot < before ? own_slot : before);
    unmap_slots(own_slot < kept ? kept : own_slot + 1, before);
}

void kymo_unmap_slots(void)
{
    unmap_slots(0, slot_count);
    if (own_slot >= slot_count)
        unmap_slots(own_slot, own_slot + 1);
    slot_count = 0;
}
