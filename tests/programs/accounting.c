/* Accounting on the real port. Each scenario checks what it can see, and saves the rest. */
#include "expect.h"

#include <kymo/hooks.h>
#include <kymo/kymo.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#define CONFIG(...) (&(struct kymo_config){.size = sizeof(struct kymo_config), __VA_ARGS__})
#define MS UINT64_C(1000000)

static kymo_executor *loop;

static struct kymo_node_figures figures_of(const kymo_node *node)
{
    struct kymo_node_figures figures;

    EXPECT(kymo_node_read(node, &figures, sizeof figures) == 0);
    return figures;
}

static void run_once(kymo_executor *executor, uintptr_t task)
{
    kymo_on_run_begin(executor, task);
    kymo_on_run_end(executor, task);
}

static uint64_t handler_ns;

static void slow_handler(int number)
{
    struct kymo_running_task current;

    kymo_on_interrupt_entry((uintptr_t)number);

    uint64_t start = monotonic_ns();

    sleep_us(60000);
    EXPECT(kymo_current_task(loop, &current, sizeof current) == 0 && current.task == 1);
    EXPECT(strcmp(kymo_node_name(current.node), "victim") == 0);
    handler_ns = monotonic_ns() - start;
    kymo_on_interrupt_exit((uintptr_t)number);
}

static void signal_handler(const char *path)
{
    kymo_node *node = kymo_node_open("victim");
    struct kymo_executor_figures figures;

    loop = kymo_executor_open("loop");
    EXPECT(kymo_start(NULL) == 0 && kymo_node_adopt(node, 1) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = slow_handler}, NULL);

    uint64_t start = monotonic_ns();

    kymo_on_run_begin(loop, 1);
    raise(SIGUSR1);
    kymo_on_run_end(loop, 1);

    uint64_t elapsed = monotonic_ns() - start;

    /* The counter's measured rate may be off by a little. */
    EXPECT(kymo_executor_read(loop, &figures, sizeof figures) == 0);
    EXPECT(figures.interrupt_ns + MS >= handler_ns);
    EXPECT(figures_of(node).run_ns <= elapsed - handler_ns + MS);
    EXPECT(kymo_save(path) == 0);
}

static void *watch_dog(void *found)
{
    struct kymo_running_task stalled;

    while (kymo_stalled_task(loop, 20 * MS, &stalled, sizeof stalled) == -ESRCH)
        sleep_us(1000);
    EXPECT(stalled.running_ns > 20 * MS);
    __atomic_store_n((kymo_node **)found, stalled.node, __ATOMIC_RELEASE);
    return NULL;
}

static void watchdog(const char *path)
{
    struct kymo_running_task current;
    kymo_node *node = kymo_node_open("hog");
    kymo_node *found = NULL;
    pthread_t thread;

    loop = kymo_executor_open("loop");
    EXPECT(kymo_current_task(loop, &current, sizeof current) == -ENODATA);
    EXPECT(kymo_start(NULL) == 0 && kymo_node_adopt_current(node) == -ESRCH);
    EXPECT(kymo_current_task(NULL, &current, sizeof current) == -EINVAL);
    EXPECT(kymo_current_task(loop, &current, 1) == -EINVAL);
    kymo_on_run_begin(loop, 5);
    EXPECT(kymo_node_adopt_current(node) == 0);
    EXPECT(pthread_create(&thread, NULL, watch_dog, &found) == 0);
    while (__atomic_load_n(&found, __ATOMIC_ACQUIRE) == NULL)
        continue;
    kymo_on_run_end(loop, 5);
    pthread_join(thread, NULL);
    EXPECT(found == node && figures_of(node).runs == 1 && kymo_save(path) == 0);
}

static long peak_kib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void short_tasks(const char *path)
{
    long settled_kib = 0;

    EXPECT(kymo_start(CONFIG(.ring_items = 4096)) == 0);
    loop = kymo_executor_open("loop");

    kymo_node *node = kymo_node_open("connection");

    for (uintptr_t task = 0; task < 10000000; task++) {
        EXPECT(kymo_node_adopt(node, task * 64) == 0);
        run_once(loop, task * 64);
        kymo_on_task_end(loop, task * 64);
        if (task == 1000000)
            settled_kib = peak_kib();
    }
    printf("%ld\n", peak_kib() - settled_kib);
    EXPECT(kymo_save(path) == 0);
}

