/* The steps of the program `steps` that leave the later ones where they are. */
#include "steps.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L

/* These are the kernel's, whose headers musl-gcc does not see. */
#define STRICT_MODE 1
#define FILTER_MODE 2
#define SET_STRICT_MODE 0
#define SET_FILTER_MODE 1
#define LOAD_WORD 0x20
#define JUMP_IF_EQUAL 0x15
#define RETURN 0x06
#define ALLOW 0x7fff0000u
#define KILL_PROCESS 0x80000000u
#define GIVE_ERRNO 0x00050000u

#pragma weak epoll_pwait2
/* NOLINTNEXTLINE(readability-redundant-declaration): musl lacks it. */
int epoll_pwait2(int, struct epoll_event *, int, const struct timespec *, const sigset_t *);

static long number_in(const char *text)
{
    return strtol(text, NULL, 0);
}

static long second_number_in(const char *text)
{
    return number_in(text + strcspn(text, ",") + 1);
}

/* `calls` has their numbers, with commas. */
static void filter(const char *calls, uint32_t if_listed, uint32_t otherwise, bool is_bare)
{
    struct instruction {
        uint16_t code;
        uint8_t if_true;
        uint8_t if_false;
        uint32_t value;
    } list[256] = {{LOAD_WORD, 0, 0, 0}};
    struct {
        unsigned short count;
        struct instruction *list;
    } program = {1, list};

    for (char *end; *calls != '\0'; calls = end + (*end == ',')) {
        list[program.count++] =
            (struct instruction){JUMP_IF_EQUAL, 0, 1, (uint32_t)strtol(calls, &end, 10)};
        list[program.count++] = (struct instruction){RETURN, 0, 0, if_listed};
    }
    list[program.count++] = (struct instruction){RETURN, 0, 0, otherwise};
    NEED(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    NEED((is_bare ? syscall(SYS_seccomp, SET_FILTER_MODE, 0L, &program)
                  : prctl(PR_SET_SECCOMP, (long)FILTER_MODE, &program)) == 0);
}

static void allow(const char *calls)
{
    filter(calls, ALLOW, KILL_PROCESS, false);
}

static void allow_as_libseccomp(const char *calls)
{
    /* It first tries whether the kernel has the call. */
    NEED(syscall(SYS_seccomp, SET_STRICT_MODE, 1L, NULL) == -1 && errno == EINVAL);
    filter(calls, ALLOW, KILL_PROCESS, true);
}

static void refuse_all_but(const char *calls)
{
    filter(calls, ALLOW, GIVE_ERRNO | EPERM, false);
}

static void refuse(const char *calls)
{
    filter(calls, GIVE_ERRNO | EPERM, ALLOW, false);
}

static void forbid(const char *calls)
{
    filter(calls, KILL_PROCESS, ALLOW, false);
}

static long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void sleep_for(const char *ms)
{
    nanosleep(&(struct timespec){number_in(ms) / 1000, number_in(ms) % 1000 * MS}, NULL);
}

__attribute__((noinline)) static void planted_stall(void)
{
    const char *ms = getenv("STALL_MS");
    long start_ns = now_ns();

    sleep_for(ms != NULL ? ms : "400");
    say("stall", now_ns() - start_ns);
}

static int poller = -1;

/* `list` is the events, the descriptors or a set. */
__attribute__((noinline)) static int wait_in(const char *call, void *list, void *timeout,
                                             const sigset_t *mask)
{
    volatile int result = value_of(call, "epoll_wait")    ? epoll_wait(poller, list, 2, 1)
                          : value_of(call, "epoll_pwait") ? epoll_pwait(poller, list, 2, 1, mask)
                          : value_of(call, "poll")        ? poll(list, 2, 1)
                          : value_of(call, "ppoll")       ? ppoll(list, 2, timeout, mask)
                          : value_of(call, "select")      ? select(128, list, NULL, NULL, timeout)
                          : value_of(call, "pselect")
                              ? pselect(128, list, NULL, NULL, timeout, mask)
                              : epoll_pwait2(poller, list, 2, timeout, mask);

    return result;
}

static void loop(const char *call)
{
    if (strncmp(call, "epoll", 5) == 0)
        NEED((poller = epoll_create1(0)) >= 0);
    for (int turn = 0; turn < 20; turn++) {
        /* As descriptors, these ask nothing of standard output and error. */
        union {
            struct pollfd descriptors[2];
            fd_set set;
        } list = {.set = {{0}}};

        if (strstr(call, "select") == NULL) {
            list.descriptors[0].fd = STDOUT_FILENO;
            list.descriptors[1].fd = STDERR_FILENO;
        }
        NEED(wait_in(call, &list, &(struct timespec){0, 1000}, NULL) >= 0);
        if (turn == 15)
            planted_stall();
    }
}

/* Says what each bad pointer gives. A child tries it, since libc itself reads some timeouts. */
static void pass_bad_pointers(const char *call)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *edge = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* The environment is near the top of the first stack. */
    char *above_stack = (char *)(((uintptr_t)environ[0] | (page - 1)) + 1);

    while (msync(above_stack, page, MS_ASYNC) == 0)
        above_stack += page;

    void *const pointers[] = {(void *)8, edge + page, edge + page - 4, above_stack - 4, (void *)-8};
    int status;

    NEED(mprotect(edge + page, page, PROT_NONE) == 0 && (poller = epoll_create1(0)) >= 0);
    NEED(epoll_ctl(poller, EPOLL_CTL_ADD, 1, &(struct epoll_event){.events = EPOLLOUT}) == 0);
    for (unsigned i = 0; i < 3 * sizeof pointers / sizeof pointers[0]; i++) {
        void *given[3] = {&(fd_set){{0}}, &(struct timespec){0, 1000}, NULL};

        if (fork() == 0) {
            for (int turn = 0; turn < 3; turn++)
                NEED(wait_in(call, given[0], given[1], NULL) >= 0);
            given[i % 3] = pointers[i / 3];
            _exit(wait_in(call, given[0], given[1], given[2]) < 0 ? errno : 0);
        }
        NEED(wait(&status) > 0);
        say((const char *[]){"list", "timeout", "mask"}[i % 3],
            WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    }
}

static int pair[2];

/* The heap is warm afterwards, so that work needs no call for memory. */
static void prepare_work(const char *unused)
{
    void *volatile memory = malloc(100);

    (void)unused;
    free(memory);
    NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
}

static void work(const char *unused)
{
    void *volatile memory = malloc(100);

    (void)unused;
    NEED(write(pair[0], "1234567", 7) == 7 && read(pair[1], memory, 100) == 7);
    free(memory);
}

static void wait_for_lock(const char *unused)
{
    static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;

    (void)unused;
    NEED(pthread_mutex_lock(&held_lock) == 0);
    NEED(pthread_mutex_timedlock(&held_lock, &(struct timespec){1, 0}) == ETIMEDOUT);
    NEED(pthread_mutex_unlock(&held_lock) == 0);
}

/* That mode has no other way to end. */
static void work_in_strict_mode(const char *way)
{
    NEED((value_of(way, "prctl") ? prctl(PR_SET_SECCOMP, (long)STRICT_MODE)
                                 : syscall(SYS_seccomp, SET_STRICT_MODE, 0L, NULL)) == 0);
    work("");
    say("strict", 1);
    syscall(SYS_exit, 0);
}

static void lose_counter(const char *unused)
{
    (void)unused;
    NEED(prctl(PR_SET_TSC, (long)PR_TSC_SIGSEGV) == 0);
}

/* A calm loop that takes a step in one of its turns, and goes on for half a second. */
static void idle_around(const char *step)
{
    for (int turn = 0; turn < 60; turn++) {
        poll((struct pollfd[]){{.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}}, 2, 10);
        if (turn == 10)
            NEED(take_step_alone(step));
    }
}

/* NOLINTBEGIN(clang-analyzer-*,misc-no-recursion) */
__attribute__((noinline)) static int recurse(const volatile int *depth)
{
    volatile int next = *depth + 1;

    return next < 0 ? 0 : recurse(&next) + next;
}

__attribute__((noinline)) static void planted_crash(const char *how)
{
    volatile int *volatile nowhere = NULL;
    char *volatile block = value_of(how, "overflow") ? malloc(8) : NULL;

    if (value_of(how, "abort"))
        abort();
    if (value_of(how, "raise"))
        raise(SIGBUS);
    if (value_of(how, "recursion"))
        recurse(&(int){0});
    if (block != NULL)
        block[8] = 1;
    else
        *nowhere = 1;
    say("survived", 1);
}
/* NOLINTEND(clang-analyzer-*,misc-no-recursion) */

static void limit(const char *values)
{
    rlim_t most = (rlim_t)second_number_in(values);

    NEED(setrlimit((uint8_t)number_in(values), &(struct rlimit){most, most}) == 0);
}

static void limit_by_pid(const char *values)
{
    rlim_t most = (rlim_t)second_number_in(values);

    NEED(prlimit(getpid(), (uint8_t)number_in(values), &(struct rlimit){most, most}, NULL) == 0);
}

static void limit_barely(const char *values)
{
    rlim_t most = (rlim_t)second_number_in(values);

    NEED(syscall(SYS_prlimit64, 0, number_in(values), &(struct rlimit){most, most}, NULL) == 0);
}

static void map(const char *bytes)
{
    NEED(mmap(NULL, (size_t)number_in(bytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
         MAP_FAILED);
}

static void lock_memory(const char *unused)
{
    struct rusage usage;

    (void)unused;
    NEED(mlockall(MCL_CURRENT | MCL_FUTURE) == 0 && getrusage(RUSAGE_SELF, &usage) == 0);
    say("resident_kib", usage.ru_maxrss);
}

/* Leaves so many free. */
static void use_up_descriptors(const char *left)
{
    NEED(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    while (dup(STDOUT_FILENO) >= 0)
        continue;
    for (int i = 0; i < number_in(left); i++)
        close(31 - i);
}

static void leave_namespaces(const char *flags)
{
    NEED(unshare((int)number_in(flags)) == 0);
}

/* For the children of a process that has just left its time namespace. */
static void shift_clock(const char *line)
{
    int file = open("/proc/self/timens_offsets", O_WRONLY);

    NEED(write(file, line, strlen(line)) > 0 && close(file) == 0);
}

static void change_root(const char *path)
{
    NEED(chroot(path) == 0 && chdir("/") == 0);
}

static void churn(const char *count)
{
    for (long i = number_in(count); i > 0; i--) {
        int status;

        if (fork() == 0)
            _exit(0);
        NEED(wait(&status) > 0 && status == 0);
    }
}

static void become_nobody(const char *unused)
{
    (void)unused;
    NEED(setuid(65534) == 0);
}

static void announce(const char *unused)
{
    (void)unused;
    say("pid", getpid());
}

bool take_step_alone(const char *step)
{
    static const struct {
        const char *name;
        void (*take)(const char *value);
    } steps[] = {
#define STEP(name) {#name, name}
        STEP(allow),
        STEP(allow_as_libseccomp),
        STEP(refuse_all_but),
        STEP(refuse),
        STEP(forbid),
        STEP(sleep_for),
        STEP(loop),
        STEP(pass_bad_pointers),
        STEP(prepare_work),
        STEP(work),
        STEP(wait_for_lock),
        STEP(work_in_strict_mode),
        STEP(lose_counter),
        STEP(idle_around),
        STEP(planted_crash),
        STEP(limit),
        STEP(limit_by_pid),
        STEP(limit_barely),
        STEP(map),
        STEP(lock_memory),
        STEP(use_up_descriptors),
        STEP(leave_namespaces),
        STEP(shift_clock),
        STEP(change_root),
        STEP(churn),
        STEP(become_nobody),
        STEP(announce),
    };

    for (size_t i = 0; i < sizeof steps / sizeof steps[0]; i++) {
        if (value_of(step, steps[i].name) != NULL) {
            steps[i].take(value_of(step, steps[i].name));
            return true;
        }
    }
    return false;
}
