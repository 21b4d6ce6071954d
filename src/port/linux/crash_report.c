#include "crash_report.h"

#include "console.h"
#include "crash_note.h"
#include "fault.h"
#include "lock.h"
#include "modules.h"
#include "safe_text.h"
#include "server.h"
#include "server_thread.h"
#include "signal_stack.h"
#include "snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* With the rings at their default size, a whole dump would pass most logs' limits. */
#define USUAL_DUMP_ITEMS 16384u

/* The most that a step has open at once. */
#define DESCRIPTORS_NEEDED 3u

static struct {
    size_t dump_format;
    uint64_t dump_items;
    struct kymo_text path;
    /* In private memory, so that a core file has it too. */
    struct kymo_snapshot *snapshot;
    bool snapshot_is_used;
} crash;

/* Set while this thread is in a step, which a fault then skips. */
static KYMO_THREAD_LOCAL sigjmp_buf *volatile escape;

struct report {
    struct kymo_recorder *recorder;
    const siginfo_t *details;
    const void *context;
    bool is_final;
    uint32_t stack_page;
};

/* Runs a step of the report. False if the step faulted or returned false. */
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
    /* glibc before 2.35 cannot look up an address, so only a scan finds new libraries. */
    kymo_scan_modules();
    return true;
}

static bool note_stack_page(const struct report *report)
{
    uintptr_t top = report->recorder->view.crash->stack_pointer;
    uintptr_t start = (top / KYMO_CRASH_PAGE + report->stack_page) * KYMO_CRASH_PAGE;

    /* A fault here would go to any handler that the program has put over kymo's. */
    if (report->stack_page >= KYMO_CRASH_STACK_BYTES / KYMO_CRASH_PAGE || top < KYMO_CRASH_PAGE ||
        !kymo_is_readable(start))
        return false;
    kymo_note_stack_words(report->recorder, top, start, start + KYMO_CRASH_PAGE);
    return true;
}

static void note_stack(struct report *report)
{
    while (report->stack_page < KYMO_GUARD_PAGES_MAX && !attempt(note_stack_page, report))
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

static bool end_server(const struct report *report)
{
    (void)report;
    kymo_end_server(KYMO_ENDING_DEAD);
    return true;
}

/*
 * Frees a few descriptors if the table is full, since a leak may have caused the crash. This thread
 * takes a copy of the table, so the others keep theirs.
 */
static void free_descriptors(void)
{
    int opened[DESCRIPTORS_NEEDED];
    unsigned count = 0;
    struct rlimit limit;

    while (count < DESCRIPTORS_NEEDED && (opened[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;

    bool is_full = count < DESCRIPTORS_NEEDED && errno == EMFILE;

    while (count > 0)
        close(opened[--count]);
    if (is_full && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        limit.rlim_cur > STDERR_FILENO + DESCRIPTORS_NEEDED)
        syscall(KYMO_CLOSE_RANGE_CALL, limit.rlim_cur - DESCRIPTORS_NEEDED, limit.rlim_cur - 1,
                KYMO_CLOSE_RANGE_IN_A_COPY);
}

static void take_steps(void *argument, const void *caller)
{
    const uint64_t raised_by_writes = UINT64_C(1) << (SIGPIPE - 1) | UINT64_C(1) << (SIGXFSZ - 1);
    const uint64_t faults = UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGBUS - 1);
    struct report *report = argument;
    int cancel_state;

    /* A step may fault, which would kill if these were blocked. The way back blocks them again. */
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, NULL, sizeof faults);
    if (report->context == NULL)
        report->context = caller;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    kymo_set_crashing(true);
    if (report->is_final)
        free_descriptors();
    if (attempt(note_crash, report))
        note_stack(report);
    if (attempt(take_snapshot, report)) {
        if (report->is_final)
            attempt(end_server, report);
        if (crash.path.length != 0)
            attempt(save_file, report);
        if (crash.dump_format != 0)
            attempt(dump_to_console, report);
    }
    kymo_set_crashing(false);
    /* These would otherwise end the process first, with another status. */
    while (syscall(SYS_rt_sigtimedwait, &raised_by_writes, NULL, &(struct timespec){0}, 8) > 0)
        continue;
    pthread_setcancelstate(cancel_state, NULL);
}

void kymo_report_crash(struct kymo_recorder *recorder, const siginfo_t *details,
                       const void *context, bool is_final)
{
    kymo_call_on_spare_stack(take_steps, &(struct report){recorder, details, context, is_final, 0});
}

void kymo_escape_fault(void)
{
    if (escape != NULL)
        siglongjmp(*escape, 1);
}

bool kymo_prepare_crash_report(const struct kymo_recorder *recorder,
                               const struct kymo_config *settings)
{
    bool needs_copy = settings->crash_dump != 0 || settings->crash_file != NULL;

    /* One that is too small stays mapped, since a handler may be using it. */
    if (needs_copy && !kymo_snapshot_fits(crash.snapshot, recorder) &&
        (crash.snapshot = kymo_map_snapshot(recorder)) == NULL)
        return false;
    crash.dump_format = settings->crash_dump;
    crash.dump_items = settings->ring_items != 0 ? UINT64_MAX : USUAL_DUMP_ITEMS;
    kymo_text_set(&crash.path, "");
    if (settings->crash_file != NULL)
        kymo_text_set_absolute(&crash.path, settings->crash_file);
    kymo_remember_console();
    return kymo_prepare_signal_stacks();
}
