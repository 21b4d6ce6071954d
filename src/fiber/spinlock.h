/* A lock for a few instructions' work. Unlocking is a plain store, so waiters must poll. */
#ifndef KYMO_FIBER_SPINLOCK_H
#define KYMO_FIBER_SPINLOCK_H

#include "format/shared_memory.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define HOT static inline __attribute__((always_inline))

#define CACHE_LINE 64u

typedef struct {
    uint32_t is_held;
} spinlock;

__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);
__attribute__((weak, visibility("default"))) void __tsan_release(void *address);

/* A program's ThreadSanitizer cannot see this library's atomics, and would report false races. */
HOT void tsan_acquire(void *address)
{
    if (unlikely(__tsan_acquire != NULL))
        __tsan_acquire(address);
}

HOT void tsan_release(void *address)
{
    if (unlikely(__tsan_release != NULL))
        __tsan_release(address);
}

void kymo_spin_until_locked(spinlock *lock);

/*
 * These two tell TSan nothing, so use them only with no sanitizer in the process. They are
 * partners.
 */
HOT bool raw_spin_trylock(spinlock *lock)
{
    return __atomic_exchange_n(&lock->is_held, 1, __ATOMIC_ACQUIRE) == 0;
}

HOT void raw_spin_unlock(spinlock *lock)
{
    kymo_store_release(&lock->is_held, 0);
}

HOT void spin_lock(spinlock *lock)
{
    if (unlikely(!raw_spin_trylock(lock)))
        kymo_spin_until_locked(lock);
    tsan_acquire(lock);
}

HOT void spin_unlock(spinlock *lock)
{
    tsan_release(lock);
    raw_spin_unlock(lock);
}

#endif
