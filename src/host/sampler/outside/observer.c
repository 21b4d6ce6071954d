#include "host/sampler/outside/threads.h"

#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/proc/rights.h"
#include "host/sampler/outside/wait_code.h"
#include "host/util/seccomp.h"
#include "host/util/time_range.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define MS UINT64_C(1000000)

/* Lengths are to be right within 5 ms, or within 5% of the threshold. */
#define LOOK_MIN_NS MS
#define USUAL_LOOK_NS (5 * MS)
#define LOOK_MAX_NS (25 * MS)

/* A run whose length in looks is between these gets looks that are so many times closer. */
#define CLOSE_FROM_LOOKS 8u
#define CLOSE_TO_LOOKS 40u
#define CLOSENESS 4u

/* Threads with no loop are looked at this often, or more rarely if they are many. */
#define LISTING_NS (40 * MS)
#define LISTING_NS_A_THREAD (4 * MS)

/* A run that the process's end cuts short may be its shutdown, unless it has lasted this long. */
#define HANG_NS (1000 * MS)

struct observer *observer_open(struct sampled_process *process, bool is_older)
{
    struct observer *observer = allocate(1, sizeof *observer);
    struct sampler *sampler = process->sampler;
    pid_t pid = process->watch->local_pid;
    uint64_t pace_ns = sampler->pace_ns;
    struct rlimit limit;

    if (sampler->waits == NULL) {
        sampler->waits = wait_cache_open();
        sampler->has_breakpoints =
            !sampler->forbids_breakpoints && sampler->perf.keeper >= 0 && has_breakpoints();
        /* Each loop keeps a few files open. */
        if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
        if (survives_seccomp(shorten_time_slice))
            shorten_time_slice();
    }
    *observer =
        (struct observer){process,
                          process->watch,
                          open_thread_file((struct thread_id){pid, pid}, "mem"),
                          later_of(later_of(earlier_of(pace_ns / 10, USUAL_LOOK_NS), LOOK_MIN_NS),
                                   earlier_of(pace_ns / 20, LOOK_MAX_NS)),
                          monotonic_ns(),
                          .has_breakpoints = sampler->has_breakpoints,
                          .is_older = is_older};
    observer->precision_ns = observer->look_ns;
    if (is_older)
        find_listener(observer);
    mirror_set_floor(observer->watch, 2 * observer->look_ns);
    return observer;
}

void observer_close(struct observer *observer)
{
    if (observer == NULL)
        return;
    observer->has_ended = true;
    for (size_t i = 0; i < observer->threads.count; i++)
        end_loop(observer, &observer->threads.items[i]);
    if (observer->memory >= 0)
        close(observer->memory);
    free(observer->threads.items);
    free(observer->sets.items);
    free(observer->unserved.items);
    id_map_free(&observer->listeners);
    free(observer);
}

/* The file of a memory that is gone, after an exit or an exec, reads as empty and gives no error.
 */
static bool has_memory_ended(const struct observer *observer)
{
    return pread(observer->memory, &(char){0}, 1, 0) == 0;
}

void observer_stop(struct observer *observer)
{
    if (observer == NULL || observer->has_ended || !has_memory_ended(observer))
        return;
    observer->has_ended = true;
    for (size_t i = 0; i < observer->threads.count; i++) {
        struct observed_thread *thread = &observer->threads.items[i];
        struct kymo_executor_state state = has_loop(thread)
                                               ? mirror_state(observer->watch, thread->executor)
                                               : (struct kymo_executor_state){0};

        if (state.phase == KYMO_PHASE_RUNNING && thread->looked_ns - state.since < HANG_NS)
            mirror_change_phase(observer->watch, thread->executor, KYMO_PHASE_BETWEEN_RUNS,
                                KYMO_LIKELY_LOOP);
        close_breakpoints(thread);
    }
}

