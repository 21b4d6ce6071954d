/*
 * commanded KIND [LOOPS]: loops that wait with epoll, poll, select or a ring, or that nap between
 * polls. Each letter on standard input is a job, and each job that ends prints its nanoseconds.
 */
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

#ifdef WITH_RING
#include <liburing.h>
#endif

#define JOB_NS 300000000L
#define APART __attribute__((noinline))

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_saturated;
/* Nothing is written to the second, so that a list has two descriptors. */
static int quiet[2];

static long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

APART static void compute(long ns)
{
    for (long end = now_ns() + ns; now_ns() < end;)
        for (volatile int i = 0; i < 1000; i++)
            continue;
}

APART static void doze(long ns)
{
    nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
    __asm__ volatile("");
}

static void *hold_table(void *unused)
{
    pthread_mutex_lock(&table_lock);
    doze(1000 * JOB_NS);
    return unused;
}

static void *serve_epoll(void *input);

APART static void handle(char job)
{
    long start = now_ns();
    pthread_t thread;

    if (job == 's' || job == 'S')
        doze(job == 's' ? JOB_NS : 1000 * JOB_NS);
    else if (job == 'c' || job == 'C')
        compute(job == 'c' ? JOB_NS : 1000 * JOB_NS);
    else if (job == 'p')
        poll(&(struct pollfd){quiet[1], POLLIN, 0}, 1, JOB_NS / 1000000);
    else if (job == 'L' && pthread_create(&thread, NULL, hold_table, NULL) == 0 && !usleep(20000))
        pthread_mutex_lock(&table_lock);
    else if (job == 'f' && fork() == 0)
        _exit((compute(3 * JOB_NS), 0));
    else if ((job == 't' && pthread_create(&thread, NULL, serve_epoll, quiet) == 0) ||
             (job == 'w' && fork() != 0))
        pause();
    else if (job == 'x')
        execl("/bin/sleep", "sleep", "1", NULL);
    else if (job == 'q')
        exit(0);
    is_saturated |= job == 'b';
    printf("%ld\n", now_ns() - start);
    fflush(stdout);
}

APART static void take_turn(bool has_job)
{
    char job;

    if (has_job && read(0, &job, 1) != 1)
        exit(0);
    if (has_job)
        handle(job);
    if (is_saturated)
        compute(100000);
}

/* Without `input`, it only has a tick. */
static void *serve_epoll(void *input)
{
    struct epoll_event event = {EPOLLIN, {0}};
    int loop = epoll_create1(EPOLL_CLOEXEC);

    epoll_ctl(loop, EPOLL_CTL_ADD, input != NULL ? 0 : quiet[0], &event);
    for (;;)
        take_turn(epoll_wait(loop, &event, 1, is_saturated ? 0 : input != NULL ? -1 : 100) > 0);
    return NULL;
}

APART static void serve_poll(bool naps)
{
    struct pollfd list[] = {{0, POLLIN, 0}, {quiet[0], POLLIN, 0}};

    for (;;) {
        take_turn(poll(list, 2, is_saturated || naps ? 0 : -1) > 0);
        if (naps)
            usleep(250000);
    }
}

APART static void serve_select(void)
{
    for (fd_set set;;) {
        FD_ZERO(&set);
        FD_SET(0, &set);
        FD_SET(quiet[0], &set);
        take_turn(
            select(quiet[0] + 1, &set, NULL, NULL, is_saturated ? &(struct timeval){0} : NULL) > 0);
    }
}

#ifdef WITH_RING
APART static void serve_ring(void)
{
    struct io_uring ring;
    struct io_uring_cqe *done;

    if (io_uring_queue_init(8, &ring, 0) != 0)
        exit(77);
    for (bool has_job = true;;) {
        struct io_uring_sqe *request = io_uring_get_sqe(&ring);

        if (has_job)
            io_uring_prep_poll_add(request, 0, POLLIN);
        else
            io_uring_prep_nop(request);
        io_uring_sqe_set_data64(request, has_job);
        io_uring_submit_and_wait(&ring, !is_saturated || !has_job);
        has_job = io_uring_peek_cqe(&ring, &done) == 0 && done->user_data != 0;
        io_uring_cq_advance(&ring, io_uring_cq_ready(&ring) != 0);
        take_turn(has_job);
    }
}
#endif

int main(int count, char **arguments)
{
    pthread_t thread;

    if (count < 2 || pipe(quiet) != 0)
        return 2;
    for (long i = count > 2 ? strtol(arguments[2], NULL, 10) : 1; i > 1; i--)
        pthread_create(&thread, NULL, serve_epoll, NULL);
    if (strcmp(arguments[1], "epoll") == 0)
        serve_epoll(&count);
    if (strcmp(arguments[1], "select") == 0)
        serve_select();
#ifdef WITH_RING
    if (strcmp(arguments[1], "ring") == 0)
        serve_ring();
#endif
    serve_poll(strcmp(arguments[1], "nap") == 0);
}
