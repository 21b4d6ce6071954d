/* Loops with their waits written in place, as loops.c has them in one helper. Usage: loop_shapes
 * CASE
 */
#include "stall_length.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define TURNS(count) for (volatile int turn = 0; turn < (count); turn++)

static int poller;
static int first[2];
static int second[2];
static struct epoll_event event;

static APART void doze(void)
{
    usleep((unsigned)stall_ms() * 1000);
    __asm__ volatile("");
}

static APART int is_readable(int descriptor, int ms)
{
    struct pollfd list = {descriptor, POLLIN, 0};

    return poll(&list, 1, ms) > 0 && list.revents != 0;
}

static void share_a_helper(void)
{
    TURNS(12)
    {
        is_readable(first[0], 5);
        if (turn == 9)
            is_readable(second[0], stall_ms());
    }
}

static void wait_in_two_places(void)
{
    TURNS(4)
    {
        epoll_wait(poller, &event, 1, 0);
        epoll_pwait(poller, &event, 1, turn == 0 ? stall_ms() : 1, NULL);
        if (turn == 2)
            doze();
    }
}

static void be_embedded(void)
{
    TURNS(4)
    {
        epoll_wait(poller, &event, 1, 0);
        if (turn == 2)
            doze();
        is_readable(poller, turn == 1 ? stall_ms() : 1);
    }
}

static void grow_the_events(void)
{
    TURNS(8)
    {
        struct epoll_event events[4 * turn + 1];

        epoll_wait(poller, events, 4 * turn + 1, 1);
        if (turn == 4)
            doze();
    }
}

static void follow_one_with_another(void)
{
    TURNS(40) epoll_wait(poller, &event, 1, 1);
    TURNS(8)
    {
        is_readable(first[0], 1);
        if (turn == 4)
            doze();
    }
}

static void hang_at_once(void)
{
    epoll_wait(poller, &event, 1, 1);
    doze();
    raise(SIGKILL);
}

static void hang_at_once_after_poll(void)
{
    is_readable(first[0], 1);
    doze();
    raise(SIGKILL);
}

static void poll_and_then_idle(void)
{
    TURNS(3) is_readable(first[0], 1);
    epoll_wait(poller, &event, 1, stall_ms());
    raise(SIGKILL);
}

/* As a script does that runs helpers, and works in between. */
static void read_from_helpers(void)
{
    TURNS(2)
    {
        struct pollfd list[2] = {{dup(first[0]), POLLIN, 0}, {dup(second[0]), POLLIN, 0}};

        for (volatile int look = 0; look < 3; look++)
            poll(list, 2, 1);
        close(list[0].fd);
        close(list[1].fd);
        doze();
    }
}

static void close_unseen(void)
{
    TURNS(2)
    {
        int own = epoll_create1(0);

        for (volatile int look = 0; look < 3; look++)
            epoll_wait(own, &event, 1, 1);
        syscall(SYS_close, own);
        doze();
    }
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"shares_a_helper", share_a_helper},
                 {"waits_in_two_places", wait_in_two_places},
                 {"is_embedded", be_embedded},
                 {"grows_its_events", grow_the_events},
                 {"follows_one_with_another", follow_one_with_another},
                 {"hangs_at_once", hang_at_once},
                 {"hangs_at_once_after_poll", hang_at_once_after_poll},
                 {"polls_and_then_idles", poll_and_then_idle},
                 {"reads_from_helpers", read_from_helpers},
                 {"closes_unseen", close_unseen}};

    poller = epoll_create1(0);
    if (count < 2 || pipe(first) != 0 || pipe(second) != 0)
        return 2;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(arguments[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
