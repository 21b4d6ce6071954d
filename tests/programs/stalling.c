/* For each line "NAME MILLISECONDS" of input, it stalls in that way, and then prints a line. */
#include "expect.h"

#include <kymo/kymo.h>

#include <alloca.h>
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A function that has a frame of its own in every build. */
#define FRAME __attribute__((noinline)) static
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static uint64_t end_ns;
static volatile uint64_t sink;
static volatile sig_atomic_t signals_taken;
static const char *plugin_path;

static unsigned left_us(void)
{
    uint64_t now_ns = monotonic_ns();

    return now_ns < end_ns ? (unsigned)((end_ns - now_ns) / 1000 + 1) : 0;
}

FRAME void add_up(void)
{
    for (unsigned i = 0; i < 1000; i++)
        sink += i;
}

FRAME void multiply(void)
{
    for (unsigned i = 0; i < 1000; i++)
        sink *= i;
}

FRAME void spin(void)
{
    while (left_us() != 0) {
        add_up();
        multiply();
    }
}

FRAME void read_clock(void)
{
    while (left_us() != 0)
        continue;
}

/* A stop would cut this call short. */
FRAME void doze(void)
{
    sigset_t never;

    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);

    unsigned us = left_us();

    sigtimedwait(&never, NULL, &(struct timespec){us / 1000000, us % 1000000 * 1000l});
    EXPECT(left_us() == 0);
}

FRAME void nap_often(void)
{
    while (left_us() != 0)
        poll(NULL, 0, 5);
}

FRAME void spin_then_doze(void)
{
    uint64_t whole_ns = end_ns;

    end_ns -= left_us() * UINT64_C(800);
    spin();
    end_ns = whole_ns;
    doze();
    NO_TAIL_CALL();
}

/* Leaves the records of finished calls where the next function has its variables. */
FRAME void litter(unsigned depth) /* NOLINT(misc-no-recursion) */
{
    if (depth != 0)
        litter(depth - 1);
    NO_TAIL_CALL();
}

FRAME void doze_in_large_frame(void)
{
    char unset[100000];

    __asm__ volatile("" : : "r"(unset) : "memory");
    usleep(left_us());
    NO_TAIL_CALL();
}

FRAME void doze_under_alloca(void)
{
    char *unset = alloca(1000 + (sink & 8));

    __asm__ volatile("" : : "r"(unset) : "memory");
    doze_in_large_frame();
    NO_TAIL_CALL();
}

FRAME void doze_in_litter(void)
{
    litter(5000);
    doze_under_alloca();
    NO_TAIL_CALL();
}

FRAME void doze_in_handler(int number)
{
    (void)number;
    doze();
    NO_TAIL_CALL();
}

FRAME void interrupt(void)
{
    signal(SIGUSR1, doze_in_handler);
    EXPECT(raise(SIGUSR1) == 0);
}

FRAME void call_plugin(void)
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);

    EXPECT(plugin != NULL && unlink(plugin_path) == 0);
    EXPECT(((int (*)(unsigned))dlsym(plugin, "nap_in_plugin"))(left_us()));
}

FRAME void call_generated(void)
{
#ifdef __x86_64__
    /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    /* stp x29,x30,[sp,-16]!; mov x29,sp; blr x0; ldp x29,x30,[sp],16; ret */
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    EXPECT(page != MAP_FAILED);
    memcpy(page + 64, code, sizeof code);
    __builtin___clear_cache(page, page + 4096);
    EXPECT(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(void (*)(void)))(page + 64))(spin);
    NO_TAIL_CALL();
}

static void count_signal(int number)
{
    (void)number;
    signals_taken++;
}

FRAME void spin_in_signals(void)
{
    signal(SIGRTMIN, count_signal);
    for (signals_taken = 0; left_us() != 0; signals_taken = 0) {
        raise(SIGRTMIN);
        EXPECT(signals_taken == 1);
    }
}

static void *serve(void *argument)
{
    static const struct {
        const char *name;
        void (*stall)(void);
    } ways[] = {{"spin", spin},
                {"read_clock", read_clock},
                {"doze", doze},
                {"nap_often", nap_often},
                {"spin_then_doze", spin_then_doze},
                {"doze_in_litter", doze_in_litter},
                {"interrupt", interrupt},
                {"call_plugin", call_plugin},
                {"call_generated", call_generated},
                {"spin_in_signals", spin_in_signals}};
    kymo_executor *loop = kymo_executor_open("loop");
    char name[32];
    unsigned ms;

    for (kymo_on_idle(loop); puts("ready"), fflush(stdout), scanf("%31s %u", name, &ms) == 2;
         kymo_on_idle(loop)) {
        uintptr_t way = 0;

        while (strcmp(ways[way].name, name) != 0)
            EXPECT(++way < sizeof ways / sizeof ways[0]);
        kymo_node_adopt(kymo_node_open(name), way + 1);
        kymo_on_run_begin(loop, way + 1);
        end_ns = monotonic_ns() + ms * UINT64_C(1000000);
        ways[way].stall();
        kymo_on_run_end(loop, way + 1);
    }
    return argument;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    plugin_path = argv[argc - 1];
    /* Under Yama, only a parent could look in. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    EXPECT(kymo_start(NULL) == 0);
    EXPECT(pthread_create(&thread, NULL, serve, NULL) == 0);
    return pthread_join(thread, NULL);
}
