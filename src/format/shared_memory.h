/* Loads and stores of memory that a writer and a reader use at the same time. */
#ifndef KYMO_FORMAT_SHARED_MEMORY_H
#define KYMO_FORMAT_SHARED_MEMORY_H

#include "format/target.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t __attribute__((may_alias)) kymo_any_word;

#define kymo_load(source) __atomic_load_n(source, __ATOMIC_RELAXED)
#define kymo_store(target, value) __atomic_store_n(target, value, __ATOMIC_RELAXED)

#if KYMO_ONE_CORE
/* Its own interrupts see its accesses in order, so only the compiler needs holding back. */
#define kymo_fence_acquire() __atomic_signal_fence(__ATOMIC_ACQUIRE)
#define kymo_fence_release() __atomic_signal_fence(__ATOMIC_RELEASE)
#define kymo_load_acquire(source)                                                                  \
    __extension__({                                                                                \
        __auto_type loaded_ = kymo_load(source);                                                   \
        kymo_fence_acquire();                                                                      \
        loaded_;                                                                                   \
    })
#define kymo_store_release(target, value) (kymo_fence_release(), kymo_store(target, value))
#else
#define kymo_load_acquire(source) __atomic_load_n(source, __ATOMIC_ACQUIRE)
#define kymo_store_release(target, value) __atomic_store_n(target, value, __ATOMIC_RELEASE)
#define kymo_fence_acquire() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define kymo_fence_release() __atomic_thread_fence(__ATOMIC_RELEASE)
#endif

/* For a word that, with one core, cannot change under the caller. */
#define kymo_load_own(source) (KYMO_ONE_CORE ? *(source) : kymo_load(source))

#define kymo_high_half(of_64) ((kymo_any_word *)(of_64) + (__BYTE_ORDER__ != __ORDER_BIG_ENDIAN__))
#define kymo_low_half(of_64) ((kymo_any_word *)(of_64) + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))

#if UINTPTR_MAX > UINT32_MAX
#define kymo_load_64(source) kymo_load(source)
#define kymo_store_64(target, value) kymo_store(target, value)
#else
/* A 32-bit target has no such instruction, so load until an interrupt has not come in between. */
uint64_t kymo_load_64(const volatile uint64_t *source);
#define kymo_store_64(target, value) ((void)(*(volatile uint64_t *)(target) = (value)))
#endif

/* Copies aligned words that may change meanwhile. The caller finds out afterwards if they did. */
static inline void kymo_copy_shared(void *target, const void *source, size_t size)
{
    for (size_t i = 0; i < size / 4; i++)
        kymo_store((kymo_any_word *)target + i, kymo_load((const kymo_any_word *)source + i));
}

/* The version after this one. Its low bit picks the copy for the writer to fill. */
KYMO_FOLDED uint32_t kymo_next_version(const uint32_t *version)
{
    /* A reader that sees any store to that copy must also see the version that retired it. */
    kymo_fence_release();
    return kymo_load(version) + 1;
}

/* Makes `state` the copy in force. There is one writer. Partner: kymo_read_committed. */
static inline void kymo_commit(uint32_t *version, void *copies, const void *state, size_t size)
{
    uint32_t next = kymo_next_version(version);

    kymo_copy_shared((uint8_t *)copies + (next & 1) * size, state, size);
    kymo_store_release(version, next);
}

/*
 * Reads the copy in force, and never waits for the writer. False if the writer got in the way of
 * every try. Partner: kymo_commit.
 */
static inline bool kymo_read_committed(const uint32_t *version, const void *copies, void *state,
                                       size_t size)
{
    for (uint32_t tries = 0; tries < 100000; tries++) {
        uint32_t before = kymo_load_acquire(version);

        kymo_copy_shared(state, (const uint8_t *)copies + (before & 1) * size, size);
        kymo_fence_acquire();
        if (kymo_load(version) == before)
            return true;
    }
    return false;
}

#endif
