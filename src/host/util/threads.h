#ifndef KYMO_HOST_UTIL_THREADS_H
#define KYMO_HOST_UTIL_THREADS_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* Signals are for the command's first thread, so the new one blocks them all. */
static inline bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    bool has_started = pthread_create(thread, NULL, run, argument) == 0;

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

#endif
