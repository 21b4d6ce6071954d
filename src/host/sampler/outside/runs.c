/* Cuts a loop's time into runs, from the looks at its thread and the hits of its breakpoints. */
#include "host/sampler/outside/threads.h"

#include "host/proc/processes.h"
#include "host/util/time_range.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * How far before the end of a system call its breakpoint goes. On AArch64 that is one instruction
 * early: the kernel steps over a breakpoint, and a step over a system call sends SIGTRAP.
 */
#ifdef __x86_64__
#define SYSTEM_CALL_BYTES 2u
#else
#define SYSTEM_CALL_BYTES 8u
#endif

/* The system call of a function that waits is at most this far into it. */
#define WRAPPER_CODE_BYTES 256u

/* In a long run a breakpoint has so many hits, since a handler may make the same call. */
#define LONG_RUN_HITS 16u

/* A loop with fewer turns than this may be a part of start-up. */
#define YOUNG_TURNS 8u

/* A long run's set is checked at every so many looks, since the loop may have ended. */
#define SET_CHECK_LOOKS 4u

void close_breakpoints(struct observed_thread *thread)
{
    for (size_t i = 0; i < thread->points.count; i++)
        breakpoint_close(&thread->points.items[i].breakpoint);
}

bool arm_breakpoints(const struct observer *observer, struct observed_thread *thread, size_t count,
                     uint32_t hits)
{
    bool are_armed = observer->has_breakpoints && thread->points.count != 0;

    for (size_t i = 0; are_armed && i < count && i < thread->points.count; i++) {
        struct wait_point *point = &thread->points.items[i];

        are_armed = breakpoint_arm(&point->breakpoint, thread->id.thread, point->address, hits);
    }
    return are_armed;
}

/* The wait may be made by an instruction of the program's own, or through syscall(). */
static void learn_wait_place(struct observer *observer, struct observed_thread *thread)
{
    struct wait_points *points = &thread->points;
    uint64_t address = thread->entry.pc - SYSTEM_CALL_BYTES;

    for (size_t i = 0; i < points->count; i++) {
        if (address - points->items[i].address < WRAPPER_CODE_BYTES) {
            struct wait_point known = points->items[i];

            points->items[i] = points->items[0];
            points->items[0] = known;
            return;
        }
    }
    if (thread->has_hit)
        return;

    bool is_at_number = own_machine()->link_register != 0 &&
                        loads_call_number(remote_u32(memory_of(observer), address));

    if (points->count == WAIT_POINTS)
        breakpoint_close(&points->items[--points->count].breakpoint);
    add_wait_point(points, address, is_at_number ? AT_NUMBER : AT_SYSTEM_CALL);
}

void begin_loop(struct observer *observer, struct observed_thread *thread, struct seen_wait own)
{
    const struct watch *watch = observer->watch;
    struct wait_points found = thread->points;
    bool was_seen = own.depth != 0;
    bool is_stuck = !was_seen && !thread->is_running;
    uint64_t since_ns = is_stuck ? thread->moved_ns : thread->looked_ns;

    close_breakpoints(thread);
    thread->points.count = 0;
    for (size_t i = 0; !has_loop(thread) && i < found.count; i++) {
        if (found.items[i].call == AT_NUMBER)
            add_wait_point(&thread->points, found.items[i].address, AT_NUMBER);
    }
    if (thread->executor == NO_INDEX)
        thread->executor = mirror_open_loop(
            watch, thread->name, is_main_thread(thread),
            (uint32_t)innermost_id(thread->id.process, thread->id.thread), since_ns);
    if (thread->executor == NO_INDEX) {
        observer->loops_left_out = 1;
        return;
    }
    refresh_code_map(observer, thread->id);
    add_wait_functions(observer, own.kind, &thread->points);
    /* The code may have both of these, and the guess may be the one that is not used. */
    if (!was_seen && !is_set_wait(&own))
        add_wait_functions(observer, own.kind == KYMO_POLL ? KYMO_SELECT : KYMO_POLL,
                           &thread->points);
    if (!is_set_wait(&own))
        add_accept_functions(observer, &thread->points);
    thread->own = own;
    thread->has_blocked = was_seen && own.may_block;
    thread->has_hit = thread->is_covered = false;
    thread->nap_depth = thread->park_depth = thread->turns = thread->busy_looks = 0;
    thread->billed = thread->schedule;
    thread->waited_ns = since_ns - 1;
    mirror_next_phase(watch, thread->executor, (struct mirror_bill){0},
                      is_stuck ? KYMO_PHASE_RUNNING : KYMO_PHASE_IDLE, since_ns);
    /* The next look reads its call again, and starts a run if that is not its wait. */
    thread->is_unread = !is_stuck;
    thread->was_napping = thread->call.kind == KYMO_NAP;
}

