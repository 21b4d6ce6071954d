/*
 * Loops in the shapes that real runtimes have. Usage: runtimes CASE [stalls]. With the second word,
 * the case has one stall, in doze or in wait_for_reply.
 */
#include <liburing.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define TURNS(count) for (volatile int turn = 0; turn < (count); turn++)
#define LONG_MS 300
#define WORKERS 3

static bool stalls;
static int poller;
static int bell;
static volatile unsigned long work;

static APART void doze(void)
{
    if (stalls)
        usleep(LONG_MS * 1000);
    work++;
}

static APART int wait_for(int epoll, int ms)
{
    struct epoll_event event;
    int found = epoll_wait(epoll, &event, 1, ms);

    work++;
    return found;
}

static APART void wait_deeper(int ms)
{
    wait_for(poller, ms);
    work++;
}

static void wait_at_two_depths(void)
{
    TURNS(30)
    {
        if (turn % 10 == 9)
            wait_deeper(LONG_MS);
        else
            wait_for(poller, 2);
        if (turn == 18)
            doze();
    }
}

/* Workers. Each takes a job, or else the epoll if it is free, or else parks. */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
static void (*job)(void);
static bool is_polled;
static bool parks_on_futex;
static bool takes_turns;
static unsigned signals;

static APART void park(void)
{
    unsigned seen = signals;

    if (!parks_on_futex) {
        pthread_cond_wait(&has_job, &lock);
        return;
    }
    pthread_mutex_unlock(&lock);
    syscall(SYS_futex, &signals, FUTEX_WAIT_PRIVATE, seen, NULL);
    pthread_mutex_lock(&lock);
}

static void unpark(void)
{
    signals++;
    pthread_cond_signal(&has_job);
    syscall(SYS_futex, &signals, FUTEX_WAKE_PRIVATE, 1);
}

static void *serve_in_pool(void *name)
{
    if (name != NULL)
        pthread_setname_np(pthread_self(), name);
    pthread_mutex_lock(&lock);
    for (;;) {
        void (*taken)(void) = job;

        job = NULL;
        if (taken != NULL) {
            pthread_mutex_unlock(&lock);
            taken();
            pthread_mutex_lock(&lock);
        } else if (is_polled) {
            park();
        } else {
            is_polled = true;
            pthread_mutex_unlock(&lock);
            wait_for(poller, -1);
            eventfd_read(bell, &(eventfd_t){0});
            pthread_mutex_lock(&lock);
            is_polled = false;
            unpark();
            pthread_mutex_unlock(&lock);
            usleep(2000);
            pthread_mutex_lock(&lock);
        }
    }
    return NULL;
}

static void post(void (*posted)(void))
{
    pthread_mutex_lock(&lock);
    job = posted;
    if (takes_turns)
        eventfd_write(bell, 1);
    else
        unpark();
    pthread_mutex_unlock(&lock);
    for (bool is_taken = false; !is_taken; usleep(10000)) {
        pthread_mutex_lock(&lock);
        is_taken = job == NULL;
        pthread_mutex_unlock(&lock);
    }
}

static void count(void)
{
    work++;
}

static APART void wait_for_reply(void)
{
    static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    volatile char buffer[512] = {0};
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    pthread_mutex_lock(&own_lock);
    while (stalls && pthread_cond_timedwait(&never, &own_lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&own_lock);
    (void)buffer[0];
}

/* It has the workers' name, but is there for jobs that block. */
static void *help(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (;;) {
        syscall(SYS_futex, &(unsigned){0}, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 1000000});
        usleep(LONG_MS * 1000);
    }
    return NULL;
}

static void run_pool(char *name, void (*stall)(void))
{
    pthread_t thread;

    TURNS(WORKERS) pthread_create(&thread, NULL, serve_in_pool, name);
    pthread_create(&thread, NULL, help, "worker");
    usleep(LONG_MS * 1000);
    TURNS(20)
    {
        post(turn == 15 ? stall : count);
        if (turn % 10 == 9)
            usleep(LONG_MS * 1000);
    }
    sleep(1);
}

static void take_turns_on_a_condition(void)
{
    takes_turns = true;
    run_pool(NULL, doze);
}

static void take_turns_on_a_futex(void)
{
    takes_turns = parks_on_futex = true;
    run_pool(NULL, wait_for_reply);
}

static void leave_the_epoll_to_one(void)
{
    parks_on_futex = true;
    run_pool("worker", doze);
}

/* The leader holds a mutex while it waits, and its followers wait for that. */
static void *lead_or_follow(void *unused)
{
    static pthread_mutex_t lead = PTHREAD_MUTEX_INITIALIZER;

    for (eventfd_t number;;) {
        pthread_mutex_lock(&lead);
        wait_for(poller, -1);
        eventfd_read(bell, &number);
        pthread_mutex_unlock(&lead);
        usleep(2000);
        if (number == 3)
            doze();
    }
    return unused;
}

