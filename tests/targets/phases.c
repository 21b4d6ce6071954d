/*
 * A loop that knows nothing of kymo. Each argument names the handler of one turn. The argument
 * "crowd" runs many loops instead, which all stall at once.
 */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CROWD 300

static volatile unsigned long work;

static long now_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* It is inlined, so that the caller's own code does the work. */
static inline __attribute__((always_inline)) void spin(clockid_t clock, long ms)
{
    for (long end = now_ms(clock) + ms; now_ms(clock) < end;) {
        for (int i = 0; i < 100000; i++)
            work++;
    }
}

static APART void parse(void)
{
    spin(CLOCK_MONOTONIC, 600);
}

static APART void render(void)
{
    spin(CLOCK_MONOTONIC, 400);
}

static APART void two_phases(void)
{
    parse();
    render();
    work++;
}

static APART void compute(void)
{
    spin(CLOCK_THREAD_CPUTIME_ID, 300);
}

static APART void query(void)
{
    usleep(400000);
    work++;
}

static APART void mixed(void)
{
    compute();
    query();
    work++;
}

static APART void small_sleeps(void)
{
    for (long end = now_ms(CLOCK_MONOTONIC) + 300; now_ms(CLOCK_MONOTONIC) < end;)
        usleep(100);
}

static APART void short_sleep(void)
{
    usleep(1200);
    work++;
}

/* Every page is the kernel's one page of zeros, so this takes long and needs little memory. */
static APART void populate(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    if (pages == MAP_FAILED)
        exit(1);
}

static size_t size_for_400_ms;

static APART void long_call(void)
{
    populate(size_for_400_ms);
    spin(CLOCK_MONOTONIC, 5);
}

/* A fork must copy the page tables of a mapping that has been written to. */
static void grow(size_t size)
{
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (pages == MAP_FAILED)
        exit(1);
    *pages = 1;
    madvise(pages, size, MADV_POPULATE_READ);
}

static APART void start_saving(void)
{
    if (fork() == 0)
        _exit(0);
    /* A server goes on for a moment, as redis does when it measures the fork. */
    spin(CLOCK_MONOTONIC, 2);
}

static APART void long_fork(void)
{
    start_saving();
    spin(CLOCK_MONOTONIC, 5);
}

static void find_size(void)
{
    long start = now_ms(CLOCK_THREAD_CPUTIME_ID);

    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (; now_ms(CLOCK_THREAD_CPUTIME_ID) - start < 100; size_for_400_ms += 4 * (64UL << 20))
        populate(64UL << 20);
}

static APART void descend(int depth) /* NOLINT(misc-no-recursion): the stack must be deep. */
{
    if (depth == 0)
        query();
    else
        descend(depth - 1);
    work++;
}

static pthread_barrier_t barrier;

static void *serve_in_crowd(void *quiet)
{
    struct pollfd gate = {*(int *)quiet, POLLIN, 0};

    pthread_barrier_wait(&barrier);
    for (int turn = 0; turn < 8; turn++) {
        poll(&gate, 1, 20);
        if (turn == 5)
            query();
    }
    return NULL;
}

static int run_crowd(int quiet)
{
    pthread_t threads[CROWD];

    pthread_barrier_init(&barrier, NULL, CROWD);
    for (int i = 0; i < CROWD; i++)
        pthread_create(&threads[i], NULL, serve_in_crowd, &quiet);
    for (int i = 0; i < CROWD; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static APART void handle(const char *name)
{
    if (strcmp(name, "two_phases") == 0)
        two_phases();
    else if (strcmp(name, "mixed") == 0)
        mixed();
    else if (strcmp(name, "compute") == 0)
        compute();
    else if (strcmp(name, "query") == 0)
        query();
    else if (strcmp(name, "small_sleeps") == 0)
        small_sleeps();
    else if (strcmp(name, "short_sleep") == 0)
        short_sleep();
    else if (strcmp(name, "long_call") == 0)
        long_call();
    else if (strcmp(name, "long_fork") == 0)
        long_fork();
    else if (strcmp(name, "descend") == 0)
        descend(1000);
    work++;
}

int main(int count, char **names)
{
    int quiet[2];

    if (count < 2 || pipe(quiet) != 0)
        return 1;
    if (strcmp(names[1], "crowd") == 0)
        return run_crowd(quiet[0]);
    if (strncmp(names[1], "long_", 5) == 0)
        find_size();
    if (strcmp(names[1], "long_fork") == 0)
        grow(2 * size_for_400_ms);
    for (int turn = 0; turn < 4 * count + 4; turn++) {
        poll(&(struct pollfd){quiet[0], POLLIN, 0}, 1, 3);
        if (turn % 4 == 0 && turn / 4 > 0 && turn / 4 < count)
            handle(names[turn / 4]);
    }
    return 0;
}
