/*
 * stalling_busy PLACE MILLISECONDS HANDLER...: an epoll loop that calls each handler through a
 * pointer. PLACE is "main", "thread", or "child" for a child that a thread has forked. The
 * functions named finished_* have returned before a stall begins.
 */
#include "expect.h"

#include <alloca.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

struct totals {
    volatile uint64_t count;
};

/* Another thread ends each stall, since a clock or a signal would leave marks on the stack. */
static volatile bool is_due;
static volatile uint64_t sink;
static unsigned stall_ms;
static char **names;

FRAME void finished_leaf(void)
{
    for (unsigned i = 0; i < 100; i++)
        sink += i;
}

FRAME void finished_helper(void)
{
    char text[64];

    snprintf(text, sizeof text, "%f", (double)sink);
    sink += (uint64_t)text[0];
    finished_leaf();
    NO_TAIL_CALL();
}

FRAME void mix(void)
{
    for (volatile unsigned i = 0; i < 1000; i++)
        sink *= i;
}

FRAME void wait_for_flag(void)
{
    while (!is_due)
        sink++;
}

FRAME void bump(void)
{
    sink++;
}

FRAME void on_calls(struct totals *totals)
{
    finished_helper();
    while (!is_due) {
        mix();
        totals->count += monotonic_ns();
    }
}

FRAME void on_local(struct totals *totals)
{
    volatile uint64_t count = totals->count;

    finished_helper();
    while (!is_due)
        count++;
}

FRAME void on_global(struct totals *totals)
{
    finished_helper();
    while (!is_due)
        sink++;
    totals->count++;
}

FRAME void on_callee(struct totals *totals)
{
    finished_helper();
    wait_for_flag();
    totals->count++;
}

FRAME void on_short_calls(struct totals *totals)
{
    finished_helper();
    while (!is_due)
        bump();
    totals->count++;
}

FRAME void on_outer_variable(struct totals *totals)
{
    finished_helper();
    while (!is_due)
        totals->count++;
}

FRAME void fill_large_frame(void)
{
    volatile char unset[20000];

    for (unset[0] = 0; !is_due;)
        unset[0]++;
}

FRAME void grow_frame(void)
{
    char *unset = alloca(100 + (sink & 8));

    __asm__ volatile("" : : "r"(unset) : "memory");
    fill_large_frame();
    NO_TAIL_CALL();
}

FRAME void on_large_frame(struct totals *totals)
{
    char unset[500];

    __asm__ volatile("" : : "r"(unset) : "memory");
    finished_helper();
    grow_frame();
    totals->count++;
}

FRAME void mix_until_due(void)
{
    while (!is_due)
        mix();
}

FRAME void pass_on(void)
{
    sink++;
    mix_until_due();
}

FRAME void on_tail_call(struct totals *totals)
{
    finished_helper();
    pass_on();
    totals->count++;
}

FRAME void on_kernel(struct totals *totals)
{
    static char bytes[8 << 20];

    finished_helper();
    while (!is_due)
        EXPECT(getrandom(bytes, sizeof bytes, 0) == sizeof bytes);
    totals->count++;
}

/* It calls nothing, so no word of the stack names it. */
FRAME void on_nothing(struct totals *totals)
{
    while (!is_due)
        sink++;
    totals->count++;
}

FRAME void on_other_stack(struct totals *totals)
{
    static char stack[1 << 16];
    static ucontext_t here;
    static ucontext_t there;

    EXPECT(getcontext(&there) == 0);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, mix_until_due, 0);
    EXPECT(swapcontext(&here, &there) == 0);
    totals->count++;
}

static void *end_stall(void *argument)
{
    usleep(stall_ms * 1000);
    is_due = true;
    return argument;
}

FRAME void *serve(void *argument)
{
#define HANDLER(name)                                                                              \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*handle)(struct totals *);
    } handlers[] = {HANDLER(on_calls),       HANDLER(on_local),       HANDLER(on_global),
                    HANDLER(on_callee),      HANDLER(on_short_calls), HANDLER(on_outer_variable),
                    HANDLER(on_large_frame), HANDLER(on_tail_call),   HANDLER(on_kernel),
                    HANDLER(on_nothing),     HANDLER(on_other_stack)};
    int epoll = epoll_create1(0);
    struct totals totals = {0};
    struct epoll_event event;

    for (char **name = names;; name++) {
        size_t index = 0;
        pthread_t timer;

        for (unsigned turn = 0; turn < 10; turn++)
            epoll_wait(epoll, &event, 1, 1);
        if (*name == NULL)
            return argument;
        while (strcmp(handlers[index].name, *name) != 0)
            EXPECT(++index < sizeof handlers / sizeof handlers[0]);
        is_due = false;
        EXPECT(pthread_create(&timer, NULL, end_stall, NULL) == 0 && pthread_detach(timer) == 0);
        epoll_wait(epoll, &event, 1, 1);
        handlers[index].handle(&totals);
    }
}

static void *serve_in_child(void *argument)
{
    int status = 0;

    if (fork() == 0) {
        serve(argument);
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
    return argument;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    EXPECT(argc > 3);
    stall_ms = (unsigned)strtoul(argv[2], NULL, 10);
    names = argv + 3;
    if (strcmp(argv[1], "main") == 0)
        return serve(NULL) != NULL;
    EXPECT(pthread_create(&thread, NULL, strcmp(argv[1], "child") == 0 ? serve_in_child : serve,
                          NULL) == 0);
    return pthread_join(thread, NULL);
}