static void take_turns_on_a_mutex(void)
{
    pthread_t thread;

    TURNS(WORKERS) pthread_create(&thread, NULL, lead_or_follow, NULL);
    TURNS(6)
    {
        eventfd_write(bell, (eventfd_t)turn + 1);
        usleep(LONG_MS * 1000);
    }
    _exit(0);
}

static void *run_first_task(void *unused)
{
    wait_deeper(0);
    doze();
    TURNS(5) wait_for(poller, 2);
    return unused;
}

static void *run_last_task(void *unused)
{
    TURNS(12)
    {
        wait_for(poller, 2);
        if (turn == 11)
            doze();
    }
    usleep(stalls ? 0 : LONG_MS * 1000);
    work++;
    return unused;
}

static void in_thread(void *(*body)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, body, NULL);
    pthread_join(thread, NULL);
    usleep(LONG_MS * 1000);
}

static void stall_first(void)
{
    in_thread(run_first_task);
}

static void stall_last(void)
{
    in_thread(run_last_task);
}

static void work_after_the_loop(void)
{
    run_last_task(NULL);
    usleep(stalls ? 0 : LONG_MS * 1000);
    close(poller);
}

static void *serve_alone(void *unused)
{
    TURNS(50)
    {
        wait_for(poller, 5);
        if (turn == 40)
            wait_for_reply();
    }
    return unused;
}

/* The first thread polls a little, and then leaves the loop to another. */
static void hand_over(void)
{
    TURNS(3) wait_for(poller, 1);
    in_thread(serve_alone);
    _exit(0);
}

/* It starts with a job that polls, and parks only after it. */
static void *poll_in_jobs(void *unused)
{
    int own = epoll_create1(0);

    pthread_mutex_lock(&lock);
    for (;;) {
        TURNS(3) wait_for(own, 1);
        park();
    }
    return unused;
}

static void give_jobs_that_poll(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, poll_in_jobs, NULL);
    TURNS(4)
    {
        wait_for(poller, LONG_MS);
        pthread_cond_signal(&has_job);
        if (turn == 1)
            doze();
    }
}

/* As with GLib's idle callbacks, one more empty poll comes before the loop first blocks. */
static void stall_before_blocking(void)
{
    TURNS(6)
    {
        wait_for(poller, turn < 2 ? 0 : 2);
        if (turn == 0)
            doze();
    }
}

static void leave(int number)
{
    _exit(number != SIGALRM);
}

static APART void hang_in_a_wait(void)
{
    int inner = epoll_create1(0);

    signal(SIGALRM, leave);
    alarm(1);
    while (stalls && wait_for(inner, 50) <= 0)
        continue;
}

static void hang_nested(void)
{
    TURNS(60)
    {
        wait_for(poller, 1);
        if (turn == 50)
            hang_in_a_wait();
    }
}

static void nap(void)
{
    eventfd_write(bell, 1);
    TURNS(5)
    {
        if (wait_for(poller, 0) == 0)
            usleep(LONG_MS * 1000);
        else if (eventfd_read(bell, &(eventfd_t){0}) == 0)
            doze();
    }
}

static void spin_and_then_nap(void)
{
    TURNS(2005)
    {
        if (turn == 2003)
            eventfd_write(bell, 1);
        if (wait_for(poller, 0) != 0 && eventfd_read(bell, &(eventfd_t){0}) == 0)
            doze();
        else if (turn >= 2000)
            usleep(turn == 2000 ? 1000 : LONG_MS * 1000);
    }
}

static void nap_in_select(void)
{
    TURNS(4)
    {
        if (poll(&(struct pollfd){bell, POLLIN, 0}, 1, 0) == 0)
            select(0, NULL, NULL, NULL, &(struct timeval){0, LONG_MS * 1000L});
        if (turn == 2)
            doze();
    }
}

/* As GLib's, the list is on the heap and serves every depth. */
static APART void iterate(int ms)
{
    static struct pollfd list[3];

    list[0] = list[1] = list[2] = (struct pollfd){bell, POLLIN, 0};
    poll(list, 3, ms);
    work++;
}

static APART void show_dialog(void)
{
    TURNS(4)
    {
        iterate(LONG_MS);
        if (turn == 2)
            doze();
    }
}

static void run_modally(void)
{
    TURNS(20)
    {
        iterate(2);
        if (turn == 10)
            show_dialog();
    }
}

static volatile sig_atomic_t is_stopping;

static void stop(int number)
{
    is_stopping = number == SIGTERM;
}

static void *send_signal(void *unused)
{
    usleep(2 * LONG_MS * 1000);
    kill(getpid(), SIGTERM);
    return unused;
}

