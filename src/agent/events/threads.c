/* libkymo-agent-threads.so: the creation and the exit of threads. */
#include "agent/events/counts.h"
#include "agent/launches.h"

#include <pthread.h>
#include <threads.h>

/* Before glibc 2.34, only a program that links libpthread has them. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

/* Its destructor runs however a thread ends: by return, pthread_exit or cancellation. */
static pthread_key_t exit_key;
static bool has_exit_key;

/* Not THREAD_DELETE, which the analysis takes for the end of the task with that id. */
static void note_exit(void *unused)
{
    (void)unused;
    add_count(KYMO_THREADS_EXITED, 1);
    RECORD({KYMO_EVENT_THREAD_EXIT, (uintptr_t)kymo_agent_thread_id()});
}

__attribute__((constructor)) static void start(void)
{
    has_exit_key = pthread_key_create != NULL && pthread_key_create(&exit_key, note_exit) == 0;
    share_counts(KYMO_THREAD_EVENTS);
}

static int note_creation(struct launch *launch, int result)
{
    if (result == 0)
        add_count(KYMO_THREADS_CREATED, 1);
    else
        take_launch(launch);
    return result;
}

/* The new thread records its own creation, since only it knows its id. */
static struct launch begin(struct launch *launch)
{
    struct launch copy = take_launch(launch);

    RECORD({KYMO_EVENT_THREAD_CREATE, (uintptr_t)kymo_agent_thread_id()},
           {KYMO_EVENT_CALLER, copy.origin});
    if (has_exit_key)
        pthread_setspecific(exit_key, &exit_key);
    return copy;
}

static void *run_posix_thread(void *argument)
{
    struct launch launch = begin(argument);

    return ((void *(*)(void *))launch.body)(launch.argument);
}

static int run_c11_thread(void *argument)
{
    struct launch launch = begin(argument);

    return ((thrd_start_t)launch.body)(launch.argument);
}

INTERPOSE(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
          void *(*body)(void *), void *argument)
{
    struct launch *launch = prepare_launch((void (*)(void))body, argument, PROGRAM_CALL_SITE);

    if (launch == NULL)
        return NEXT(pthread_create)(thread, attributes, body, argument);
    return note_creation(launch,
                         NEXT(pthread_create)(thread, attributes, run_posix_thread, launch));
}

INTERPOSE(int, thrd_create, thrd_t *thread, thrd_start_t body, void *argument)
{
    struct launch *launch = prepare_launch((void (*)(void))body, argument, CALL_SITE);

    if (launch == NULL)
        return NEXT(thrd_create)(thread, body, argument);
    return note_creation(launch, NEXT(thrd_create)(thread, run_c11_thread, launch));
}
