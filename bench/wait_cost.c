/*
 * Prints what the agent adds to a wait, as event_cost does. It runs under kymo run, in front of a
 * library whose waits return at once, since a system call's own noise is more than the whole cost.
 */
#include "rounds.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>

static struct {
    __typeof__(epoll_wait) *epoll_wait;
    __typeof__(poll) *poll;
    __typeof__(select) *select;
} calls;

static int poller;
static unsigned count = CALLS;

static void wait_by_epoll(void)
{
    struct epoll_event event;

    for (unsigned i = 0; i < count; i++)
        calls.epoll_wait(poller, &event, 1, 0);
}

static void wait_by_poll(void)
{
    struct pollfd list[2] = {{poller, POLLIN, 0}, {poller, POLLIN, 0}};

    for (unsigned i = 0; i < count; i++)
        calls.poll(list, 2, 0);
}

static void wait_by_select(void)
{
    fd_set set;

    FD_ZERO(&set);
    for (unsigned i = 0; i < count; i++) {
        FD_SET(poller, &set);
        calls.select(poller + 1, &set, NULL, NULL, &(struct timeval){0});
    }
}

static void take_calls_from(void *library)
{
    calls.epoll_wait = (__typeof__(epoll_wait) *)dlsym(library, "epoll_wait");
    calls.poll = (__typeof__(poll) *)dlsym(library, "poll");
    calls.select = (__typeof__(select) *)dlsym(library, "select");
}

static const struct way {
    const char *name;
    void (*wait)(void);
} ways[] = {{"epoll_wait", wait_by_epoll}, {"poll", wait_by_poll}, {"select", wait_by_select}};

static const char *library_below;

static void *measure(void *argument)
{
    const struct way *way = argument;
    double bare = 0, watched = 0, counter = 0;

    void *below = dlopen(library_below, RTLD_NOW | RTLD_NOLOAD);

    if (below == NULL || dlsym(below, way->name) == dlsym(RTLD_DEFAULT, way->name)) {
        fputs("wait_cost must be preloaded with the agent, and then WAITS_BELOW\n", stderr);
        exit(1);
    }
    for (int round = 0; round < ROUNDS; round++) {
        take_calls_from(below);
        keep_best(&bare, way->wait);
        take_calls_from(RTLD_DEFAULT);
        keep_best(&watched, way->wait);
        keep_best(&counter, read_counter);
    }
    printf("%s %f\n%s_counter %f\n", way->name, watched - bare, way->name, counter);
    return NULL;
}

static void *only_wait(void *way)
{
    ((const struct way *)way)->wait();
    return NULL;
}

/* With a number, it only makes that many of each wait, for strace to count. */
int main(int argument_count, char **arguments)
{
    poller = epoll_create1(0);
    library_below = getenv("WAITS_BELOW");
    take_calls_from(RTLD_DEFAULT);
    if (argument_count > 1)
        count = (unsigned)strtoul(arguments[1], NULL, 10);
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++) {
        pthread_t thread;

        /* A thread for each, so that each is a loop of its own. */
        pthread_create(&thread, NULL, argument_count > 1 ? only_wait : measure, (void *)&ways[i]);
        pthread_join(thread, NULL);
    }
    return 0;
}
