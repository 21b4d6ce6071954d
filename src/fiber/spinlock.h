/* A lock for a few instructions' work. Letting go is a plain store, so those who wait must poll. */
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
HOT void announce_acquire(void *address)
{
    if (unlikely(__tsan_acquire != NULL))
        __tsan_acquire(address);
}

HOT void announce_release(void *address)
{
    if (unlikely(__tsan_release != NULL))
        __tsan_release(address);
}

void kymo_spin_until_locked(spinlock *lock);

/* These two are for where it is known that no sanitizer is in the process. They are partners. */
HOT bool spin_try_unannounced(spinlock *lock)
{
    return __atomic_exchange_n(&lock->is_held, 1, __ATOMIC_ACQUIRE) == 0;
}

HOT void spin_unlock_unannounced(spinlock *lock)
{
    kymo_store_release(&lock->is_held, 0);
}

HOT void spin_lock(spinlock *lock)
{
    if (unlikely(!spin_try_unannounced(lock)))
        kymo_spin_until_locked(lock);
    announce_acquire(lock);
}

HOT void spin_unlock(spinlock *lock)
{
    announce_release(lock);
    spin_unlock_unannounced(lock);
}

#endif
