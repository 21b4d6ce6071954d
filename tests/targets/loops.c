/* Event loops that know nothing of kymo. Usage: loops CASE [WAIT]. Each prints the stalls it
 * plants.
 */
#include "stall_length.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static const char *call = "epoll_wait";
static int poller;
static int silent[2];
static int other[2];

/* Not a constant, so that fortified code calls the checking functions. */
static volatile nfds_t one = 1;

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static bool is(const char *name)
{
    return strcmp(call, name) == 0;
}

/* One place for all callers, so that only the depth tells them apart. */
static APART void wait_for(int epoll, int ms)
{
    struct timespec time = {ms / 1000, ms % 1000 * 1000000L};
    /* Each epoll has a descriptor that stands for it in the other kinds of wait. */
    int descriptor = epoll == poller ? silent[0] : other[0];
    struct pollfd list[2] = {{descriptor, POLLIN, 0}};
    struct epoll_event event;
    fd_set set;

    FD_ZERO(&set);
    FD_SET(descriptor, &set);
    errno = EDOM;

    int result = is("epoll_wait")     ? epoll_wait(epoll, &event, 1, ms)
                 : is("epoll_pwait")  ? epoll_pwait(epoll, &event, 1, ms, NULL)
                 : is("epoll_pwait2") ? epoll_pwait2(epoll, &event, 1, &time, NULL)
                 : is("poll")         ? poll(list, one, ms)
                 : is("ppoll")        ? ppoll(list, one, &time, NULL)
                 : is("pselect")
                     ? pselect(descriptor + 1, &set, NULL, NULL, &time, NULL)
                     : select(descriptor + 1, &set, NULL, NULL, &(struct timeval){0, ms * 1000L});

    if (result != 0 || errno != EDOM)
        exit(99);
}

static APART void compute(void)
{
    for (long long end = now_ns() + stall_ms() * 1000000LL; now_ns() < end;)
        continue;
}

static APART void sleep_a_while(void)
{
    usleep((unsigned)stall_ms() * 1000);
    __asm__ volatile("");
}

static APART void poll_a_while(void)
{
    poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, stall_ms());
}

static void plant(void (*stall)(void))
{
    long long start = now_ns();

    stall();
    printf("%d %lld %lld\n", getpid(), start, now_ns() - start);
    fflush(stdout);
}

/* The stall may be NULL. */
static APART void run_loop(int epoll, int turns, int ms, int stalled_turn, void (*stall)(void))
{
    /* Volatile, so that the compiler makes no copies of the loop. */
    for (volatile int turn = 0; turn < turns; turn++) {
        wait_for(epoll, ms);
        if (turn == stalled_turn && stall != NULL)
            plant(stall);
    }
}

static void loop_with(void (*stall)(void))
{
    run_loop(poller, 12, 5, 4, stall);
}

static APART void nest_on_the_same(void)
{
    run_loop(poller, stall_ms() / 10, 10, 0, NULL);
    __asm__ volatile("");
}

static APART void nest_on_another(void)
{
    int inner = epoll_create1(0);

    run_loop(inner, stall_ms() / 10, 10, 0, NULL);
    close(inner);
}

static APART void nest_for_long(void)
{
    int inner = epoll_create1(0);

    run_loop(inner, 80, 10, 0, NULL);
    close(inner);
}

static APART void nest_without_blocking(void)
{
    for (long long end = now_ns() + stall_ms() * 1000000LL; now_ns() < end; usleep(1000))
        wait_for(poller, 0);
}

/* Its wait is deeper than any of start-up's. */
static APART void serve(void (*stall)(void))
{
    volatile char room[4096] = {0};

    loop_with(stall);
    (void)room[0];
}

/* As libuv's, whose wait is deeper than its timers' handlers. */
static APART void wait_deeply(void)
{
    volatile char events[16384] = {0};

    wait_for(poller, 5);
    (void)events[0];
}

static void *poll_once_and_work(void *unused)
{
    wait_for(epoll_create1(0), 1);
    compute();
    pause();
    return unused;
}

static void *loop_in_thread(void *stalls)
{
    run_loop(epoll_create1(0), 24, 2, 12, stalls != NULL ? sleep_a_while : NULL);
    return NULL;
}

/* As a client with timeouts does, on a connection that it keeps between its jobs. */
static void *fetch_now_and_then(void *unused)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int connection = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
        connect(connection, (struct sockaddr *)&address, sizeof address) != 0)
        exit(98);
    for (volatile int turn = 0; turn < 40; turn++) {
        poll(&(struct pollfd){connection, POLLIN, 0}, 1, 1);
        if (turn == 20)
            sleep_a_while();
    }
    pause();
    return unused;
}

