/* crashing KIND [PREVIOUS]: dies in the task "parser". The tests name the lines that are marked. */
#include <kymo/kymo.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUT_OF_LINE __attribute__((noinline))

static kymo_executor *loop;
static const char *kind;
static pthread_barrier_t both;
static sigjmp_buf mended;

/* Volatile, so that the compiler cannot see what is coming. */
static int *volatile nowhere = (int *)8;
static void (*volatile no_function)(void);
static void (*volatile release)(void *) = free;
static volatile int zero;
static volatile int sink;

static int is(const char *name)
{
    return strcmp(kind, name) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
OUT_OF_LINE static int recurse(int depth)
{
    volatile char frame[300] = {(char)depth};

    return depth >= 0 ? recurse(depth + 1) + frame[0] : 0;
}

static void read_past_the_end(void)
{
    int file = memfd_create("empty", 0);

    sink = *(volatile int *)mmap(NULL, 4096, PROT_READ, MAP_SHARED, file, 0);
}

/* A second thread makes the allocator take its lock, and it aborts with that held. */
static void spoil_the_heap(void)
{
    void *block = malloc(5000);
    void *after = malloc(5000);

    release(block);
    release(block);
    release(after);
}

/* A name that runs into an unmapped page, which kymo reads with its lock held. */
static void crash_in_kymo(void)
{
    char *pages = mmap(NULL, 2 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memset(pages, 'x', 1 << 16);
    mprotect(pages + (1 << 16), 1 << 16, PROT_NONE);
    kymo_executor_open(pages + (1 << 16) - 4);
}

static void crash_in_library(void)
{
    void *library = dlopen("./library.so", RTLD_NOW);
    void (*store)(int *);

    *(void **)&store = dlsym(library, "store_in_library");
    store(nowhere);
}

OUT_OF_LINE static void parse_header(void)
{
    volatile unsigned char password[] = "hunter2hunter2hunter2";

    if (is("bus"))
        read_past_the_end();
    else if (is("divide"))
        sink = password[0] / zero;
    else if (is("illegal"))
        __builtin_trap();
    else if (is("abort"))
        abort();
    else if (is("sent"))
        kill(getpid(), SIGSEGV);
    else if (is("call"))
        no_function();
    else if (is("overflow") || is("thread_overflow"))
        sink = recurse(0);
    else if (is("malloc"))
        spoil_the_heap();
    else if (is("kymo"))
        crash_in_kymo();
    else if (is("library"))
        crash_in_library();
    else
        *nowhere = password[1]; /* the fault */
    sink++;
}

OUT_OF_LINE static void *serve(void *executor)
{
    kymo_on_run_begin(executor, 1);
    for (uintptr_t i = 0; i < 30000; i++)
        kymo_record(KYMO_USER(0), i * i);
    kymo_record(KYMO_USER(1), 42);
    if (is("two_threads"))
        pthread_barrier_wait(&both);
    parse_header(); /* the call */
    kymo_on_run_end(executor, 1);
    return NULL;
}

static void *keep_recording(void *unused)
{
    for (;;)
        kymo_record(KYMO_USER(2), 0);
    return unused;
}

static void exit_with_details(int number, siginfo_t *details, void *context)
{
    (void)context;
    printf("%d %d\n", number,
           details->si_code > 0 ? (int)(uintptr_t)details->si_addr : details->si_pid == getpid());
    exit(77);
}

static void mend(int number)
{
    siglongjmp(mended, number);
}

static void prepare(void)
{
    pthread_t thread = 0;
    int status;

    if (is("closed") || is("reused"))
        close(STDERR_FILENO);
    if (is("reused"))
        sink = open("database", O_RDWR | O_CREAT, 0600);
    if (is("malloc"))
        pthread_create(&thread, NULL, keep_recording, NULL);
    if (is("two_threads") || is("thread_overflow"))
        pthread_create(&thread, NULL, serve, kymo_executor_open("second loop"));
    if (is("thread_overflow"))
        pthread_join(thread, NULL);
    if (is("child") && fork() != 0)
        exit(wait(&status) < 0 || WTERMSIG(status) != SIGSEGV);
    if (is("served") && printf("%d\n", kymo_server_port()) > 0 && fflush(stdout) == 0)
        getchar();
    if (is("stopped"))
        kymo_stop();
}

int main(int argc, char **argv)
{
    kind = argv[1];
    pthread_barrier_init(&both, NULL, 2);
    if (argc > 2)
        sigaction(SIGSEGV,
                  &(struct sigaction){.sa_sigaction = exit_with_details, .sa_flags = SA_SIGINFO},
                  NULL);
    if (is("mended"))
        signal(SIGSEGV, mend);
    if (kymo_start(NULL) != 0)
        return 1;
    loop = kymo_executor_open("loop");
    kymo_node_adopt(kymo_node_open("parser"), 1);
    prepare();
    if (sigsetjmp(mended, 1) == 0)
        serve(loop);
    kymo_on_idle(loop);
    return kymo_save("later.kymo") != 0;
}
