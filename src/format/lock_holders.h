/* Who holds a lock: asked by a thread that is about to wait, and by the command at the end. */
#ifndef KYMO_FORMAT_LOCK_HOLDERS_H
#define KYMO_FORMAT_LOCK_HOLDERS_H

#include "format/shared_memory.h"
#include "format/usage.h"

#include <stdbool.h>

/* A thread's entry is among this many, from the one that its id picks. */
#define KYMO_LOCK_THREAD_TRIES 64u

/* Idle workers wait on the others, which nobody holds. */
static inline bool kymo_has_holder(uint64_t kind)
{
    return kind == KYMO_MUTEX || kind == KYMO_RWLOCK;
}

/* Where the thread took the lock, or 0. Its list may be changing, which at worst loses that. */
static inline uint64_t kymo_taken_at(const struct kymo_lock_thread *thread, uint64_t lock)
{
    /* Partner: note_taken. */
    uint32_t count = kymo_load_acquire(&thread->held_count);

    for (uint32_t i = 0; i < count && i < KYMO_HELD_LOCKS; i++) {
        if (kymo_load_64(&thread->held[i].lock) == lock)
            return kymo_load_64(&thread->held[i].code);
    }
    return 0;
}

static inline struct kymo_party kymo_party_at(const struct kymo_lock_block *block, uint32_t index,
                                              uint64_t code)
{
    struct kymo_party party = {code, kymo_load(&block->thread_ids[index]), {0}};

    kymo_copy_shared(party.name, block->threads[index].name, sizeof party.name);
    return party;
}

/* For a holder whose id is known. */
static inline struct kymo_party kymo_describe_holder(const struct kymo_lock_block *block,
                                                     uint64_t lock, uint32_t id)
{
    for (uint32_t i = 0; i < KYMO_LOCK_THREAD_TRIES; i++) {
        uint32_t index = (id + i) % KYMO_LOCK_THREADS;

        if (kymo_load(&block->thread_ids[index]) == id)
            return kymo_party_at(block, index, kymo_taken_at(&block->threads[index], lock));
    }
    return (struct kymo_party){.thread = id};
}

/* Asks every thread. Of several readers it gives one. */
static inline struct kymo_party kymo_find_holder(const struct kymo_lock_block *block, uint64_t lock)
{
    for (uint32_t i = 0; i < KYMO_LOCK_THREADS; i++) {
        uint64_t code =
            kymo_load(&block->thread_ids[i]) != 0 ? kymo_taken_at(&block->threads[i], lock) : 0;

        if (code != 0)
            return kymo_party_at(block, i, code);
    }
    return (struct kymo_party){0};
}

#endif