static void beside_a_thread(void *(*body)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, body, NULL);
    run_loop(poller, 100, 5, 0, NULL);
}

static void run_threads(int count, bool stall)
{
    for (int i = 0; i < count; i++) {
        pthread_t thread;

        pthread_create(&thread, NULL, loop_in_thread, stall ? &thread : NULL);
        pthread_join(thread, NULL);
    }
}

static void poll_a_growing_list(void)
{
    for (volatile nfds_t count = 1; count < 12; count++) {
        struct pollfd list[count];

        for (nfds_t i = 0; i < count; i++)
            list[i] = (struct pollfd){silent[0], POLLIN, 0};
        poll(list, count, 5);
        if (count == 6)
            plant(compute);
    }
}

/* It has the thread's memory, and closes what it was not meant to have. */
static void start_a_helper(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

    if (child == 0) {
        close(poller); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
    waitpid(child, NULL, 0);
    compute();
}

static void stall_and_exit(void)
{
    plant(compute);
    exit(0);
}

static bool run_stall_case(const char *name)
{
    static const struct {
        const char *name;
        void (*stall)(void);
    } cases[] = {{"computes", compute},
                 {"sleeps", sleep_a_while},
                 {"polls", poll_a_while},
                 {"nests", nest_on_the_same},
                 {"nests_on_another", nest_on_another},
                 {"nests_for_long", nest_for_long},
                 {"nests_without_blocking", nest_without_blocking},
                 {"starts_a_helper", start_a_helper},
                 {"exits", stall_and_exit}};
    const char *first = strncmp(name, "first_", 6) == 0 ? name + 6 : NULL;

    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(first != NULL ? first : name, cases[i].name) == 0) {
            run_loop(poller, 12, 5, first != NULL ? 0 : 4, cases[i].stall);
            return true;
        }
    }
    return false;
}

#define CASE(word) if (strcmp(arguments[1], word) == 0 && (is_known = true))

static bool run_ending_case(char **arguments)
{
    bool is_known = false;

    CASE("stalls_last") run_loop(poller, 12, 5, 11, sleep_a_while);
    CASE("computes_last") run_loop(poller, 12, 5, 11, compute);
    CASE("shuts_down")
    {
        loop_with(NULL);
        sleep_a_while();
    }
    CASE("shuts_down_and_exits")
    {
        loop_with(NULL);
        sleep_a_while();
        exit(0);
    }
    return is_known;
}

int main(int count, char **arguments)
{
    call = count > 2 ? arguments[2] : call;
    poller = epoll_create1(0);
    if (count < 2 || pipe(silent) != 0 || pipe(other) != 0)
        return 2;

    bool is_known = run_stall_case(arguments[1]) || run_ending_case(arguments);

    CASE("calm") loop_with(NULL);
    CASE("starts_up")
    {
        sleep_a_while();
        wait_for(poller, 1);
        sleep_a_while();
        serve(compute);
    }
    CASE("starts_up_in_a_loop")
    {
        run_loop(poller, 3, 1, 0, NULL);
        sleep_a_while();
        serve(compute);
    }
    CASE("loads_first")
    {
        run_loop(poller, 100, 0, 0, NULL);
        sleep_a_while();
        serve(NULL);
    }
    CASE("polls_busily") run_loop(poller, 300000, 0, 0, NULL);
    CASE("polls_busily_and_stalls") run_loop(poller, 300000, 0, 1000, sleep_a_while);
    CASE("waits_deeply")
    {
        for (volatile int turn = 0; turn < 12; turn++) {
            wait_deeply();
            if (turn == 4)
                plant(poll_a_while);
        }
    }
    CASE("peeks_first")
    {
        for (volatile int turn = 0; turn < 5; turn++) {
            poll(NULL, 0, 0);
            wait_for(poller, 100);
        }
    }
    CASE("opens_another")
    {
        for (volatile int turn = 0; turn < 2; turn++) {
            loop_with(NULL);
            close(poller);
            sleep_a_while();
            poller = epoll_create1(0);
        }
    }
    CASE("probes_and_idles")
    {
        /* As a worker of nginx that nobody calls. */
        wait_for(poller, 1);
        run_loop(poller, 1, stall_ms(), 0, NULL);
        exit(0);
    }
    CASE("hands_over")
    {
        /* As sshd's monitor does after a login. */
        run_loop(poller, 40, 1, 0, NULL);
        wait_for(poller, stall_ms());
        exit(0);
    }
    CASE("grows") poll_a_growing_list();
    CASE("has_a_worker") beside_a_thread(poll_once_and_work);
    CASE("has_a_client") beside_a_thread(fetch_now_and_then);
    CASE("has_a_thread") run_threads(1, true);
    CASE("replaces_threads") run_threads(5, false);
    return is_known ? 0 : 2;
}
