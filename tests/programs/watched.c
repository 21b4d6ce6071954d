/* Programs to be watched from outside. Each prints a line once it is in the state that it names. */
#include "expect.h"

#include <kymo/kymo.h>

#include <unistd.h>

enum task {
    PARSER = 1,
    CULPRIT
};

static kymo_executor *loop;

static void say_ready(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
}

static void spin_us(uint64_t us)
{
    for (uint64_t end = monotonic_ns() + us * 1000; monotonic_ns() < end;)
        continue;
}

static void run_for(uintptr_t task, uint64_t us)
{
    kymo_on_run_begin(loop, task);
    spin_us(us);
    kymo_on_run_end(loop, task);
}

static void start(const char *culprit)
{
    EXPECT(kymo_start(NULL) == 0);
    loop = kymo_executor_open("main loop");
    kymo_node_adopt(kymo_node_open("parser"), PARSER);
    kymo_node_adopt(kymo_node_open(culprit), CULPRIT);
    for (int i = 0; i < 10; i++) {
        kymo_on_pass(loop);
        kymo_on_wake(loop, PARSER);
        run_for(PARSER, 10);
    }
}

static void wait_for_input(void)
{
    kymo_on_idle(loop);
    say_ready();
    getchar();
}

static void spinning(const char *culprit)
{
    start(culprit);
    kymo_on_run_begin(loop, CULPRIT);
    say_ready();
    /* For ever, unless the test has died. */
    spin_us(120000000);
}

static void idle(const char *culprit)
{
    start(culprit);
    wait_for_input();
}

/* The culprit has most of the busy time in runs of 2 ms, and stalls for 60 ms now and then. */
static void busy(const char *culprit)
{
    start(culprit);
    say_ready();
    for (int round = 0; round < 12000; round++) {
        kymo_on_pass(loop);
        kymo_on_wake(loop, PARSER);
        run_for(CULPRIT, round % 100 == 0 ? 60000 : 2000);
        run_for(PARSER, 100);
        kymo_on_idle(loop);
        sleep_us(8000);
    }
}

static void counting(const char *culprit)
{
    idle(culprit);
    for (uintptr_t i = 0; i < 20000; i++) {
        kymo_record(KYMO_USER(0), i);
        if (i % 100 == 0)
            sleep_us(1000);
    }
}

static void counted(const char *culprit)
{
    counting(culprit);
    wait_for_input();
}

static void stopping(const char *culprit)
{
    idle(culprit);
    kymo_stop();
    wait_for_input();
}

static void executing(const char *culprit)
{
    start(culprit);
    execlp("sh", "sh", "-c", "echo $$; read line", NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"spinning", spinning},   {"idle", idle},
        {"busy", busy},           {"counting", counting},
        {"counted", counted},     {"stopping", stopping},
        {"executing", executing}, {0},
    };

    return run_scenario(scenarios, argc, argv);
}
