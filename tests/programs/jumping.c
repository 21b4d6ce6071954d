/*
 * An event loop whose time stamp counter jumps. The kernel makes each read of the counter fault,
 * and a handler answers it. CLOCK_MONOTONIC goes on evenly, as it does across a suspend.
 *
 * Usage: jumping agent|events|totals|threads|early forwards|backwards|reset
 *        jumping namespace SECONDS
 *
 * Each line of input is a turn. It prints the turn's length in ns, and for a hang 0 at its start.
 *
 *   run     The counter jumps in a short run.
 *   idle    It jumps after the turn.
 *   stall   It jumps in the middle of a long sleep.
 *   nudge   It steps back by too little for the program to notice.
 *   hang    It jumps, and the run waits for another line.
 */
#include "expect.h"

#include <kymo/kymo.h>

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define NOT_PERMITTED 77
#define JUMP_CYCLES UINT64_C(30000000000)
#define NUDGE_CYCLES 1000000u
#define STALL_MS 400
#define THREADS 3

static const char *direction;
static kymo_executor *loop;

/* Added to the counter. Partner of each change: answer_fault. */
static uint64_t skew;

/* For this many more calls the clock is a second behind. To kymo, that ends in a jump. */
static unsigned early_calls;

/* This takes the place of libc's, which would read the faulting counter too. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);

    if (early_calls != 0) {
        early_calls--;
        tp->tv_sec--;
    }
    return result;
}

#ifdef __x86_64__
/* By the bare call, as the agent stops recording in a program that it sees trap the counter. */
static long set_counter_mode(long mode)
{
    long result = SYS_prctl;

    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(PR_SET_TSC), "S"(mode)
                     : "rcx", "r11", "memory");
    return result;
}

static uint64_t true_cycles(void)
{
    set_counter_mode(PR_TSC_ENABLE);

    uint64_t cycles = __builtin_ia32_rdtsc();

    set_counter_mode(PR_TSC_SIGSEGV);
    return cycles;
}

static void jump(void)
{
    uint64_t old = __atomic_load_n(&skew, __ATOMIC_RELAXED);

    __atomic_store_n(&skew,
                     strcmp(direction, "forwards") == 0    ? old + JUMP_CYCLES
                     : strcmp(direction, "backwards") == 0 ? old - JUMP_CYCLES
                                                           : -true_cycles(),
                     __ATOMIC_RELAXED);
}

static void answer_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const uint8_t *code;

    (void)number;
    (void)info;
    memcpy(&code, &registers[REG_RIP], sizeof code);

    /* A sanitizer reads the clock through the vDSO, which may use RDTSCP. */
    bool is_rdtscp = memcmp(code, "\x0f\x01\xf9", 3) == 0;

    if (!is_rdtscp && memcmp(code, "\x0f\x31", 2) != 0)
        abort();

    uint64_t cycles = __atomic_load_n(&skew, __ATOMIC_RELAXED);

    cycles += true_cycles();
    registers[REG_RAX] = (greg_t)(cycles & UINT32_MAX);
    registers[REG_RDX] = (greg_t)(cycles >> 32);
    registers[REG_RIP] += 2 + is_rdtscp;
}

static void take_over_counter(void)
{
    const struct sigaction action = {.sa_sigaction = answer_fault, .sa_flags = SA_SIGINFO};

    EXPECT(sigaction(SIGSEGV, &action, NULL) == 0);
    if (set_counter_mode(PR_TSC_SIGSEGV) != 0)
        exit(NOT_PERMITTED);
}
#else
/* Here kymo reads only the clock. */
static void jump(void)
{
}

static void take_over_counter(void)
{
}
#endif

static void say(uint64_t ns)
{
    printf("%llu\n", (unsigned long long)ns);
    fflush(stdout);
}

/* Unbuffered, so that poll sees what is left. Gives the first letter, or 0 at the end. */
static char read_line(void)
{
    char line[16] = "";

    return read(STDIN_FILENO, line, sizeof line) > 0 ? line[0] : '\0';
}

__attribute__((noinline)) static void sleep_across_jump(void)
{
    sleep_us(STALL_MS * 1000 / 2);
    jump();
    sleep_us(STALL_MS * 1000 / 2);
    __asm__ volatile("");
}

static void serve(void)
{
    say(0);
    for (;;) {
        kymo_on_idle(loop);
        poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1);

        uint64_t began = monotonic_ns();
        char turn = read_line();

        if (turn == '\0')
            return;
        kymo_on_wake(loop, 1);
        kymo_on_run_begin(loop, 1);
        if (turn == 'r' || turn == 'h')
            jump();
        if (turn == 'n')
            __atomic_fetch_sub(&skew, NUDGE_CYCLES, __ATOMIC_RELAXED);
        if (turn == 's')
            sleep_across_jump();
        if (turn == 'h') {
            say(0);
            read_line();
        }
        kymo_on_run_end(loop, 1);
        if (turn == 'i')
            jump();
        say(monotonic_ns() - began);
    }
}

/* Several threads meet each jump at once, and only one of them may take it out. */
static void *run_and_jump(void *name)
{
    kymo_executor *executor = kymo_executor_open(name);

    for (uintptr_t i = 0; i < 1000; i++) {
        kymo_on_run_begin(executor, 1);
        if (i % 100 == 50)
            jump();
        kymo_on_run_end(executor, 1);
    }
    return NULL;
}

static void run_threads(void)
{
    static char names[THREADS][2] = {"a", "b", "c"};
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, run_and_jump, names[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Returns in a child whose clock is that many seconds on. The parent prints the child's pid. */
static void enter_time_namespace(const char *seconds)
{
    int offsets = unshare(CLONE_NEWTIME) == 0 ? open("/proc/self/timens_offsets", O_WRONLY) : -1;

    if (offsets < 0 || dprintf(offsets, "monotonic %s 0\n", seconds) < 0)
        exit(NOT_PERMITTED);

    pid_t child = fork();

    if (child == 0)
        return;
    fprintf(stderr, "%d\n", child);
    exit(waitpid(child, NULL, 0) != child);
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3);

    const char *mode = argv[1];
    bool has_namespace = strcmp(mode, "namespace") == 0;

    direction = has_namespace ? "forwards" : argv[2];
    /* That is while kymo_start measures the counter's rate. */
    early_calls = strcmp(mode, "early") == 0 ? 100 : 0;
    if (strcmp(mode, "agent") != 0) {
        EXPECT(kymo_start(NULL) == 0);
        loop = kymo_executor_open("loop");
        kymo_node_adopt(kymo_node_open("turn"), 1);
    }
    if (strcmp(mode, "totals") == 0)
        kymo_disable(KYMO_CLASS_TASKS);
    if (has_namespace)
        enter_time_namespace(argv[2]);
    else
        take_over_counter();
    if (strcmp(mode, "threads") == 0)
        run_threads();
    serve();
    return 0;
}
