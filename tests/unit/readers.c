/* Readers and interrupts that land in the middle of a hook. */
#include "simulation.h"
#include "suites.h"

#include <kymo/kymo.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define RUN_TICKS 2000u
#define REST_TICKS 300u
#define INTERRUPT_TICKS 7000u
#define NS_PER_TICK UINT64_C(10)

static kymo_executor *loop;
static kymo_node *node;

static void start_loop(void)
{
    simulation_start(simulated_capacity(4096));
    loop = kymo_executor_open("loop");
    node = kymo_node_open("node");
    kymo_node_adopt(node, 1);
    kymo_on_idle(loop);
}

static void pass_time(uint64_t ticks)
{
    __atomic_fetch_add(&simulation.ticks, ticks, __ATOMIC_SEQ_CST);
}

/* Every run is equally long, so a mix of two states shows. */
static bool node_is_whole(void)
{
    struct kymo_node_figures figures;

    return kymo_node_read(node, &figures, sizeof figures) == 0 &&
           figures.run_ns == figures.runs * RUN_TICKS * NS_PER_TICK &&
           figures.max_run_ns == (figures.runs != 0) * (RUN_TICKS * NS_PER_TICK) &&
           figures.wake_delay_ns == 0;
}

static void run_once(void)
{
    kymo_on_pass(loop);
    kymo_on_run_begin(loop, 1);
    pass_time(RUN_TICKS);
    kymo_on_run_end(loop, 1);
    pass_time(REST_TICKS);
}

static atomic_bool is_done;

static void *keep_running(void *unused)
{
    while (!is_done)
        run_once();
    return unused;
}

static void another_thread_never_sees_a_torn_value(void **state)
{
    struct kymo_executor_figures figures = {0};
    pthread_t writer;
    uint64_t torn = 0;

    (void)state;
    start_loop();
    assert_int_equal(pthread_create(&writer, NULL, keep_running, NULL), 0);
    for (uint64_t reads = 0; reads < 200000 || figures.runs < 200000; reads++) {
        torn += kymo_executor_read(loop, &figures, sizeof figures) != 0 || !node_is_whole();

        /* The reader's own look at the clock may be a run or a rest away from the state. */
        uint64_t runs = figures.run_ns / (RUN_TICKS * NS_PER_TICK);
        uint64_t rests = figures.overhead_ns / (REST_TICKS * NS_PER_TICK);

        torn += figures.run_ns % (RUN_TICKS * NS_PER_TICK) != 0 || figures.runs - runs > 1 ||
                figures.runs - rests > 1 || figures.interrupt_ns != 0 || figures.idle_ns != 0;
    }
    is_done = true;
    pthread_join(writer, NULL);
    assert_int_equal(torn, 0);
}

#ifdef __x86_64__

#define TRAP_FLAG 0x100
#define HOOKS 8u

/* Instrumented code has many times the instructions. */
#ifdef __SANITIZE_ADDRESS__
#define STEP 97
#else
#define STEP 1
#endif

static volatile unsigned traps, failures;
static volatile bool is_interrupted, saw_whole_values;

static void play_interrupt(void)
{
    struct kymo_executor_figures figures;

    is_interrupted = true;
    kymo_on_interrupt_entry(1);
    simulation.ticks += INTERRUPT_TICKS;
    saw_whole_values = node_is_whole() && kymo_executor_read(loop, &figures, sizeof figures) == 0 &&
                       figures.window_ns == simulation.ticks * NS_PER_TICK &&
                       figures.run_ns % (RUN_TICKS * NS_PER_TICK) == 0 &&
                       figures.interrupt_ns == INTERRUPT_TICKS * NS_PER_TICK;
    kymo_on_interrupt_exit(1);
}

/* The processor traps after each instruction. There a child takes the interrupt, and runs on
 * freely. */
static void on_trap(int number, siginfo_t *details, void *context)
{
    int status;

    (void)number, (void)details;
    if (traps++ % STEP != 0)
        return;

    pid_t child = fork();

    if (child == 0) {
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
        play_interrupt();
    } else if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        failures++;
    }
}

/* Out of line, since pushing would overwrite an inlining caller's red zone. */
__attribute__((noinline)) static void set_stepping(bool is_on)
{
    uint64_t flags = __builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG;

    __builtin_ia32_writeeflags_u64(flags | (is_on ? TRAP_FLAG : 0));
}

static void end_run(void)
{
    kymo_on_run_end(loop, 1);
}

static void begin_run(void)
{
    kymo_on_run_begin(loop, 1);
}

static void switch_run(void)
{
    kymo_on_switch(loop, 1);
}

static void go_idle(void)
{
    kymo_on_idle(loop);
}

static bool is_billed_once(void)
{
    struct kymo_executor_figures figures;

    return saw_whole_values && node_is_whole() &&
           kymo_executor_read(loop, &figures, sizeof figures) == 0 &&
           figures.run_ns == NS_PER_TICK * 4 * RUN_TICKS &&
           figures.interrupt_ns == NS_PER_TICK * INTERRUPT_TICKS &&
           figures.overhead_ns == NS_PER_TICK * 2 * REST_TICKS &&
           figures.idle_ns == NS_PER_TICK * 2 * REST_TICKS;
}

static void an_interrupt_at_every_instruction_is_billed_once(void **state)
{
    static const struct {
        void (*hook)(void);
        uint64_t ticks_after;
    } steps[HOOKS] = {{begin_run, RUN_TICKS},  {end_run, REST_TICKS}, {begin_run, RUN_TICKS},
                      {switch_run, RUN_TICKS}, {go_idle, REST_TICKS}, {begin_run, RUN_TICKS},
                      {end_run, REST_TICKS},   {go_idle, REST_TICKS}};

    (void)state;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    start_loop();
    for (size_t i = 0; i < HOOKS; i++) {
        traps = 0;
        set_stepping(!is_interrupted);
        steps[i].hook();
        set_stepping(false);
        pass_time(steps[i].ticks_after);
        assert_true(is_interrupted || traps > 50);
    }
    if (is_interrupted)
        _exit(!is_billed_once());
    assert_int_equal(failures, 0);
}

#endif

int test_readers(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_thread_never_sees_a_torn_value),
#ifdef __x86_64__
        cmocka_unit_test(an_interrupt_at_every_instruction_is_billed_once),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
