/*
 * The program cannot end while the thread that started the server lives. Once that thread ends, a
 * helper polls for whether the program has any threads left, and calls exit if not. The server's
 * own thread cannot do that: it lacks the descriptors that exit handlers and stdio write to.
 */
#include "server_last_thread.h"

#include "server.h"
#include "server_thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define POLL_NS (250 * KYMO_MS)

/* "." and "..", the main thread, which stays as a zombie, the server and the watcher. */
#define LINKS_WHEN_ALONE 5u

static pthread_key_t starter;
static bool has_key;

/* Opens nothing, since the program may close and reuse any descriptor at any time. */
static bool has_program_ended(void)
{
    struct stat threads;
    char byte;

    /* This link disappears when the main thread ends. */
    return readlink("/proc/self/exe", &byte, 1) < 0 && errno == ENOENT &&
           stat("/proc/self/task", &threads) == 0 && threads.st_nlink == LINKS_WHEN_ALONE;
}

static bool is_serving(void *server_thread)
{
    return kymo_server_thread() == (pid_t)(intptr_t)server_thread;
}

static void *watch(void *server_thread)
{
    prctl(PR_SET_NAME, "kymo-exit");
    for (; is_serving(server_thread); kymo_pause_ns(POLL_NS)) {
        /* Check the server again, or a thread of the program's could be counted in its place. */
        if (has_program_ended() && is_serving(server_thread))
            exit(0);
    }
    return NULL;
}

static void notice_end_of_starter(void *server_thread)
{
    if (is_serving(server_thread) && kymo_spawn_thread(watch, server_thread) != 0)
        kymo_end_server(KYMO_ENDING_SAVED);
}

static void make_key(void)
{
    has_key = pthread_key_create(&starter, notice_end_of_starter) == 0;
}

void kymo_exit_with_last_thread(pid_t server_thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_key);
    if (has_key)
        pthread_setspecific(starter, (void *)(intptr_t)server_thread);
}

/* A plugin that has the static library in it may be unloaded before its threads end. */
__attribute__((destructor)) static void delete_key(void)
{
    if (has_key)
        pthread_key_delete(starter);
}
