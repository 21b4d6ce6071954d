/* Programs to take cores of. Each prints a line when it is ready, and crashes at a line of input.
 */
#include "expect.h"

#include <kymo/kymo.h>

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

static int *volatile nowhere = (int *)8;
static kymo_executor *loop;
static kymo_executor *worker;

static void run_parser(int times)
{
    for (int i = 0; i < times; i++) {
        kymo_on_run_begin(loop, 1);
        kymo_record(KYMO_USER(0), (uintptr_t)i);
        kymo_on_run_end(loop, 1);
    }
}

static void __attribute__((noinline)) write_nowhere(void)
{
    *nowhere = 1;
}

static void *crash_on_input(void *unused)
{
    printf("ready\n");
    fflush(stdout);
    getchar();
    kymo_on_run_begin(worker, 2);
    write_nowhere();
    kymo_on_run_end(worker, 2);
    return unused;
}

static void unstarted(const char *path)
{
    pthread_t thread;

    (void)path;
    EXPECT(pthread_create(&thread, NULL, crash_on_input, NULL) == 0);
    pthread_join(thread, NULL);
}

/* This leaves two regions behind that hold only names. */
static void restart(void)
{
    loop = kymo_executor_open("loop");
    kymo_node_adopt(kymo_node_open("parser"), 1);
    worker = kymo_executor_open("worker");
    kymo_node_adopt(kymo_node_open("culprit"), 2);
    EXPECT(kymo_start(&(struct kymo_config){sizeof(struct kymo_config), .ring_items = 64}) == 0);
    run_parser(3);
    kymo_stop();
    EXPECT(kymo_start(&(struct kymo_config){sizeof(struct kymo_config), .ring_items = 8192}) == 0);
    run_parser(10);
}

static void recording(const char *path)
{
    restart();
    unstarted(path);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int __attribute__((noinline)) descend(const volatile char *above)
{
    volatile char frame[1000] = {above[0]};

    return nowhere != NULL ? descend(frame) + frame[1] : 0;
}

static void overflowing(const char *path)
{
    const rlim_t size = 1 << 20;

    restart();
    EXPECT(setrlimit(RLIMIT_STACK, &(struct rlimit){size, size}) == 0);
    printf("ready\n");
    fflush(stdout);
    descend(path);
}

static void *save(void *path)
{
    kymo_save(path);
    return NULL;
}

/* The path is a pipe that nobody drains. A line of input says that the save has got there. */
static void saving(const char *path)
{
    pthread_t thread;

    restart();
    for (uintptr_t i = 0; i < 8000; i++)
        kymo_record(KYMO_USER(1), i);
    EXPECT(pthread_create(&thread, NULL, save, (void *)path) == 0);
    printf("saving\n");
    fflush(stdout);
    getchar();
    run_parser(5);
    unstarted(path);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"unstarted", unstarted},
        {"recording", recording},
        {"overflowing", overflowing},
        {"saving", saving},
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
