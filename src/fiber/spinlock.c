#include "fiber/spinlock.h"

#include "fiber/fatal.h"

#include <time.h>

/*
 * This is some tens of microseconds. A holder that has just woken misses every cache, and a sleep
 * takes longer still.
 */
#define SPINS 60000u
#define SLEEP_NS 50000

void kymo_spin_until_locked(spinlock *lock)
{
    /* Its holder may be a thread that only the parent has. */
    refuse_forked_child();
    for (unsigned tries = 0; kymo_load(&lock->is_held) != 0 ||
                             __atomic_exchange_n(&lock->is_held, 1, __ATOMIC_ACQUIRE) != 0;
         tries++) {
        /*
         * The holder has been preempted, so sleep. sched_yield would not let a holder of lower
         * priority run, and would give a busy group a whole time slice.
         */
        if (tries > SPINS)
            nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    }
}