static void *run_often(void *executor)
{
    for (int i = 0; i < 5000; i++)
        run_once(executor, 1);
    return NULL;
}

static void many_executors(const char *path)
{
    pthread_t threads[6];

    EXPECT(kymo_start(CONFIG(.max_executors = 2)) == 0);
    kymo_node_adopt(kymo_node_open("node"), 1);
    for (size_t i = 0; i < 6; i++)
        EXPECT(pthread_create(&threads[i], NULL, run_often, kymo_executor_open("worker")) == 0);
    for (size_t i = 0; i < 6; i++)
        pthread_join(threads[i], NULL);
    EXPECT(figures_of(kymo_node_open("node")).runs == 30000 && kymo_save(path) == 0);
}

static void large_tables(const char *path)
{
    char name[32];

    EXPECT(kymo_start(CONFIG(.max_executors = 4096, .max_nodes = 20000, .max_tasks = 100000)) == 0);
    for (uintptr_t i = 0; i < 100000; i++) {
        snprintf(name, sizeof name, "node %zu", (size_t)i % 20000);
        EXPECT(kymo_node_adopt(kymo_node_open(name), i) == 0);
    }
    for (uintptr_t i = 0; i < 20000; i++) {
        if (i < 4096)
            loop = kymo_executor_open("loop");
        run_once(loop, i);
    }
    EXPECT(kymo_save(path) == 0);
}

static void crowd(const char *path)
{
    EXPECT(kymo_start(NULL) == 0);
    for (int i = 0; i < 30; i++)
        kymo_on_idle(kymo_executor_open("quiet"));
    loop = kymo_executor_open("busy");
    kymo_on_run_begin(loop, 1);
    sleep_us(1000);
    kymo_on_idle(loop);
    run_once(kymo_executor_open("stuck"), 1);
    sleep_us(60000);
    EXPECT(kymo_save(path) == 0);
}

static volatile sig_atomic_t adoptions_in_handler;
static volatile uintptr_t task_being_adopted;
static kymo_node *adopter;

static void adopt_too(int number)
{
    (void)number;
    if (task_being_adopted != 0) {
        kymo_node_adopt(adopter, task_being_adopted);
        adoptions_in_handler++;
    }
}

static void adopted_twice(const char *path)
{
    EXPECT(kymo_start(NULL) == 0);
    loop = kymo_executor_open("loop");
    adopter = kymo_node_open("old");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = adopt_too}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (uintptr_t task = 1; adoptions_in_handler < 300; task++) {
        task_being_adopted = task;
        kymo_node_adopt(adopter, task);
        task_being_adopted = 0;
        kymo_on_task_end(loop, task);
        run_once(loop, task);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    EXPECT(kymo_save(path) == 0);
}

static void endless_pass(const char *path)
{
    EXPECT(kymo_start(CONFIG(.crash_file = path)) == 0);
    loop = kymo_executor_open("loop");
    kymo_on_pass(loop);
    run_once(loop, 1);
    puts("ready");
    fflush(stdout);
    for (;;) {
        sleep_us(100);
        run_once(loop, 1);
    }
}

static void hook_symbols(const char *path)
{
    EXPECT(kymo_start(NULL) == 0 && kymo_node_adopt(kymo_node_open("node"), 3) == 0);
    EXPECT(kymo_hook_executor(0xa0, "named") == kymo_hook_executor(0xa0, NULL));
    for (uintptr_t id = 0xa0; id <= 0xb0; id += 16) {
        kymo_hook_wake(id, 3);
        kymo_hook_pass(id);
        kymo_hook_run_begin(id, 3);
        kymo_hook_run_end(id, 3);
        kymo_hook_idle(id);
    }
    kymo_hook_task_end(0xa0, 3);
    kymo_hook_run_begin(0xa0, 3);
    EXPECT(kymo_save(path) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"signal_handler", signal_handler}, {"watchdog", watchdog},
        {"short_tasks", short_tasks},       {"many_executors", many_executors},
        {"large_tables", large_tables},     {"crowd", crowd},
        {"adopted_twice", adopted_twice},   {"endless_pass", endless_pass},
        {"hook_symbols", hook_symbols},     {0},
    };

    return run_scenario(scenarios, argc, argv);
}
