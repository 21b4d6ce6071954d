/* Scenarios for kymo_save_throttled. */
#include "expect.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOUR_NS UINT64_C(3600000000000)
#define THREADS 4u

static kymo_executor *loop;
static const char *target;
static atomic_int saves;
static atomic_int refusals;

static void try_to_save(int number)
{
    int result = kymo_save_throttled(target, HOUR_NS);

    (void)number;
    EXPECT(result == 0 || result == -EAGAIN);
    atomic_fetch_add(result == 0 ? &saves : &refusals, 1);
}

static void *watch_loop(void *unused)
{
    struct kymo_running_task task;

    for (; refusals < 20; sleep_us(1000)) {
        if (kymo_stalled_task(loop, 60000000, &task, sizeof task) == 0)
            try_to_save(0);
    }
    return unused;
}

static void watchdog(const char *path)
{
    pthread_t thread;

    target = path;
    loop = kymo_executor_open("loop");
    EXPECT(kymo_start(NULL) == 0 && kymo_node_adopt(kymo_node_open("hog"), 1) == 0);
    EXPECT(pthread_create(&thread, NULL, watch_loop, NULL) == 0);
    kymo_on_run_begin(loop, 1);
    pthread_join(thread, NULL);
    kymo_on_run_end(loop, 1);
    EXPECT(saves == 1);
}

static void *race(void *barrier)
{
    pthread_barrier_wait(barrier);
    for (int i = 0; i < 100; i++) {
        raise(SIGUSR1);
        try_to_save(0);
    }
    return NULL;
}

static void threads_and_handlers(const char *path)
{
    pthread_t threads[THREADS];
    pthread_barrier_t barrier;

    target = path;
    signal(SIGUSR1, try_to_save);
    EXPECT(kymo_start(NULL) == 0 && pthread_barrier_init(&barrier, NULL, THREADS) == 0);
    for (size_t i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, race, &barrier) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    EXPECT(saves == 1 && refusals == THREADS * 200 - 1);
}

static void failures_forks_and_time(const char *path)
{
    uint64_t before_ns = monotonic_ns();
    int status;
    int result;

    EXPECT(kymo_start(NULL) == 0);
    errno = EDOM;
    EXPECT(kymo_save_throttled("no/such/folder", UINT64_MAX) == -ENOENT);
    EXPECT(kymo_save_throttled(path, HOUR_NS) == -EAGAIN && errno == EDOM);
    EXPECT(access(path, F_OK) != 0);
    /* Calls that are refused must not put the next one off. */
    while ((result = kymo_save_throttled(path, 200000000)) == -EAGAIN)
        sleep_us(1000);
    EXPECT(result == 0 && monotonic_ns() - before_ns >= 200000000);
    EXPECT(kymo_save_throttled(path, 0) == 0 && kymo_save(path) == 0);

    pid_t child = fork();

    if (child == 0) {
        EXPECT(kymo_save_throttled(path, HOUR_NS) == 0);
        _exit(kymo_save_throttled(path, HOUR_NS) != -EAGAIN);
    }
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    EXPECT(kymo_save_throttled(path, HOUR_NS) == -EAGAIN);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"watchdog", watchdog},
        {"threads_and_handlers", threads_and_handlers},
        {"failures_forks_and_time", failures_forks_and_time},
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