void end_loop(struct observer *observer, struct observed_thread *thread)
{
    close_breakpoints(thread);
    for (size_t i = 0; i < COUNT_OF(thread->files); i++) {
        if (thread->files[i] >= 0)
            close(thread->files[i]);
        thread->files[i] = -1;
    }
    if (thread->executor != NO_INDEX && !observer->has_ended)
        mirror_close_loop(observer->watch, thread->executor);
    thread->executor = NO_INDEX;
    thread->own.kind = OTHER_CALL;
    thread->points.count = 0;
}

struct seen_wait decode_hit(struct observer *observer, const struct observed_thread *thread,
                            const struct wait_point *point, struct hit *hit)
{
    uint64_t *arguments = hit->entry.arguments;

    /* The kernel stamps a hit with its own clock, whatever the reader's time namespace. */
    hit->ns += (uint64_t)observer->watch->process.clock_offset_ns;
    if (point->call <= AT_NUMBER) {
        struct seen_wait wait = thread->own;

        wait.kind = has_loop(thread) ? wait.kind : thread->trap_kind;
        wait.may_block = true;
        return wait;
    }
    hit->entry.call = point->call == AT_SYSTEM_CALL ? hit->entry.call : point->call;
    /* A hit has only three of a system call's arguments. A ring that is to complete some waits. */
    arguments[3] = 1;

    struct seen_wait wait = decode_call(observer, &hit->entry);

    /* select has overwritten its sets by now, so only its place tells whose it is. */
    if (wait.kind == KYMO_SELECT) {
        wait.descriptor = (int)arguments[0] - 1;
        wait.has_several = has_loop(thread) || is_main_thread(thread);
    }
    if (wait.kind == KYMO_RING)
        wait.descriptor = thread->own.descriptor;
    /* Timeouts that are structures have been overwritten by now, and count as more than zero. */
    if (point->call != AT_SYSTEM_CALL && wait.kind != KYMO_SELECT)
        wait.may_block = (int)(wait.kind == KYMO_EPOLL ? hit->fourth : arguments[2]) != 0 ||
                         hit->entry.call == SYS_ppoll || hit->entry.call == SYS_epoll_pwait2;
    return wait;
}

/* What shows that a loop has come round since the look before. */
struct turns {
    /* The first and the last hit of its wait, or 0. */
    uint64_t first_ns;
    uint64_t last_ns;
    /* It may have come round unseen, after the last hit. */
    bool may_be_more;
};

static struct turns take_hits(struct observer *observer, struct observed_thread *thread)
{
    struct wait_point *points = thread->points.items;
    struct turns turns = {0};
    struct hit hit;
    size_t best = 0;

    for (size_t i = 0; i < thread->points.count; i++) {
        while (breakpoint_take(&points[i].breakpoint, &hit)) {
            struct seen_wait wait = decode_hit(observer, thread, &points[i], &hit);

            turns.may_be_more |= points[i].breakpoint.hits_left == 0;
            if (points[i].call > AT_NUMBER && (is_set_wait(&wait) != is_set_wait(&thread->own) ||
                                               !is_own_wait(observer, thread, &wait)))
                continue;
            best = turns.first_ns == 0 ? i : best;
            turns.first_ns = turns.first_ns != 0 ? earlier_of(turns.first_ns, hit.ns) : hit.ns;
            turns.last_ns = later_of(turns.last_ns, hit.ns);
            thread->has_blocked |= wait.may_block;
            thread->own = thread->own.depth == 0 ? wait : thread->own;
        }
    }

    struct wait_point hit_point = points[best];

    points[best] = points[0];
    points[0] = hit_point;
    /* A system call's instruction may be shared, so it goes once a function has proved to do. */
    if (turns.first_ns != 0 && hit_point.call >= 0 && !thread->has_hit) {
        thread->has_hit = true;
        if (points[thread->points.count - 1].call == AT_SYSTEM_CALL)
            breakpoint_close(&points[--thread->points.count].breakpoint);
    }
    return turns;
}

static bool is_idle(struct observer *observer, struct observed_thread *thread, bool has_turned)
{
    const struct seen_wait *call = &thread->call;

    if (call->kind == KYMO_NAP && !thread->has_blocked && thread->own.depth != 0) {
        /* A loop that never blocks is idle in the nap that follows its poll. */
        thread->nap_depth = thread->nap_depth == 0 ? call->depth : thread->nap_depth;
        return call->depth == thread->nap_depth;
    }
    /* Most parks are over by the next look, and are not worth the question. */
    if (call->kind == KYMO_PARK) {
        if (call->depth != thread->park_depth && thread->busy_looks != 0 && !has_turned) {
            thread->is_resting = is_resting(observer, thread);
            thread->park_depth = call->depth;
        }
        return call->depth == thread->park_depth && thread->is_resting;
    }
    if (!is_own_wait(observer, thread, call))
        return false;
    if (is_set_wait(call) == is_set_wait(&thread->own)) {
        thread->own = *call;
        learn_wait_place(observer, thread);
    }
    thread->has_blocked = true;
    return true;
}

