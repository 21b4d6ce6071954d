/* Cases that end in a signal have names that begin with "dies". */
#include "cases.h"

#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

static kymo_mutex mutex;

static void print_last_fatal(int number)
{
    char digit = (char)('0' + kymo_last_fatal());

    EXPECT(number == SIGABRT && write(STDOUT_FILENO, &digit, 1) == 1);
}

static void watch_abort(void)
{
    signal(SIGABRT, print_last_fatal);
}

CASE(dies_of_a_released_handle)
{
    kymo_fiber *fiber = spawn(NULL, do_nothing, NULL);

    watch_abort();
    EXPECT(kymo_join(fiber) == 0);
    kymo_cancel(fiber);
}

CASE(dies_of_a_join_after_a_detach)
{
    kymo_fiber *fiber = spawn(NULL, sleep_until_cancelled, NULL);

    watch_abort();
    EXPECT(kymo_detach(fiber) == 0);
    kymo_join(fiber);
}

static void unlock(void *unused)
{
    (void)unused;
    kymo_mutex_unlock(&mutex);
}

FIBER_CASE(dies_of_anothers_mutex)
{
    watch_abort();
    EXPECT(kymo_mutex_lock(&mutex, 0) == 0);
    kymo_join(spawn(NULL, unlock, NULL));
}

FIBER_CASE(dies_of_a_closed_poller)
{
    watch_abort();
    closefrom(STDERR_FILENO + 1);
    kymo_sleep(HOUR);
}

static void yield_in_handler(int number)
{
    (void)number;
    kymo_yield();
}

FIBER_CASE(dies_of_a_switch_on_a_signal_stack)
{
    watch_abort();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = yield_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
}

CASE(dies_of_its_childs_use)
{
    struct kymo_group_snapshot figures;
    struct kymo_stack_pool_snapshot stacks;
    int status;

    watch_abort();
    EXPECT(kymo_join(spawn(NULL, do_nothing, NULL)) == 0);
    if (fork() == 0) {
        EXPECT(kymo_group_snapshot(0, &figures, sizeof figures) == -ECHILD);
        EXPECT(kymo_stack_pool_snapshot(&stacks, sizeof stacks) == -ECHILD);
        _Exit(kymo_spawn(NULL, NULL, do_nothing, NULL));
    }
    EXPECT(wait(&status) > 0 && kymo_join(spawn(NULL, do_nothing, NULL)) == 0);
    signal(SIGABRT, SIG_DFL);
    raise(WTERMSIG(status));
}

static void ignore_health(const struct kymo_watchdog_report *report, void *context)
{
    (void)report;
    (void)context;
}

CASE(plain_a_child_can_start_afresh_after_a_shutdown)
{
    const struct kymo_watchdog_options options = {sizeof options, 0, ignore_health, NULL};
    int status;

    EXPECT(kymo_watchdog_start(&options) == 0 && kymo_join(spawn(NULL, do_nothing, NULL)) == 0);
    EXPECT(kymo_fiber_shutdown(NEVER) == 0);
    if (fork() == 0) {
        EXPECT(kymo_watchdog_start(&options) == 0 && kymo_watchdog_stop() == 0);
        _Exit(kymo_join(spawn(NULL, do_nothing, NULL)));
    }
    EXPECT(wait(&status) > 0 && status == 0 && kymo_watchdog_stop() == 0);
}

static void take_signal(int number)
{
    (void)number;
}

/* Its stack grows in small steps, so the deepest of each step's calls is the one that overflows. */
static void descend(void *step)
{
    for (;;) {
        *(volatile char *)alloca(16) = 0;
        if (strcmp(step, "yield") == 0)
            kymo_yield();
        else if (strcmp(step, "signal") == 0)
            raise(SIGUSR1);
    }
}

static void overflow(void *step)
{
    signal(SIGUSR1, take_signal);
    EXPECT(kymo_spawn(NULL, OPTIONS(.name = "neighbour"), yield_until_cancelled, NULL) == 0);
    kymo_join(spawn(OPTIONS(.name = "deep\033", .stack_size = 64 * KIB), descend, step));
}

CASE(dies_of_an_overflow)
{
    EXPECT(kymo_start(NULL) == 0);
    overflow(argument);
}

CASE(dies_of_an_overflow_with_fibers_before_recording)
{
    refused_advice = ADVICE_GUARD_INSTALL;
    EXPECT(kymo_join(spawn(NULL, do_nothing, NULL)) == 0 && kymo_start(NULL) == 0);
    overflow(argument);
}

static void write_to(void *address)
{
    *(volatile char *)address = 1;
}

static void mend(int number, siginfo_t *details, void *context)
{
    (void)context;
    EXPECT(number == SIGSEGV && mprotect(details->si_addr, 1, PROT_READ | PROT_WRITE) == 0);
}

CASE(the_programs_handler_still_gets_other_faults)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = mend, .sa_flags = SA_SIGINFO}, NULL);
    for (int round = 0; round < 2; round++) {
        char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        EXPECT(kymo_join(spawn(NULL, write_to, page)) == 0 && *page == 1);
    }
}

CASE(dies_of_a_stray_pointer)
{
    kymo_join(spawn(NULL, write_to, mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
}
