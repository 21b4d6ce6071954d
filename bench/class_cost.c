/* Prints what the calls that kymo run --events interposes cost, as event_cost does. */
#include "rounds.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLASS_ROUNDS 40

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int pair[2];
static int null_device;

/* Each gives zero if it worked. */

static int lock_and_unlock(void)
{
    return pthread_mutex_lock(&mutex) || pthread_mutex_unlock(&mutex);
}

static int time_out(void)
{
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

    return pthread_mutex_lock(&mutex) ||
           pthread_cond_timedwait(&condition, &mutex, &(struct timespec){0}) == 0 ||
           pthread_mutex_unlock(&mutex);
}

static int allocate_and_free(void)
{
    void *volatile memory = malloc(64);
    int failed = memory == NULL;

    free(memory);
    return failed;
}

static int pass_byte(void)
{
    char byte = 0;

    return write(pair[0], &byte, 1) != 1 || read(pair[1], &byte, 1) != 1;
}

static int discard_byte(void)
{
    return write(null_device, "", 1) != 1;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static int create_and_join(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL);
}

int main(void)
{
    static struct work {
        const char *name;
        int (*step)(void);
        unsigned count;
        double best;
    } works[] = {{"mutex", lock_and_unlock, 20000, 0},    {"condition", time_out, 500, 0},
                 {"malloc", allocate_and_free, 20000, 0}, {"socket_pair", pass_byte, 500, 0},
                 {"dev_null", discard_byte, 2000, 0},     {"thread", create_and_join, 50, 0}};
    const struct work *end = works + sizeof works / sizeof works[0];

    /* glibc's locks and heap take shortcuts until there has been a second thread. */
    int failed = socketpair(AF_UNIX, SOCK_STREAM, 0, pair) || create_and_join();

    null_device = open("/dev/null", O_WRONLY);
    for (int round = 0; round < CLASS_ROUNDS; round++) {
        for (struct work *work = works; work < end; work++) {
            uint64_t start = now_ns(CLOCK_THREAD_CPUTIME_ID);

            for (unsigned i = 0; i < work->count; i++)
                failed |= work->step();
            keep_least(&work->best, start, work->count);
        }
    }
    for (const struct work *work = works; work < end; work++)
        printf("%s %f\n", work->name, work->best);
    return failed;
}