/* A wait for another set is part of a run, unless it is that of the loop after this one. */
static bool is_next_loop(struct observer *observer, const struct observed_thread *thread)
{
    const struct seen_wait *own = &thread->own;
    const struct seen_wait *call = &thread->call;
    bool is_starting = !observer->is_older && thread->turns < YOUNG_TURNS;

    if (call->kind > KYMO_SELECT || own->depth == 0)
        return false;
    /* The same code cannot be in its own handler unless it is deeper in the stack. */
    if (call->kind == own->kind && call->depth >= own->depth)
        return is_loop_wait(observer, thread, call);
    return is_starting && !is_set_wait(own) &&
           (is_set_wait(call) || (call->has_several && !own->has_several));
}

/* Ends the open phase. Short runs are not seen one by one, so the scheduler's counts stand in. */
static void next_phase(struct observer *observer, struct observed_thread *thread, bool is_long_run,
                       enum kymo_phase phase, uint64_t since_ns)
{
    struct schedule *billed = &thread->billed;
    uint64_t wakes = earlier_by(thread->schedule.turns, billed->turns);
    const struct mirror_bill bill = {earlier_by(thread->schedule.running_ns, billed->running_ns),
                                     is_long_run ? 1 : wakes, is_long_run};

    billed->running_ns +=
        mirror_next_phase(observer->watch, thread->executor, bill, phase, since_ns);
    billed->turns = thread->schedule.turns;
    if (is_long_run)
        *billed = thread->schedule;
}

/* Ends the open run at a moment between these two. */
static void end_run(struct observer *observer, struct observed_thread *thread, uint64_t from_ns,
                    uint64_t to_ns, bool counts)
{
    struct kymo_executor_state state = mirror_state(observer->watch, thread->executor);
    uint64_t end_ns = from_ns + earlier_of(earlier_by(to_ns, from_ns), observer->look_ns) / 2;
    uint64_t length_ns = earlier_by(end_ns, state.since);
    bool is_stall = length_ns > observer->process->sampler->threshold_ns;

    counts &= state.phase == KYMO_PHASE_RUNNING;
    if (is_stall && counts)
        observer->precision_ns =
            later_of(observer->precision_ns, thread->start_error_ns + earlier_by(to_ns, end_ns));
    if (state.phase == KYMO_PHASE_BETWEEN_RUNS && is_stall)
        observer->undecided_ns += length_ns;
    /* The watcher takes an end without a new run for time in doubt. */
    if (!counts && is_stall)
        thread->billed.turns = thread->schedule.turns;
    next_phase(observer, thread, counts && length_ns >= 2 * observer->look_ns, KYMO_PHASE_IDLE,
               end_ns);
    if (thread->busy_looks > 1)
        close_breakpoints(thread);
    thread->busy_looks = 0;
    thread->is_in_shutdown = false;
    thread->turns += thread->turns < YOUNG_TURNS;
    /* A loop that has come round so often without a nap does not idle by napping. */
    thread->has_blocked |= thread->turns == YOUNG_TURNS && thread->nap_depth == 0;
}

/* Begins a run at a moment between its latest wait and this one. */
static void begin_run(struct observer *observer, struct observed_thread *thread, uint64_t to_ns,
                      enum kymo_phase phase)
{
    uint64_t window_ns = earlier_by(to_ns, thread->waited_ns);
    /* Where kymo came late, short runs may have come first, so little of that time counts. */
    uint64_t known_ns = earlier_of(earlier_of(thread->awake_ns, window_ns), 3 * observer->look_ns);
    uint64_t past_ns = later_of(earlier_of(window_ns / 2, observer->look_ns), known_ns);
    uint64_t start_ns = to_ns - past_ns;

    thread->start_error_ns = later_of(window_ns - past_ns, earlier_of(past_ns, observer->look_ns));
    next_phase(observer, thread, false, phase, start_ns);
}

/* Returns whether a turn of the loop from now on would be noticed. */
static bool cover_wait(struct observer *observer, struct observed_thread *thread)
{
    bool is_long = thread->busy_looks++ != 0;

    if (thread->own.kind == KYMO_RING && thread->completions != UINT64_MAX)
        return true;
    return arm_breakpoints(observer, thread, is_long ? WAIT_POINTS : 1,
                           is_long ? LONG_RUN_HITS : 1);
}