static void shut_down_on_a_signal(void)
{
    struct sigaction seen;
    pthread_t thread;

    /* The kernel's own form of an action must come back as the same handler too. */
    signal(SIGTERM, stop);
    syscall(SYS_rt_sigaction, SIGTERM, NULL, &seen, 8);
    signal(SIGTERM, leave);
    syscall(SYS_rt_sigaction, SIGTERM, &seen, NULL, 8);
    if (sigaction(SIGTERM, NULL, &seen) != 0 || seen.sa_handler != stop ||
        signal(SIGTERM, stop) != stop)
        exit(1);
    for (int turn = 0;; turn++) {
        wait_for(poller, 20);
        if (turn == 3)
            doze();
        if (turn == 5)
            pthread_create(&thread, NULL, send_signal, NULL);
        if (is_stopping &&
            (usleep(LONG_MS * 1000), wait_for(poller, 1), usleep(LONG_MS * 1000), true))
            exit(0);
    }
}

static void *finish_late(void *unused)
{
    usleep(LONG_MS * 1000);
    pthread_mutex_lock(&lock);
    unpark();
    pthread_mutex_unlock(&lock);
    return unused;
}

/* As Node does, it waits for its helpers and then polls once more to clean up. */
static void drain_at_the_end(void)
{
    pthread_t thread;

    TURNS(12)
    {
        wait_for(poller, 2);
        if (turn == 5)
            doze();
    }
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, finish_late, NULL);
    park();
    pthread_mutex_unlock(&lock);
    wait_deeper(0);
}

/* As gunicorn's workers do, it polls only when no client is left. */
static void accept_in_a_row(void)
{
    struct sockaddr address = {.sa_family = AF_UNIX};
    socklen_t size = sizeof address;
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    if (bind(listener, &address, sizeof address.sa_family) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, &address, &size) != 0)
        exit(1);
    TURNS(200)
    {
        int client = socket(AF_UNIX, SOCK_STREAM, 0);

        if (turn >= 10 && turn < 190 && connect(client, &address, size) != 0)
            exit(1);
        if (close(accept(listener, NULL, NULL)) != 0)
            poll(&(struct pollfd){listener, POLLIN, 0}, 1, 1);
        close(client);
        usleep(2000);
        if (turn == 100)
            doze();
    }
}

static void wait_through_syscall(void)
{
    struct epoll_event event;

    TURNS(12)
    {
        syscall(SYS_epoll_pwait, poller, &event, 1, turn == 3 ? LONG_MS : 2, NULL, 8);
        if (turn == 5)
            doze();
    }
}

static void wait_in_a_ring(void)
{
    struct io_uring ring;
    struct io_uring_cqe *done;

    if (io_uring_queue_init(8, &ring, 0) != 0)
        exit(77);
    TURNS(330)
    {
        struct __kernel_timespec time = {0, turn == 3 ? LONG_MS * 1000000L : 2000000};

        /* These later ones are complete at once, so that the loop makes no call to wait. */
        if (turn < 20)
            io_uring_prep_timeout(io_uring_get_sqe(&ring), &time, 0, 0);
        else
            io_uring_prep_nop(io_uring_get_sqe(&ring));
        io_uring_submit(&ring);
        io_uring_wait_cqe(&ring, &done);
        io_uring_cqe_seen(&ring, done);
        usleep(1000);
        if (turn == 12)
            doze();
    }
    io_uring_queue_exit(&ring);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"two_depths", wait_at_two_depths},
                 {"turns_on_a_condition", take_turns_on_a_condition},
                 {"turns_on_a_futex", take_turns_on_a_futex},
                 {"turns_on_a_mutex", take_turns_on_a_mutex},
                 {"backs_off", spin_and_then_nap},
                 {"one_keeps_the_epoll", leave_the_epoll_to_one},
                 {"first_task", stall_first},
                 {"last_task", stall_last},
                 {"work_after", work_after_the_loop},
                 {"hands_over", hand_over},
                 {"jobs_that_poll", give_jobs_that_poll},
                 {"idle_callback", stall_before_blocking},
                 {"nested_hang", hang_nested},
                 {"naps", nap},
                 {"naps_in_select", nap_in_select},
                 {"modal", run_modally},
                 {"signalled", shut_down_on_a_signal},
                 {"drains", drain_at_the_end},
                 {"accepts", accept_in_a_row},
                 {"syscall", wait_through_syscall},
                 {"ring", wait_in_a_ring}};

    stalls = count > 2;
    poller = epoll_create1(0);
    bell = eventfd(0, EFD_NONBLOCK);
    epoll_ctl(poller, EPOLL_CTL_ADD, bell, &(struct epoll_event){.events = EPOLLIN});
    for (size_t i = 0; count > 1 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(arguments[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
