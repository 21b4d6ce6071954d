/* The calls in which a worker parks or a loop naps, and the creation of workers. */
#include "agent/launches.h"
#include "agent/support.h"
#include "agent/waits.h"

#include <dlfcn.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

/* Before glibc 2.34, this is in a library that a program may not have. */
#pragma weak dlvsym

/* Where the program made the call that is being passed on. */
static PER_THREAD void *program_site;

void *kymo_agent_program_site(void *site)
{
    void *known = program_site;

    program_site = NULL;
    return known != NULL ? known : site;
}

#define PARKING(name, has_no_timeout, arguments, ...)                                              \
    INTERPOSE(int, name, __VA_ARGS__)                                                              \
    {                                                                                              \
        program_site = __builtin_return_address(0);                                                \
        RETURN_IF_FOLLOWED(KYMO_PARK, has_no_timeout, NEXT(name) arguments);                       \
        return NEXT(name) arguments;                                                               \
    }

PARKING(pthread_cond_wait, true, (condition, mutex), void *condition, void *mutex)
PARKING(pthread_cond_timedwait, false, (condition, mutex, deadline), void *condition, void *mutex,
        const struct timespec *deadline)
PARKING(pthread_cond_clockwait, false, (condition, mutex, clock, deadline), void *condition,
        void *mutex, clockid_t clock, const struct timespec *deadline)
PARKING(cnd_wait, true, (condition, mutex), void *condition, void *mutex)
PARKING(cnd_timedwait, false, (condition, mutex, deadline), void *condition, void *mutex,
        const struct timespec *deadline)

#ifdef __x86_64__
/*
 * The version map makes two of those GLIBC_2.3.2. A program that asks for the older one, or
 * for none, has conditions of another layout, and goes straight to glibc's calls for those.
 */
#define OLD_VERSION_OF(name, arguments, ...)                                                       \
    KYMO_API int kymo_old_##name(__VA_ARGS__);                                                     \
    __asm__(".symver kymo_old_" #name ", " #name "@GLIBC_2.2.5");                                  \
    int kymo_old_##name(__VA_ARGS__)                                                               \
    {                                                                                              \
        static void *old;                                                                          \
                                                                                                   \
        if (dlvsym == NULL)                                                                        \
            return kymo_##name arguments;                                                          \
        if (kymo_load(&old) == NULL)                                                               \
            kymo_store(&old, dlvsym(RTLD_NEXT, #name, "GLIBC_2.2.5"));                             \
        return ((__typeof__(&kymo_old_##name))kymo_load(&old))arguments;                           \
    }

OLD_VERSION_OF(pthread_cond_wait, (condition, mutex), void *condition, void *mutex)
OLD_VERSION_OF(pthread_cond_timedwait, (condition, mutex, deadline), void *condition, void *mutex,
               const struct timespec *deadline)
#endif

#define NAPPING(type, name, arguments, ...)                                                        \
    INTERPOSE(type, name, __VA_ARGS__)                                                             \
    {                                                                                              \
        if (kymo_may_nap(&kymo_own_thread))                                                        \
            RETURN_IF_FOLLOWED(KYMO_NAP, false, NEXT(name) arguments);                             \
        return NEXT(name) arguments;                                                               \
    }

NAPPING(unsigned, sleep, (seconds), unsigned seconds)
NAPPING(int, usleep, (length), useconds_t length)
NAPPING(int, nanosleep, (length, rest), const struct timespec *length, struct timespec *rest)
NAPPING(int, clock_nanosleep, (clock, flags, length, rest), clockid_t clock, int flags,
        const struct timespec *length, struct timespec *rest)

static void *run_thread(void *context)
{
    struct launch launch = take_launch(context);

    kymo_own_thread.origin = launch.origin;
    kymo_own_thread.started_at = kymo_is_recording() ? kymo_loop_time() : 0;
    return ((void *(*)(void *))launch.body)(launch.argument);
}

INTERPOSE(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
          void *(*body)(void *), void *argument)
{
    uint64_t place =
        kymo_mix((uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa());
    struct launch *launch =
        prepare_launch((void (*)(void))body, argument, kymo_mix((uintptr_t)body, place));

    kymo_tell_of(kymo_idle_start_thread);
    program_site = __builtin_return_address(0);
    if (launch == NULL)
        return NEXT(pthread_create)(thread, attributes, body, argument);

    int result = NEXT(pthread_create)(thread, attributes, run_thread, launch);

    if (result != 0)
        take_launch(launch);
    return result;
}