/* A loop that finds completions waiting need not enter the kernel, but its ring's head moves. */
static bool has_completed(struct observed_thread *thread)
{
    uint64_t before = thread->completions;

    if (thread->own.kind != KYMO_RING || !thread->has_run)
        return false;
    thread->completions = count_completions(thread);
    return thread->completions != before;
}

/* A loop that never blocks may have been found in its nap. Neither that nor shutdown is a run. */
static bool counts_as_run(const struct observed_thread *thread)
{
    return (thread->has_blocked || !thread->was_napping) && !thread->is_in_shutdown;
}

/* Continues the open run, or ends it and begins the next. */
static void follow_run(struct observer *observer, struct observed_thread *thread,
                       struct turns turns, uint64_t before_ns)
{
    uint64_t now_ns = thread->looked_ns;
    enum kymo_phase phase = mirror_state(observer->watch, thread->executor).phase;
    bool has_progress = has_completed(thread);
    /* A thread that has not run is in the same call. Any other may have waited meanwhile. */
    bool is_unbroken = !thread->has_run || (thread->is_covered && !turns.may_be_more);
    bool is_quick = turns.first_ns != 0 && thread->busy_looks == 1;

    if (phase != KYMO_PHASE_IDLE && turns.first_ns == 0 && !has_progress) {
        /* Only a run that began after the listener was closed, or just before, is shutdown. */
        if (thread->busy_looks == SET_CHECK_LOOKS - 1 && is_shutting_down(observer))
            thread->is_in_shutdown = true;
        if (is_unbroken == (phase == KYMO_PHASE_RUNNING)) {
            thread->is_covered = cover_wait(observer, thread);
            return;
        }
        /* What could not be told is over once a run is certain, and the other way round. */
        end_run(observer, thread, before_ns, is_unbroken ? before_ns : now_ns, true);
        thread->waited_ns = before_ns - is_unbroken * observer->look_ns;
    } else if (phase != KYMO_PHASE_IDLE) {
        end_run(observer, thread, turns.first_ns != 0 ? turns.first_ns : before_ns,
                turns.first_ns != 0 ? turns.first_ns : now_ns, counts_as_run(thread));
        thread->waited_ns = turns.first_ns != 0 ? turns.last_ns : before_ns;
    }
    /* Setting a breakpoint takes a tenth of a millisecond, so a busy loop gets one at every other
     * look. */
    if (is_quick)
        return;
    thread->is_covered = cover_wait(observer, thread);
    begin_run(
        observer, thread,
        !thread->has_run ||
                (turns.last_ns == 0 && phase != KYMO_PHASE_IDLE && is_unbroken && !has_progress)
            ? before_ns
            : now_ns,
        thread->is_covered || !thread->has_run || (phase == KYMO_PHASE_IDLE && !thread->is_running)
            ? KYMO_PHASE_RUNNING
            : KYMO_PHASE_BETWEEN_RUNS);
}

void follow_loop(struct observer *observer, struct observed_thread *thread, uint64_t before_ns)
{
    bool is_in_run = mirror_state(observer->watch, thread->executor).phase != KYMO_PHASE_IDLE;
    bool stays_idle = !thread->has_run && thread->waited_ns == before_ns;
    uint64_t now_ns = thread->looked_ns;
    struct turns turns = stays_idle ? (struct turns){0} : take_hits(observer, thread);
    uint64_t unseen_ns = earlier_by(now_ns, later_of(before_ns, turns.last_ns));

    /* Where kymo was kept from looking, a whole stall may have come and gone. */
    if (!stays_idle && (!is_in_run || turns.first_ns != 0) &&
        unseen_ns > observer->process->sampler->threshold_ns)
        observer->undecided_ns += unseen_ns;
    if (stays_idle || is_idle(observer, thread, turns.first_ns != 0)) {
        if (is_in_run)
            end_run(observer, thread, turns.first_ns != 0 ? turns.first_ns : before_ns,
                    turns.first_ns != 0 ? turns.first_ns : now_ns, counts_as_run(thread));
        else
            next_phase(observer, thread, false, KYMO_PHASE_IDLE, now_ns);
        thread->turns += !stays_idle && thread->turns < YOUNG_TURNS;
        thread->waited_ns = now_ns;
    } else if (thread->has_run && is_next_loop(observer, thread)) {
        begin_loop(observer, thread, thread->call);
    } else if (thread->busy_looks % SET_CHECK_LOOKS == SET_CHECK_LOOKS - 1 && thread->has_run &&
               thread->own.kind == KYMO_EPOLL &&
               kind_of_descriptor(thread->id.thread, thread->own.descriptor) == OTHER_CALL) {
        end_loop(observer, thread);
    } else {
        follow_run(observer, thread, turns, before_ns);
    }
    thread->was_napping = thread->call.kind == KYMO_NAP;
}
