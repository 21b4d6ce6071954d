/* crashing_in_company KIND: crashes beside other handlers, threads and limits. */
#include <kymo/kymo.h>

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)1 << 16)

static const char *kind;
static struct sigaction below;
static char *guarded;
static int file;
static int *volatile target = (int *)8;
static pthread_barrier_t all;

static int is(const char *name)
{
    return strcmp(kind, name) == 0;
}

static void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

__attribute__((noinline)) static void fault(void)
{
    *target = 1;
}

static void give_up(int number)
{
    (void)number;
    abort();
}

static void crash_again(int number)
{
    (void)number;
    fault();
    say("survived\n");
}

static void say_so(int number)
{
    (void)number;
    say("handled\n");
}

static void mend(int number, siginfo_t *details, void *context)
{
    (void)number, (void)details, (void)context;
    mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
}

static void hand_down(int number, siginfo_t *details, void *context)
{
    say("above\n");
    if ((below.sa_flags & SA_SIGINFO) == 0)
        signal(number, SIG_DFL);
    else if (is("chained_by_number"))
        below.sa_sigaction(number, (siginfo_t *)8, NULL);
    else
        below.sa_sigaction(number, details, context);
}

static void install(int number, void (*handler)(int), int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void before_start(void)
{
    guarded = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (is("then_abort"))
        install(SIGSEGV, give_up, 0);
    if (is("once"))
        install(SIGSEGV, say_so, (int)SA_RESETHAND);
    if (is("ignored"))
        install(SIGSEGV, SIG_IGN, 0);
    if (is("between"))
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = mend, .sa_flags = SA_SIGINFO}, NULL);
    /* Just the room that the kernel needs, and a little for a handler. */
    if (is("small_stack")) {
        const char *room = getenv("HANDLER_ROOM");
        size_t size = (size_t)(sysconf(_SC_MINSIGSTKSZ) + (room ? strtol(room, NULL, 10) : 1024));

        mprotect(guarded + PAGE, PAGE, PROT_READ | PROT_WRITE);
        sigaltstack(&(stack_t){.ss_sp = guarded + PAGE, .ss_size = size}, NULL);
    }
}

/* A full pipe holds the dump up. Returns its other end, which gives a byte once that has begun. */
static int hold_the_dump(void)
{
    int ends[2];

    if (pipe(ends) != 0)
        exit(1);
    fcntl(ends[1], F_SETPIPE_SZ, 4096);
    dup2(ends[1], STDERR_FILENO);
    return ends[0];
}

static void *meddle(void *pipe_end)
{
    char byte;

    if (read((int)(intptr_t)pipe_end, &byte, 1) == 1 && is("exit_meanwhile"))
        exit(0);
    if (is("sent_meanwhile"))
        syscall(SYS_tgkill, getpid(), getpid(), SIGSEGV);
    return (void *)(intptr_t)ftruncate(file, PAGE);
}

static void *chatter(void *unused)
{
    for (;;) {
        fprintf(stderr, "worker: still at work\n");
        usleep(20);
    }
    return unused;
}

static void *crash_together(void *number)
{
    pthread_barrier_wait(&all);
    if (number != NULL)
        raise((int)(intptr_t)number);
    fault();
    return NULL;
}

static void after_start(void)
{
    pthread_t thread;

    if (is("chained") || is("chained_by_number") || is("between"))
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = hand_down, .sa_flags = SA_SIGINFO},
                  &below);
    if (is("between")) {
        for (target = (int *)guarded; file < 3; file++) {
            mprotect(guarded, PAGE, PROT_NONE);
            fault();
        }
        exit(0);
    }
    if (is("ignored"))
        kill(getpid(), SIGSEGV);
    if (is("no_descriptors") && setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0) {
        while (dup(STDOUT_FILENO) >= 0)
            continue;
    }
    if (is("healed")) {
        file = memfd_create("short", 0);
        target = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, file, 0);
    }
    if (is("healed") || is("exit_meanwhile") || is("sent_meanwhile"))
        pthread_create(&thread, NULL, meddle, (void *)(intptr_t)hold_the_dump());
    if (is("chatter"))
        pthread_create(&thread, NULL, chatter, NULL);
    if (is("in_handler")) {
        install(SIGUSR1, crash_again, 0);
        raise(SIGUSR1);
    }
    /* The kernel cannot deliver this one, and raises SIGSEGV at no instruction's fault. */
    if (is("undeliverable")) {
        install(SIGUSR1, say_so, 0);
#ifdef __x86_64__
        __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; syscall; mov %%rbx, %%rsp"
                         :
                         : "r"(guarded + PAGE), "a"(62), "D"(getpid()), "S"(SIGUSR1)
                         : "rbx", "rcx", "r11", "memory");
        exit(0);
#endif
    }
    if (is("three") || is("stranger")) {
        pthread_barrier_init(&all, NULL, is("three") ? 3 : 1);
        for (intptr_t i = 0; i < (is("three") ? 3 : 1); i++)
            pthread_create(&thread, NULL, crash_together, (void *)(i * SIGILL));
        pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv)
{
    kind = argv[argc - 1];
    before_start();
    if (kymo_start(NULL) != 0)
        return 1;
    kymo_node_adopt(kymo_node_open("parser"), 1);
    kymo_on_run_begin(kymo_executor_open("loop"), 1);
    for (uintptr_t i = 0; i < 10000; i++)
        kymo_record(KYMO_USER(0), i * i);
    after_start();
    fault();
    return 0;
}
