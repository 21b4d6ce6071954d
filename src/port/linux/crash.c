#include "crash.h"

#include "crash_report.h"
#include "fault.h"
#include "process.h"
#include "signal_stack.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WAIT_STEP_NS 10000000
#define WAIT_STEPS_MAX 6000u

/* After the first crash's dump, its signal has this many steps to end the process. */
#define GRACE_STEPS 200u
#define GRACE_SECONDS 2u

#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

/* kymo's place among the handlers of one signal. */
struct link {
    int number;
    bool is_in_chain;
    /* kymo has reported this signal, but a handler that was installed later still calls kymo's. */
    bool has_reported;
    struct sigaction previous;
};

static struct link links[] = {{.number = SIGSEGV},
                              {.number = SIGBUS},
                              {.number = SIGFPE},
                              {.number = SIGILL},
                              {.number = SIGABRT}};

#define LINKS (sizeof links / sizeof links[0])

static bool is_armed;

/* The process in which a thread is writing a crash out, or 0. */
static uint32_t reporter;

/* The process that is sure to die of its crash, and the second of uptime by which it will have. */
static uint32_t dying;
static uint32_t dying_until;

/* The signal of the last crash that this thread wrote out. */
static KYMO_THREAD_LOCAL int reported_signal;
static KYMO_THREAD_LOCAL volatile bool is_reporting;

static void on_fatal_signal(int number, siginfo_t *details, void *context);

static uint32_t uptime_seconds(void)
{
    return (uint32_t)(kymo_port_clock().uptime >> 32);
}

static bool is_dying(uint32_t process)
{
    /* Partner: report_once. */
    return kymo_load_acquire(&dying) == process && uptime_seconds() <= kymo_load(&dying_until);
}

/* A thread that crashes second must not end the process under the first one's dump. */
static void wait_for_reporter(uint32_t process)
{
    for (unsigned steps = 0, grace = 0; steps < WAIT_STEPS_MAX && grace < GRACE_STEPS; steps++) {
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL);
        grace += kymo_load(&reporter) != process;
    }
}

static bool has_previous_handler(const struct link *link)
{
    return link->previous.sa_handler != SIG_DFL && link->previous.sa_handler != SIG_IGN;
}

/* An abort or a fault in the previous handler is a part of the crash that it is handling. */
static bool is_nested_crash(uint32_t process, const ucontext_t *context)
{
    return reported_signal != 0 &&
           (is_dying(process) ||
            (context != NULL && sigismember(&context->uc_sigmask, reported_signal) == 1));
}

static void report_once(const struct link *link, const siginfo_t *details, const void *context)
{
    struct kymo_recorder *recorder = kymo_running();
    uint32_t process = (uint32_t)getpid();
    /* Partner: the store below. */
    uint32_t seen = kymo_load_acquire(&reporter);

    if (kymo_load(&link->has_reported) || is_reporting || is_nested_crash(process, context))
        return;
    if (seen == process || is_dying(process) || !kymo_port_swap(&reporter, seen, process)) {
        wait_for_reporter(process);
        return;
    }
    if (recorder != NULL && kymo_load_acquire(&is_armed) && !kymo_is_vfork_child()) {
        reported_signal = link->number;
        is_reporting = true;
        kymo_report_crash(recorder, details, context, !has_previous_handler(link));
        is_reporting = false;
        if (!has_previous_handler(link)) {
            kymo_store(&dying_until, uptime_seconds() + GRACE_SECONDS);
            kymo_store_release(&dying, process);
        }
    }
    kymo_store_release(&reporter, 0);
}

/* Neither a fault nor abort lets itself be ignored. */
static bool is_ignored(const struct link *link, const siginfo_t *details)
{
    return link->previous.sa_handler == SIG_IGN && details->si_code <= 0 &&
           !(link->number == SIGABRT && details->si_code == SI_TKILL &&
             details->si_pid == getpid());
}