/* Returns false if the thread is gone. */
static bool look_at_thread(struct observer *observer, struct observed_thread *thread, bool lists)
{
    uint64_t before_ns = thread->looked_ns;

    if (!has_loop(thread) && !lists && !thread->is_peer)
        return true;
    if (!read_thread(observer, thread))
        return false;
    if (!has_loop(thread)) {
        thread->is_peer = lists ? is_peer_of_loop(observer, thread) : thread->is_peer;
        search_thread(observer, thread);
        return true;
    }
    /* What a thread does after an exec is no run of the old program's. */
    if (thread->busy_looks != 0 && thread->has_run)
        observer_stop(observer);
    if (!observer->has_ended)
        follow_loop(observer, thread, before_ns);
    return true;
}

/* Whether only a look can tell when the thread's run ends, and a look's error would matter. */
static bool needs_close_looks(const struct observer *observer, const struct observed_thread *thread)
{
    if (!has_loop(thread) || (observer->has_breakpoints && thread->own.kind != KYMO_RING))
        return false;

    struct kymo_executor_state state = mirror_state(observer->watch, thread->executor);
    uint64_t looks = earlier_by(thread->looked_ns, state.since) / observer->look_ns;

    return state.phase == KYMO_PHASE_RUNNING && looks >= CLOSE_FROM_LOOKS && looks < CLOSE_TO_LOOKS;
}

uint64_t observer_look(struct observer *observer)
{
    uint64_t now_ns = monotonic_ns();
    bool lists = now_ns >= observer->listed_ns;
    bool has_loops = false;
    uint64_t step_ns = observer->look_ns;

    if (observer->has_ended || now_ns < observer->due_ns)
        return observer->has_ended ? UINT64_MAX : observer->due_ns - now_ns;
    if (lists) {
        list_threads(observer);
        observer->listed_ns =
            now_ns + (now_ns - observer->began_ns < LISTING_NS
                          ? 0
                          : later_of(LISTING_NS, observer->threads.count * LISTING_NS_A_THREAD));
    }
    for (size_t i = 0; i < observer->threads.count && !observer->has_ended; i++) {
        struct observed_thread *thread = &observer->threads.items[i];

        if (look_at_thread(observer, thread, lists)) {
            has_loops |= has_loop(thread);
            if (needs_close_looks(observer, thread))
                step_ns = observer->look_ns / CLOSENESS;
            continue;
        }
        observer_stop(observer);
        if (observer->has_ended)
            break;
        end_loop(observer, thread);
        memmove(thread, thread + 1, (--observer->threads.count - i--) * sizeof *thread);
    }
    if (!observer->has_ended)
        search_hung_loops(observer);
    /* Looks are aligned, so that one wake-up serves all processes. */
    now_ns =
        later_of(monotonic_ns(), has_loops ? 0 : observer->listed_ns - (observer->listed_ns != 0));
    observer->due_ns = now_ns - now_ns % step_ns + step_ns;
    return earlier_by(observer->due_ns, monotonic_ns());
}

void observer_note(const struct observer *observer, struct note_list *notes)
{
    const struct sampler *sampler = observer->process->sampler;
    char *reason = observer->has_breakpoints      ? NULL
                   : sampler->forbids_breakpoints ? copy_text("--no-stop forbids breakpoints")
                                                  : why_no_perf_events();
    uint64_t undecided_ns = observer->undecided_ns;

    for (size_t i = 0; i < observer->threads.count; i++) {
        const struct observed_thread *thread = &observer->threads.items[i];
        struct kymo_executor_state state = has_loop(thread) && !observer->has_ended
                                               ? mirror_state(observer->watch, thread->executor)
                                               : (struct kymo_executor_state){0};

        if (state.phase == KYMO_PHASE_BETWEEN_RUNS &&
            thread->looked_ns - state.since > sampler->threshold_ns)
            undecided_ns += thread->looked_ns - state.since;
    }
    ADD_NOTE(notes, observer, .has_breakpoints = observer->has_breakpoints,
             .precision_ns = observer->precision_ns, .undecided_ns = undecided_ns,
             .reason = text_field(reason));
    if (observer->loops_left_out != 0)
        note_remark(notes, "%s has more than %u loops, and only so many were watched",
                    observer->watch->process.name, MIRROR_LOOPS);
    free(reason);
}
