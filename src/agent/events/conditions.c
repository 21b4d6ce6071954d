/* Waits for what no thread holds: condition variables and semaphores. */
#include "agent/events/waiters.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

/* Before glibc 2.34, these are in libraries that a program may not have. */
#pragma weak pthread_testcancel
#pragma weak sem_trywait

static int leave_condition(const struct kymo_wait *wait, void *mutex, int result)
{
    bool is_granted = result == 0 || result == EOWNERDEAD;

    if (result != EPERM && result != ENOTRECOVERABLE)
        note_taken((uintptr_t)mutex, wait->code);
    end_wait(wait, is_granted                            ? WAIT_GRANTED
                   : result == EINVAL || result == EPERM ? WAIT_REFUSED
                                                         : WAIT_CUT_SHORT);
    return result;
}

#define ON_CONDITION(name, arguments, ...)                                                         \
    INTERPOSE(int, name, void *condition, __VA_ARGS__)                                             \
    {                                                                                              \
        struct kymo_wait wait = WAIT_FOR(condition, KYMO_CONDITION);                               \
                                                                                                   \
        wait.code = PROGRAM_CALL_SITE;                                                             \
        begin_wait(&wait, 0);                                                                      \
        note_released((uintptr_t)mutex);                                                           \
        return leave_condition(&wait, mutex, NEXT(name) arguments);                                \
    }

ON_CONDITION(pthread_cond_wait, (condition, mutex), void *mutex)
ON_CONDITION(pthread_cond_timedwait, (condition, mutex, deadline), void *mutex,
             const struct timespec *deadline)
ON_CONDITION(pthread_cond_clockwait, (condition, mutex, clock, deadline), void *mutex,
             clockid_t clock, const struct timespec *deadline)
ON_CONDITION(cnd_wait, (condition, mutex), void *mutex)
ON_CONDITION(cnd_timedwait, (condition, mutex, deadline), void *mutex,
             const struct timespec *deadline)

/* Returns true if it took the semaphore. Otherwise it has recorded the start of a wait. */
static bool try_semaphore(struct kymo_wait *wait, sem_t *semaphore)
{
    int saved_errno = errno;

    /* The call is a cancellation point even when it need not wait. */
    pthread_testcancel();
    if (sem_trywait(semaphore) == 0)
        return true;
    errno = saved_errno;
    begin_wait(wait, 0);
    return false;
}

static int leave_semaphore(const struct kymo_wait *wait, int result)
{
    if (wait->since_ns != 0)
        end_wait(wait, result == 0 ? WAIT_GRANTED : WAIT_CUT_SHORT);
    return result;
}

#define ON_SEMAPHORE(name, is_valid, arguments, ...)                                               \
    INTERPOSE(int, name, __VA_ARGS__)                                                              \
    {                                                                                              \
        struct kymo_wait wait = WAIT_FOR(semaphore, KYMO_SEMAPHORE);                               \
                                                                                                   \
        if ((is_valid) && try_semaphore(&wait, semaphore))                                         \
            return 0;                                                                              \
        return leave_semaphore(&wait, NEXT(name) arguments);                                       \
    }

ON_SEMAPHORE(sem_wait, true, (semaphore), sem_t *semaphore)
ON_SEMAPHORE(sem_timedwait, is_valid_deadline(CLOCK_REALTIME, deadline), (semaphore, deadline),
             sem_t *semaphore, const struct timespec *deadline)
ON_SEMAPHORE(sem_clockwait, is_valid_deadline(clock, deadline), (semaphore, clock, deadline),
             sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