static bool is_installed(int number)
{
    struct sigaction current;

    return sigaction(number, NULL, &current) == 0 && current.sa_sigaction == on_fatal_signal;
}

static void uninstall(struct link *link)
{
    kymo_store(&link->is_in_chain, false);
    sigaction(link->number, &link->previous, NULL);
}

/*
 * True if a later handler has called kymo's. Restoring the previous handler would remove that later
 * one, so kymo must call the previous one itself.
 */
static bool must_chain(const struct link *link)
{
    return has_previous_handler(link) && !is_installed(link->number) &&
           kymo_load(&link->is_in_chain);
}

static void set_blocked(uint64_t signals, uint64_t *before)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &signals, before, sizeof signals);
}

/*
 * Restores the previous handler. The faulting instruction then runs again, or else the signal is
 * sent again, so that handler and the core file see just what they would have without kymo.
 */
static void redeliver(struct link *link, siginfo_t *details, const void *context, uint64_t blocked)
{
    uninstall(link);
    if (kymo_fault_recurs(details, context)) {
        set_blocked(blocked, NULL);
        return;
    }
    set_blocked(blocked | BIT_OF(link->number), NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), link->number, details) != 0)
        raise(link->number);
}

static void on_fatal_signal(int number, siginfo_t *details, void *context)
{
    int saved_errno = errno;
    struct link *link = links;
    siginfo_t synthetic = {.si_signo = number, .si_code = SI_TKILL};
    uint64_t blocked = 0;

    while (link->number != number && link + 1 < links + LINKS)
        link++;
    if (!kymo_are_details_of(number, details)) {
        synthetic.si_pid = getpid();
        details = &synthetic;
    }
    if (details->si_code > 0 || details == &synthetic)
        kymo_escape_fault();

    const void *registers = kymo_is_context_of(details, context) ? context : NULL;

    if (!is_ignored(link, details)) {
        /* A handler that calls this one may have left any signal unblocked. */
        set_blocked(UINT64_MAX, &blocked);
        report_once(link, details, registers);
        if (must_chain(link)) {
            kymo_store(&link->has_reported, true);
            set_blocked(blocked, NULL);
            errno = saved_errno;
            if ((link->previous.sa_flags & SA_SIGINFO) != 0)
                link->previous.sa_sigaction(number, details, context);
            else
                link->previous.sa_handler(number);
            return;
        }
        redeliver(link, details, registers, blocked);
    }
    errno = saved_errno;
}

static void install_handlers(void)
{
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};

    /* An overflow of a small signal stack then kills, and does not restart the handler for ever. */
    sigfillset(&action.sa_mask);
    for (struct link *link = links; link < links + LINKS; link++) {
        kymo_store(&link->has_reported, false);
        /*
         * Never install twice: a later handler may call kymo's, and the two would call each other
         * for ever.
         */
        if (!link->is_in_chain)
            kymo_store(&link->is_in_chain, sigaction(link->number, &action, &link->previous) == 0);
    }
}

bool kymo_arm_crash_handler(const struct kymo_recorder *recorder,
                            const struct kymo_config *settings)
{
    if (settings->crash_dump == 0 && settings->crash_file == NULL)
        return true;
    if (!kymo_prepare_crash_report(recorder, settings))
        return false;
    /* Partners: the handler, and kymo_prepare_for_crash. */
    kymo_store_release(&is_armed, true);
    install_handlers();
    return true;
}

void kymo_disarm_crash_handler(void)
{
    kymo_store(&is_armed, false);
    for (struct link *link = links; link < links + LINKS; link++) {
        if (is_installed(link->number))
            uninstall(link);
    }
}

void kymo_prepare_for_crash(void)
{
    if (kymo_load_acquire(&is_armed))
        kymo_give_signal_stack();
}

void kymo_wait_for_crash_report(void)
{
    uint32_t process = (uint32_t)getpid();

    /* Partner: report_once. */
    if (reported_signal == 0 && (kymo_load_acquire(&reporter) == process || is_dying(process)))
        wait_for_reporter(process);
}
