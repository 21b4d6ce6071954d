#include "crash.h"

#include "console.h"
#include "crash_note.h"
#include "lock.h"
#include "process.h"
#include "safe_text.h"
#include "server.h"
#include "signal_stack.h"
#include "snapshot.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* With the rings at their default size, a whole dump would pass most logs' limits. */
#define USUAL_DUMP_ITEMS 16384u

#define WAIT_STEP_NS 10000000
#define WAIT_STEPS_MAX 6000u

/* After the first crash's dump, its signal has this many steps to end the process. */
#define GRACE_STEPS 200u

/* Pages below a stack that overflowed, which the stack pointer may be in. */
#define GUARD_PAGES_MAX 200u

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

#define FATAL_SIGNALS (sizeof fatal_signals / sizeof fatal_signals[0])

static struct {
    bool is_armed;
    size_t dump_format;
    uint64_t dump_items;
    struct kymo_text path;
    /* In private memory, so that a core file has it too. */
    struct kymo_snapshot *snapshot;
    bool snapshot_is_used;
    struct sigaction previous[FATAL_SIGNALS];
    bool is_in_chain[FATAL_SIGNALS];
} crash;

/* The process in which a thread is writing a crash out, or 0. */
static uint32_t reporter;

/* Set while this thread does so. A fault meanwhile skips the step that it was in. */
static KYMO_THREAD_LOCAL sigjmp_buf *volatile escape;

struct report {
    struct kymo_recorder *recorder;
    const siginfo_t *details;
    const void *context;
    uint32_t stack_page;
};

/* False if the step faulted, or says so itself. */
static bool attempt(bool (*step)(const struct report *), const struct report *report)
{
    static sigjmp_buf target;
    volatile bool is_done = false;

    escape = &target;
    if (sigsetjmp(target, 1) == 0)
        is_done = step(report);
    escape = NULL;
    return is_done;
}

static bool note_crash(const struct report *report)
{
    kymo_note_crash(report->recorder, report->details, report->context);
    return true;
}

static bool note_stack_page(const struct report *report)
{
    return kymo_note_stack_page(report->recorder, report->stack_page);
}

static void note_stack(struct report *report)
{
    while (report->stack_page < GUARD_PAGES_MAX && !attempt(note_stack_page, report))
        report->stack_page++;
    do
        report->stack_page++;
    while (attempt(note_stack_page, report));
}

static bool take_snapshot(const struct report *report)
{
    if (!kymo_snapshot_fits(crash.snapshot, report->recorder))
        return false;
    if (crash.snapshot_is_used)
        memset(crash.snapshot->region, 0, report->recorder->view.size);
    crash.snapshot_is_used = true;
    return kymo_take_snapshot(crash.snapshot, report->recorder, KYMO_ENDING_DEAD) == 0;
}

static bool save_file(const struct report *report)
{
    int result = kymo_save_snapshot(crash.snapshot, crash.path.bytes);

    (void)report;
    if (result != 0 && kymo_open_console()) {
        const char *parts[] = {"kymo: cannot save the crash to ", crash.path.bytes, ": ",
                               kymo_error_text(-result), "\n"};

        for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
            kymo_write_console(NULL, parts[i], strlen(parts[i]));
        kymo_close_console();
    }
    return true;
}

static bool dump_to_console(const struct report *report)
{
    (void)report;
    if (kymo_open_console()) {
        kymo_dump_snapshot(crash.snapshot, crash.dump_format, crash.dump_items, kymo_write_console,
                           NULL);
        kymo_close_console();
    }
    return true;
}

/* Its clients get the last events and the crash, unless the program has a handler that may mend it.
 */
static bool end_server(const struct report *report)
{
    for (size_t i = 0; i < FATAL_SIGNALS; i++) {
        if (fatal_signals[i] == report->details->si_signo &&
            crash.previous[i].sa_handler == SIG_DFL)
            kymo_end_server(KYMO_ENDING_DEAD);
    }
    return true;
}

