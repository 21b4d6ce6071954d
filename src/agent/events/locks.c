/* libkymo-agent-locks.so: mutexes and rwlocks. A call tries the lock first, to see if it must wait.
 */
#include "agent/events/waiters.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <threads.h>

/* Bits of a glibc mutex's kind, which static initialisers and shared memory keep fixed. */
#define TYPE_BITS 3
#define ROBUST_BIT 16

static int note_result(uintptr_t lock, uintptr_t code, int result)
{
    if (result == 0 || result == EOWNERDEAD)
        note_taken(lock, code);
    return result;
}

/* Finishes a call that may have waited, and returns its result. */
static int finish_lock_call(const struct kymo_wait *wait, int result)
{
    note_result(wait->lock, wait->code, result);
    if (wait->since_ns != 0)
        end_wait(wait, result == 0 || result == EOWNERDEAD     ? WAIT_GRANTED
                       : result == EDEADLK || result == EINVAL ? WAIT_REFUSED
                                                               : WAIT_CUT_SHORT);
    return result;
}

static int note_unlock(const void *lock, int result)
{
    note_released((uintptr_t)lock);
    return result;
}

INTERPOSE(int, pthread_mutex_trylock, pthread_mutex_t *mutex)
{
    return note_result((uintptr_t)mutex, CALL_SITE, NEXT(pthread_mutex_trylock)(mutex));
}

INTERPOSE(int, pthread_mutex_unlock, pthread_mutex_t *mutex)
{
    return note_unlock(mutex, NEXT(pthread_mutex_unlock)(mutex));
}

/* True if it took the mutex. If not, the wait has begun, unless the call will not have to wait. */
static bool try_mutex(struct kymo_wait *wait, pthread_mutex_t *mutex)
{
    int kind = kymo_load(&mutex->__data.__kind);

    /*
     * A robust mutex is only inspected, since glibc's trylock leaves an unrecoverable one locked.
     */
    if ((kind & ROBUST_BIT) != 0) {
        if ((kymo_load(&mutex->__data.__lock) & FUTEX_TID_MASK) == 0)
            return false;
    } else {
        int result = NEXT(pthread_mutex_trylock)(mutex);

        if (result != EBUSY)
            return note_result(wait->lock, wait->code, result) == 0;
    }

    /* Relaxed, as it only informs. glibc also keeps states there that are no thread's id. */
    uint32_t owner = (uint32_t)kymo_load(&mutex->__data.__owner);
    bool knows_its_owner = (kind & TYPE_BITS) == PTHREAD_MUTEX_RECURSIVE ||
                           (kind & TYPE_BITS) == PTHREAD_MUTEX_ERRORCHECK;

    if (!knows_its_owner || owner != kymo_agent_thread_id())
        begin_wait(wait, owner <= FUTEX_TID_MASK ? owner : 0);
    return false;
}

INTERPOSE(int, pthread_rwlock_tryrdlock, pthread_rwlock_t *rwlock)
{
    return note_result((uintptr_t)rwlock, CALL_SITE, NEXT(pthread_rwlock_tryrdlock)(rwlock));
}

INTERPOSE(int, pthread_rwlock_trywrlock, pthread_rwlock_t *rwlock)
{
    return note_result((uintptr_t)rwlock, CALL_SITE, NEXT(pthread_rwlock_trywrlock)(rwlock));
}

INTERPOSE(int, pthread_rwlock_unlock, pthread_rwlock_t *rwlock)
{
    return note_unlock(rwlock, NEXT(pthread_rwlock_unlock)(rwlock));
}

/* As try_mutex, given the result of a try. */
static bool tried_rwlock(struct kymo_wait *wait, pthread_rwlock_t *rwlock, int result)
{
    if (result != EBUSY)
        return note_result(wait->lock, wait->code, result) == 0;

    uint32_t writer = (uint32_t)kymo_load(&rwlock->__data.__cur_writer);

    if (writer != kymo_agent_thread_id())
        begin_wait(wait, writer);
    return false;
}

static bool try_reading(struct kymo_wait *wait, pthread_rwlock_t *rwlock)
{
    return tried_rwlock(wait, rwlock, NEXT(pthread_rwlock_tryrdlock)(rwlock));
}

static bool try_writing(struct kymo_wait *wait, pthread_rwlock_t *rwlock)
{
    return tried_rwlock(wait, rwlock, NEXT(pthread_rwlock_trywrlock)(rwlock));
}

/* Defines a call that takes `lock`. It tries the lock first only if `is_valid`. */
#define TAKING(name, kind, try_it, is_valid, arguments, ...)                                       \
    INTERPOSE(int, name, __VA_ARGS__)                                                              \
    {                                                                                              \
        struct kymo_wait wait = WAIT_FOR(lock, kind);                                              \
                                                                                                   \
        return (is_valid) && try_it(&wait, lock) ? 0                                               \
                                                 : finish_lock_call(&wait, NEXT(name) arguments);  \
    }

#define TAKING_PLAINLY(name, kind, try_it) TAKING(name, kind, try_it, true, (lock), void *lock)

#define TAKING_BY_DEADLINE(name, kind, try_it)                                                     \
    TAKING(name, kind, try_it, is_valid_deadline(CLOCK_REALTIME, deadline), (lock, deadline),      \
           void *lock, const struct timespec *deadline)

#define TAKING_BY_CLOCK(name, kind, try_it)                                                        \
    TAKING(name, kind, try_it, is_valid_deadline(clock, deadline), (lock, clock, deadline),        \
           void *lock, clockid_t clock, const struct timespec *deadline)

TAKING_PLAINLY(pthread_mutex_lock, KYMO_MUTEX, try_mutex)
TAKING_BY_DEADLINE(pthread_mutex_timedlock, KYMO_MUTEX, try_mutex)
TAKING_BY_CLOCK(pthread_mutex_clocklock, KYMO_MUTEX, try_mutex)
TAKING_PLAINLY(pthread_rwlock_rdlock, KYMO_RWLOCK, try_reading)
TAKING_BY_DEADLINE(pthread_rwlock_timedrdlock, KYMO_RWLOCK, try_reading)
TAKING_BY_CLOCK(pthread_rwlock_clockrdlock, KYMO_RWLOCK, try_reading)
TAKING_PLAINLY(pthread_rwlock_wrlock, KYMO_RWLOCK, try_writing)
TAKING_BY_DEADLINE(pthread_rwlock_timedwrlock, KYMO_RWLOCK, try_writing)
TAKING_BY_CLOCK(pthread_rwlock_clockwrlock, KYMO_RWLOCK, try_writing)

/* glibc's C11 mutex is a POSIX one, but its calls do not pass through those above. */
_Static_assert(thrd_success == 0 && sizeof(mtx_t) == sizeof(pthread_mutex_t), "as in glibc");

TAKING_PLAINLY(mtx_lock, KYMO_MUTEX, try_mutex)
TAKING_BY_DEADLINE(mtx_timedlock, KYMO_MUTEX, try_mutex)

INTERPOSE(int, mtx_trylock, mtx_t *mutex)
{
    return note_result((uintptr_t)mutex, CALL_SITE, NEXT(mtx_trylock)(mutex));
}

INTERPOSE(int, mtx_unlock, mtx_t *mutex)
{
    return note_unlock(mutex, NEXT(mtx_unlock)(mutex));
}
