/* libuv loops under the adapter. Each scenario takes one word, and leaves loops.kymo. */
#include "expect.h"
#include "uv_callbacks.h"

#include <kymo/kymo.h>
#include <kymo/uv.h>

#include <sys/epoll.h>
#include <unistd.h>

#define SLOW_MS 80

static uv_loop_t loop;
static kymo_executor *executor;
static const char *word;

static bool word_is(const char *text)
{
    return strcmp(word, text) == 0;
}

static void run_with(const char *kind, void (*body)(void))
{
    arrange_callback(&loop, kind, body);
    EXPECT(kymo_uv_run(executor, &loop, UV_RUN_DEFAULT) == 0);
}

static void be_slow(void)
{
    uv_sleep(SLOW_MS);
}

static void slow(const char *kind)
{
    run_with(kind, be_slow);
}

static void hang(void)
{
    uv_sleep(120000);
}

static void hanging(const char *kind)
{
    puts("ready");
    fflush(stdout);
    run_with(kind, hang);
}

static void on_tick(uv_timer_t *timer)
{
    KYMO_UV_SCOPE("tick");

    uv_close((uv_handle_t *)timer, NULL);
}

/* Waits on a loop of its own. */
static void wait_in(kymo_executor *waiter, uint64_t ms)
{
    uv_loop_t own;
    uv_timer_t timer;

    EXPECT(uv_loop_init(&own) == 0 && uv_timer_init(&own, &timer) == 0);
    if (word_is("sigprof"))
        EXPECT(uv_loop_configure(&own, UV_LOOP_BLOCK_SIGNAL, SIGPROF) == 0);
    if (word_is("metrics"))
        EXPECT(uv_loop_configure(&own, UV_METRICS_IDLE_TIME) == 0);
    uv_timer_start(&timer, on_tick, ms, 0);
    while ((word_is("plain") ? uv_run(&own, UV_RUN_DEFAULT)
                             : kymo_uv_run(waiter, &own, word_is("once") ? UV_RUN_ONCE : 0)) != 0)
        continue;
    EXPECT(uv_loop_close(&own) == 0);
}

static void waiting(const char *how)
{
    (void)how;
    puts("ready");
    fflush(stdout);
    wait_in(executor, 120000);
}

static void block(void)
{
    static uv_timer_t timer;
    struct epoll_event event;
    uint64_t end = monotonic_ns() + SLOW_MS * 1000000ull;

    if (word_is("epoll") || word_is("backend")) {
        int poller = word_is("epoll") ? epoll_create1(0) : uv_backend_fd(&loop);

        while (monotonic_ns() < end)
            EXPECT(epoll_wait(poller, &event, 1, SLOW_MS) >= 0);
    } else if (word_is("reentry")) {
        uv_update_time(&loop);
        uv_timer_init(&loop, &timer);
        uv_timer_start(&timer, on_tick, 2 * SLOW_MS, 0);
        uv_run(&loop, UV_RUN_DEFAULT);
    } else {
        wait_in(word_is("inner") ? kymo_executor_open("inner") : executor, 2 * SLOW_MS);
    }
}

static void blocking(const char *how)
{
    (void)how;
    run_with("timer", block);
}

static void on_short(uv_timer_t *timer)
{
    KYMO_UV_SCOPE("short");
    KYMO_UV_SCOPE("inside");

    uv_sleep(1);
    uv_close((uv_handle_t *)timer, NULL);
}

static void crowd(const char *delay)
{
    static uv_timer_t timers[100];

    for (size_t i = 0; i < 100; i++) {
        uv_timer_init(&loop, &timers[i]);
        uv_timer_start(&timers[i], on_short, strtoul(delay, NULL, 10), 0);
    }
    EXPECT(kymo_uv_run(executor, &loop, UV_RUN_DEFAULT) == 0);
}

static void on_turn(uv_idle_t *idle)
{
    static int turns;

    kymo_uv_leave();
    kymo_uv_enter(kymo_node_open("never left"));
    if (++turns == 1000)
        uv_close((uv_handle_t *)idle, NULL);
}

static void turning(const char *mode)
{
    static uv_idle_t idle;

    uv_idle_init(&loop, &idle);
    uv_idle_start(&idle, on_turn);
    while (kymo_uv_run(executor, &loop, (uv_run_mode)strtoul(mode, NULL, 10)) != 0)
        continue;
}

static void serve(void *name)
{
    {
        KYMO_UV_SCOPE("no loop here");
    }
    wait_in(kymo_executor_open(name), 2 * SLOW_MS);
}

static void threads(const char *how)
{
    static char names[4][2] = {"a", "b", "c", "d"};
    uv_thread_t ids[4];

    for (size_t i = 0; i < 4; i++)
        EXPECT(uv_thread_create(&ids[i], serve, names[i]) == 0);
    slow(how);
    for (size_t i = 0; i < 4; i++)
        uv_thread_join(&ids[i]);
}

static void print_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    printf(" %s", uv_handle_type_name(handle->type));
}

static void on_step(uv_check_t *check)
{
    static int steps;

    errno = 1000 + ++steps;
    {
        KYMO_UV_SCOPE("step");
    }
    EXPECT(errno == 1000 + steps);
    printf(" step");
    if (steps % 3 == 0)
        uv_stop(check->loop);
}

static void print_run(uv_run_mode mode)
{
    errno = EDOM;

    int result = word_is("plain") ? uv_run(&loop, mode) : kymo_uv_run(executor, &loop, mode);

    printf(" result %d errno %d", result, errno);
    uv_walk(&loop, print_handle, NULL);
    puts("");
}

/* Prints what a program can see of its loop. */
static void transcript(const char *how)
{
    static uv_check_t check;
    static uv_async_t async;
    static uv_idle_t idle;

    (void)how;
    for (uv_run_mode mode = UV_RUN_DEFAULT; mode <= UV_RUN_NOWAIT; mode++) {
        print_run(mode);
        uv_async_init(&loop, &async, NULL);
        uv_unref((uv_handle_t *)&async);
        print_run(mode);
        uv_check_init(&loop, &check);
        uv_check_start(&check, on_step);
        uv_idle_init(&loop, &idle);
        uv_idle_start(&idle, on_turn);
        print_run(mode);
        uv_stop(&loop);
        print_run(mode);
        close_all_handles(&loop);
        print_run(mode);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"slow", slow},         {"hanging", hanging},       {"waiting", waiting},
        {"blocking", blocking}, {"crowd", crowd},           {"turning", turning},
        {"threads", threads},   {"transcript", transcript}, {0},
    };

    EXPECT(kymo_start(NULL) == 0 && uv_loop_init(&loop) == 0);
    executor = kymo_executor_open("loop");
    word = argv[argc - 1];
    run_scenario(scenarios, argc, argv);
    EXPECT(uv_loop_close(&loop) == 0 && kymo_save("loops.kymo") == 0);
    return 0;
}