static void report_crash(struct report *report)
{
    const uint64_t raised_by_writes = UINT64_C(1) << (SIGPIPE - 1) | UINT64_C(1) << (SIGXFSZ - 1);
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    kymo_be_impatient(true);
    if (attempt(note_crash, report))
        note_stack(report);
    if (attempt(take_snapshot, report)) {
        attempt(end_server, report);
        if (crash.path.length != 0)
            attempt(save_file, report);
        if (crash.dump_format != 0)
            attempt(dump_to_console, report);
    }
    kymo_be_impatient(false);
    /* These would otherwise end the process first, with another status. */
    while (syscall(SYS_rt_sigtimedwait, &raised_by_writes, NULL, &(struct timespec){0}, 8) > 0)
        continue;
    pthread_setcancelstate(cancel_state, NULL);
}

/* A thread that crashes second must not end the process under the first one's dump. */
static void wait_for_reporter(uint32_t process)
{
    for (unsigned steps = 0, grace = 0; steps < WAIT_STEPS_MAX && grace < GRACE_STEPS; steps++) {
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL);
        grace += kymo_load(&reporter) != process;
    }
}

static void uninstall(size_t index)
{
    sigaction(fatal_signals[index], &crash.previous[index], NULL);
    crash.is_in_chain[index] = false;
}

/*
 * With the handler before in place again, the faulting instruction runs once more, or a signal that
 * was sent is sent once more. That handler and the core file then see just what they would have.
 */
static void hand_on(int number, siginfo_t *details)
{
    const uint64_t only = UINT64_C(1) << (number - 1);

    for (size_t i = 0; i < FATAL_SIGNALS; i++) {
        if (fatal_signals[i] == number)
            uninstall(i);
    }
    if (details->si_code > 0 && !(number == SIGBUS && details->si_code == BUS_MCEERR_AO))
        return;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &only, NULL, sizeof only);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, details) != 0)
        raise(number);
}

static void on_fatal_signal(int number, siginfo_t *details, void *context)
{
    int saved_errno = errno;
    struct report report = {kymo_running(), details, context, 0};
    uint32_t process = (uint32_t)getpid();
    uint32_t seen = kymo_load(&reporter);

    if (escape != NULL && details->si_code > 0)
        siglongjmp(*escape, 1);
    if (seen == process || !kymo_port_swap(&reporter, seen, process)) {
        wait_for_reporter(process);
    } else {
        if (report.recorder != NULL && kymo_load_acquire(&crash.is_armed) && !kymo_is_vfork_child())
            report_crash(&report);
        kymo_store_release(&reporter, 0);
    }
    hand_on(number, details);
    errno = saved_errno;
}

static bool is_installed(int number)
{
    struct sigaction current;

    return sigaction(number, NULL, &current) == 0 && current.sa_sigaction == on_fatal_signal;
}

static void install_handlers(void)
{
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};

    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV);
    sigdelset(&action.sa_mask, SIGBUS);
    for (size_t i = 0; i < FATAL_SIGNALS; i++) {
        /* A handler that was put over kymo's may hand on to it, and they would go round for ever.
         */
        if (!crash.is_in_chain[i])
            crash.is_in_chain[i] = sigaction(fatal_signals[i], &action, &crash.previous[i]) == 0;
    }
}

static void choose_path(const char *path)
{
    kymo_text_set(&crash.path, "");
    if (path != NULL)
        kymo_text_set_absolute(&crash.path, path);
}

bool kymo_arm_crash_handler(const struct kymo_recorder *recorder,
                            const struct kymo_config *settings)
{
    if (settings->crash_dump == 0 && settings->crash_file == NULL)
        return true;
    /* One that is too small stays mapped, since a handler may be using it. */
    if (!kymo_snapshot_fits(crash.snapshot, recorder) &&
        (crash.snapshot = kymo_map_snapshot(recorder)) == NULL)
        return false;
    crash.dump_format = settings->crash_dump;
    crash.dump_items = settings->ring_items != 0 ? UINT64_MAX : USUAL_DUMP_ITEMS;
    choose_path(settings->crash_file);
    kymo_remember_console();
    kymo_prepare_signal_stacks();
    /* Partners: the handler, and kymo_prepare_for_crash. */
    kymo_store_release(&crash.is_armed, true);
    install_handlers();
    return true;
}

void kymo_disarm_crash_handler(void)
{
    kymo_store(&crash.is_armed, false);
    for (size_t i = 0; i < FATAL_SIGNALS; i++) {
        if (is_installed(fatal_signals[i]))
            uninstall(i);
    }
}

void kymo_prepare_for_crash(void)
{
    if (kymo_load_acquire(&crash.is_armed))
        kymo_give_signal_stack();
}
