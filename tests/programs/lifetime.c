/* Scenarios around starting and stopping. */
#include "expect.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONFIG(...) (&(struct kymo_config){.size = sizeof(struct kymo_config), __VA_ARGS__})

static atomic_bool should_stop;

static void run_once(kymo_executor *executor, uintptr_t task)
{
    kymo_on_pass(executor);
    kymo_on_run_begin(executor, task);
    kymo_record(KYMO_USER(1), task);
    kymo_on_run_end(executor, task);
    kymo_on_idle(executor);
}

static void start_and_save(const char *path)
{
    if (kymo_start(NULL) != 0)
        exit(1);
    EXPECT(kymo_save(path) == 0);
}

static void handles_outlast_everything(const char *path)
{
    kymo_executor *executor = kymo_executor_open("early loop");
    kymo_node *node = kymo_node_open("early node");

    EXPECT(kymo_node_adopt(node, 7) == 0 && kymo_name_event(KYMO_USER(1), "early event") == 0);
    EXPECT(kymo_name_thread("early thread") == 0);
    run_once(executor, 7);
    EXPECT(kymo_save(path) == -ENODATA && kymo_cursor_size() == 0);
    kymo_stop();

    EXPECT(kymo_start(NULL) == 0);
    EXPECT(kymo_start(NULL) == -EALREADY);
    run_once(executor, 7);
    kymo_stop();
    run_once(executor, 7);
    EXPECT(kymo_save(path) == -ENODATA);

    for (int round = 0; round < 2; round++) {
        kymo_stop();
        EXPECT(kymo_start(CONFIG(.ring_items = 100, .max_nodes = 1, .max_tasks = 1)) == 0);
        EXPECT(kymo_node_open("early node") == node);
        run_once(executor, 7);
        run_once(executor, 7);
    }
    EXPECT(kymo_save(path) == 0);
}

static void bad_arguments(const char *path)
{
    struct {
        struct kymo_config known;
        size_t newer;
    } larger = {{.size = sizeof larger}, 1};
    uint64_t memory[2048];
    char small[8];

    EXPECT(kymo_start(&(struct kymo_config){0}) == -EINVAL);
    EXPECT(kymo_start(CONFIG(.ring_items = 63)) == -EINVAL);
    EXPECT(kymo_start(CONFIG(.max_nodes = 65001)) == -EINVAL);
    EXPECT(kymo_start(&larger.known) == -EINVAL);
    larger.newer = 0;
    EXPECT(kymo_start(&larger.known) == 0);

    run_once(NULL, 1);
    kymo_on_switch(NULL, 1);
    kymo_on_task_end(NULL, 1);
    kymo_on_task_create(NULL, 1);
    kymo_record_n(NULL, 3);
    EXPECT(kymo_executor_open(NULL) == NULL && kymo_node_open("") == NULL);
    EXPECT(kymo_node_adopt(NULL, 1) == -EINVAL && kymo_save(NULL) == -EINVAL);
    EXPECT(kymo_name_event(KYMO_EVENT_LINE, "x") == -EINVAL && kymo_name_thread(NULL) == -EINVAL);
    EXPECT(kymo_cursor_init(memory, kymo_cursor_size() - 1) == NULL);
    EXPECT(kymo_cursor_init((char *)memory + 1, sizeof memory - 1) == NULL);

    kymo_cursor *cursor = kymo_cursor_init(memory, sizeof memory);

    EXPECT(kymo_fetch(cursor, small, sizeof small) == -ENOBUFS);
    EXPECT(kymo_fetch(NULL, small, sizeof small) == -EINVAL);
    EXPECT(kymo_save(path) == 0);
    kymo_stop();
    EXPECT(kymo_start(NULL) == 0);
    EXPECT(kymo_fetch(cursor, small, sizeof small) == -ENODATA);
}

static void *keep_running(void *executor)
{
    uintptr_t task = (uintptr_t)executor;

    while (!should_stop) {
        EXPECT(kymo_node_adopt(kymo_node_open("worker"), task) == 0);
        run_once(executor, task);
        kymo_on_task_end(executor, task);
    }
    return NULL;
}

static void with_workers(void (*work)(const char *), const char *path)
{
    pthread_t threads[3];

    for (size_t i = 0; i < 3; i++)
        EXPECT(pthread_create(&threads[i], NULL, keep_running, kymo_executor_open("loop")) == 0);
    work(path);
    should_stop = true;
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void restart_often(const char *path)
{
    for (size_t round = 0; round < 40; round++) {
        kymo_stop();
        EXPECT(kymo_start(CONFIG(.ring_items = (size_t)1024 << (round / 4 % 2))) == 0);
        sleep_us(500);
    }
    sleep_us(50000);
    EXPECT(kymo_save(path) == 0);
}

static void restarts_race_with_writers(const char *path)
{
    with_workers(restart_often, path);
}

static void fork_often(const char *path)
{
    kymo_executor *executor = kymo_executor_open("child loop");

    EXPECT(kymo_start(NULL) == 0 && kymo_node_adopt(kymo_node_open("child"), 9999) == 0);
    run_once(executor, 9999);
    for (int round = 0; round < 10; round++) {
        int status;
        pid_t child = fork();

        if (child == 0) {
            run_once(executor, 9999);
            _exit(kymo_save(path) != 0);
        }
        EXPECT(waitpid(child, &status, 0) == child && status == 0);
        printf("%d\n", child);
        fflush(stdout);
    }
}

static void forks_race_with_writers(const char *path)
{
    with_workers(fork_often, path);
}

static sigjmp_buf escape;

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

/* A handler that never returns leaves whatever it interrupted unfinished, for good. */
static void handlers_jump_out(const char *path)
{
    static volatile int jumps;

    EXPECT(kymo_start(CONFIG(.ring_items = 1024)) == 0);
    signal(SIGALRM, jump_out);
    sigsetjmp(escape, 1);
    if (++jumps < 200) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
        for (;;)
            kymo_record(KYMO_USER(0), 0);
    }
    kymo_record(KYMO_USER(2), 42);
    EXPECT(kymo_save(path) == 0);
}

/* Prints the address space that starting adds, and what restarting many times adds to that. */
static long mapped_bytes(void)
{
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");

    EXPECT(file != NULL && fgets(text, sizeof text, file) != NULL);
    fclose(file);
    return strtol(text, NULL, 10) * getpagesize();
}

static void memory_use(const char *path)
{
    long before = mapped_bytes();

    (void)path;
    EXPECT(kymo_start(NULL) == 0);

    long started = mapped_bytes();

    for (int round = 0; round < 100; round++) {
        kymo_stop();
        EXPECT(kymo_start(NULL) == 0);
    }
    printf("%ld %ld\n", started - before, mapped_bytes() - started);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"start_and_save", start_and_save},
        {"handles_outlast_everything", handles_outlast_everything},
        {"bad_arguments", bad_arguments},
        {"restarts_race_with_writers", restarts_race_with_writers},
        {"forks_race_with_writers", forks_race_with_writers},
        {"handlers_jump_out", handlers_jump_out},
        {"memory_use", memory_use},
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
