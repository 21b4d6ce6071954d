#include "host/export/cleanup.h"

#include "host/util/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static void (*volatile remover)(void);

static void clean_up(void)
{
    remover();
}

static void clean_up_and_die(int signal_number)
{
    remover();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

void clean_up_with(void (*remove)(void))
{
    bool is_first = remover == NULL;

    remover = remove;
    if (!is_first)
        return;
    atexit(clean_up);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        if (signal(fatal_signals[i], clean_up_and_die) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    }
}

void hold_fatal_signals(bool hold)
{
    static sigset_t before;
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaddset(&signals, fatal_signals[i]);
    if (hold)
        pthread_sigmask(SIG_BLOCK, &signals, &before);
    else
        pthread_sigmask(SIG_SETMASK, &before, NULL);
}
