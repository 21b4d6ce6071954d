#include "agent/events/waiters.h"

#include "agent/events/lock_sums.h"
#include "format/lock_holders.h"
#include "format/monotonic.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

/* For later keys, glibc's pthread_setspecific allocates, and the caller may be the allocator. */
#define KEYS_WITHOUT_HEAP 32u

/* Before glibc 2.34, only a program that links libpthread has them. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

static pthread_key_t exit_key;
static bool has_exit_key;

static PER_THREAD struct {
    /* The thread owns entry `index` while the block has this id there. After a fork it does not. */
    uint32_t id;
    uint32_t index;
    /* The thread found no free entry, or has given its own back. */
    bool has_no_entry;
} self;

static void set_name(struct kymo_lock_thread *entry, const char *name)
{
    _Alignas(uint32_t) char padded[KYMO_SYSTEM_NAME_SIZE] = {0};

    memcpy(padded, name, strnlen(name, sizeof padded - 1));
    kymo_copy_shared(entry->name, padded, sizeof padded);
}

static struct kymo_lock_block *shared_block(void)
{
    return kymo_agent_sums(KYMO_LOCK_EVENTS);
}

__attribute__((noinline)) static struct kymo_lock_thread *claim_entry(struct kymo_lock_block *block)
{
    self.id = kymo_agent_thread_id();
    for (uint32_t i = 0; i < KYMO_LOCK_THREAD_TRIES; i++) {
        uint32_t index = (self.id + i) % KYMO_LOCK_THREADS;
        struct kymo_lock_thread *entry = &block->threads[index];

        /* Partner: leave_entry. */
        if (!__atomic_compare_exchange_n(&block->thread_ids[index], &(uint32_t){0}, self.id, false,
                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        self.index = index;
        kymo_store(&entry->handle, (uint64_t)pthread_self());
        set_name(entry, kymo_agent_thread_name());
        if (has_exit_key)
            pthread_setspecific(exit_key, entry);
        return entry;
    }
    self.has_no_entry = true;
    return NULL;
}

/* Returns NULL for a thread that has no entry. Its waits are still summed. */
static struct kymo_lock_thread *own_entry(void)
{
    struct kymo_lock_block *shared = shared_block();

    if (shared == NULL || self.has_no_entry)
        return NULL;
    if (self.id != 0 && kymo_load(&shared->thread_ids[self.index]) == self.id)
        return &shared->threads[self.index];
    return claim_entry(shared);
}

/*
 * Runs as a thread exits, and ends a cancelled wait. A cleanup handler would dangle if a signal
 * handler jumped past it.
 */
static void leave_entry(void *unused)
{
    struct kymo_lock_thread *entry = own_entry();

    (void)unused;
    if (entry == NULL)
        return;

    struct kymo_wait wait = entry->wait;

    if (wait.lock != 0)
        end_wait(&wait, WAIT_CUT_SHORT);
    kymo_store(&entry->handle, 0);
    if (entry->held_count != 0)
        return;
    self.has_no_entry = true;
    kymo_store_release(&shared_block()->thread_ids[self.index], 0);
}

__attribute__((constructor)) static void start(void)
{
    has_exit_key = pthread_key_create != NULL && pthread_key_create(&exit_key, leave_entry) == 0 &&
                   exit_key < KEYS_WITHOUT_HEAP;
    kymo_agent_share(KYMO_LOCK_EVENTS);
}

/* Returns the new count. */
static uint32_t drop_held(struct kymo_lock_thread *entry, uint32_t index, uint32_t count)
{
    for (uint32_t i = index; i + 1 < count; i++) {
        kymo_store(&entry->held[i].code, entry->held[i + 1].code);
        kymo_store(&entry->held[i].lock, entry->held[i + 1].lock);
    }
    kymo_store(&entry->held_count, count - 1);
    return count - 1;
}

void note_taken(uintptr_t lock, uintptr_t code)
{
    struct kymo_lock_thread *entry = own_entry();

    if (entry == NULL)
        return;

    uint32_t count = kymo_load(&entry->held_count);

    /* The oldest is the likeliest to have been released by another thread. */
    if (count >= KYMO_HELD_LOCKS)
        count = drop_held(entry, 0, KYMO_HELD_LOCKS);
    kymo_store(&entry->held[count].code, code);
    kymo_store(&entry->held[count].lock, lock);
    /* Partner: kymo_taken_at. */
    kymo_store_release(&entry->held_count, count + 1);
}

void note_released(uintptr_t lock)
{
    struct kymo_lock_thread *entry = own_entry();
    uint32_t count = entry != NULL ? kymo_load(&entry->held_count) : 0;

    for (uint32_t i = count; i-- > 0 && i < KYMO_HELD_LOCKS;) {
        if (entry->held[i].lock == lock) {
            drop_held(entry, i, count);
            return;
        }
    }
}

void begin_wait(struct kymo_wait *wait, uint32_t owner)
{
    struct kymo_lock_thread *entry = own_entry();
    const struct kymo_lock_block *shared = shared_block();

    /* A mutex with no owner is just changing hands, but readers are never a lock's owner. */
    if (shared != NULL && owner != 0)
        wait->holder = kymo_describe_holder(shared, wait->lock, owner);
    else if (shared != NULL && wait->kind == KYMO_RWLOCK)
        wait->holder = kymo_find_holder(shared, wait->lock);

    const struct kymo_item items[] = {{KYMO_EVENT_THREAD_QUEUE_ENQUEUE, wait->lock},
                                      {KYMO_EVENT_CALLER, wait->code},
                                      {KYMO_EVENT_ARG_0, wait->holder.thread},
                                      {KYMO_EVENT_LINE, wait->holder.code}};

    /* A code address in an event also makes the recorder note its module, for the report. */
    record_items(items, wait->holder.code != 0 ? 4 : wait->holder.thread != 0 ? 3 : 2);
    /* Where nothing is recorded, reading the clock may be fatal. */
    wait->since_ns = shared != NULL ? monotonic_ns() : 0;
    if (entry == NULL)
        return;

    struct kymo_wait unpublished = *wait;

    unpublished.lock = 0;
    kymo_copy_shared(&entry->wait, &unpublished, sizeof unpublished);
    /* Partner: gather_open_waits. */
    kymo_store_release(&entry->wait.lock, wait->lock);
}

void end_wait(const struct kymo_wait *wait, enum wait_outcome outcome)
{
    struct kymo_lock_thread *entry = own_entry();
    struct kymo_lock_block *shared = shared_block();

    if (entry != NULL)
        kymo_store(&entry->wait.lock, 0);
    if (shared != NULL && wait->since_ns != 0 && outcome != WAIT_REFUSED)
        add_wait(shared, wait, monotonic_ns() - wait->since_ns);
    RECORD({outcome == WAIT_GRANTED ? KYMO_EVENT_THREAD_QUEUE_SURRENDER
                                    : KYMO_EVENT_THREAD_QUEUE_EXTRACT,
            wait->lock});
}

/* A holder may never call again, so its name is kept up to date as it changes. */

INTERPOSE(int, pthread_setname_np, pthread_t thread, const char *name)
{
    int result = NEXT(pthread_setname_np)(thread, name);
    struct kymo_lock_block *shared = shared_block();

    for (uint32_t i = 0; result == 0 && shared != NULL && i < KYMO_LOCK_THREADS; i++) {
        if (kymo_load(&shared->thread_ids[i]) != 0 &&
            kymo_load(&shared->threads[i].handle) == (uint64_t)thread)
            set_name(&shared->threads[i], name);
    }
    return result;
}

INTERPOSE(int, prctl, int option, ...)
{
    va_list list;

    va_start(list, option);

    unsigned long first = va_arg(list, unsigned long);
    unsigned long second = va_arg(list, unsigned long);
    unsigned long third = va_arg(list, unsigned long);
    int result = NEXT(prctl)(option, first, second, third, va_arg(list, unsigned long));
    struct kymo_lock_thread *entry = option == PR_SET_NAME && result == 0 ? own_entry() : NULL;

    va_end(list);
    if (entry != NULL)
        set_name(entry, (const char *)first);
    return result;
}
