#include "fiber/spinlock.h"

#include "fiber/fatal.h"

#include <time.h>

/* Some tens of microseconds: a holder that has just woken misses every cache, and a nap is long. */
#define SPINS 60000u
#define NAP_NS 50000

void kymo_spin_until_locked(spinlock *lock)
{
    /* Its holder may be a thread that only the parent has. */
    refuse_forked_child();
    for (unsigned tries = 0; kymo_load(&lock->is_held) != 0 ||
                             __atomic_exchange_n(&lock->is_held, 1, __ATOMIC_ACQUIRE) != 0;
         tries++) {
        /*
         * The holder has lost its processor. Yielding would give none to a holder of lower
         * priority, and a whole time slice to a busy group, while a sleeper soon has its processor
         * back.
         */
        if (tries > SPINS)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}
