#include "host/sampler/stall_sampler.h"

#include "format/fiber_read.h"
#include "format/monotonic.h"
#include "host/proc/processes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define PACE_MIN_NS (4 * MS)
#define PACE_MAX_NS (3600000 * MS)
#define IDLE_LOOK_MAX_NS (90 * MS)
#define INTERVAL_MAX_NS (500 * MS)
#define PROBE_CHECK_NS (MS / 2)

/* A map that was read in this run is read again only for a stack that it cannot explain. */
#define MAP_AGE_NS (20 * MS)

/* A thread that keeps waking can take several tries to be caught asleep. */
#define EAGER_TURNS 12u

/* Time between runs is mostly that of threads with nothing to do. */
#define SAMPLES_BETWEEN_RUNS 8u

struct sampler *sampler_open(uint64_t stall_ns)
{
    struct sampler *sampler = allocate(1, sizeof *sampler);

    sampler->stall_ns = stall_ns;
    sampler->pace_ns = stall_ns < PACE_MIN_NS   ? PACE_MIN_NS
                       : stall_ns > PACE_MAX_NS ? PACE_MAX_NS
                                                : stall_ns;
    sampler->perf = perf_access_open();
    sampler->may_get_robust_list = may_get_robust_list();
    return sampler;
}

void sampler_close(struct sampler *sampler)
{
    if (sampler == NULL)
        return;
    perf_access_close(sampler->perf);
    code_files_free(&sampler->files);
    free(sampler);
}

uint64_t idle_look_ns(const struct sampler *sampler)
{
    return sampler->pace_ns / 10 * 9 < IDLE_LOOK_MAX_NS ? sampler->pace_ns / 10 * 9
                                                        : IDLE_LOOK_MAX_NS;
}

static bool is_between_runs(const struct inquiry *inquiry)
{
    return inquiry->state.phase == KYMO_PHASE_BETWEEN_RUNS;
}

static bool is_in_run(const void *context)
{
    const struct inquiry *inquiry = context;
    const struct kymo_region_view *view = &inquiry->target->watch->view;
    struct kymo_executor_reading reading;

    return kymo_read_executor(&view->executors[inquiry->stall.executor], 0, &reading) &&
           reading.state.since == inquiry->state.since && reading.state.phase != KYMO_PHASE_IDLE;
}

/* A program that cannot see /proc does not know its start time, so the first that is seen must do.
 */
static bool is_same_process(struct target *target)
{
    const struct watch *watch = target->watch;
    uint64_t start_time = process_status(watch->local_pid).start_time;

    if (target->start_time == 0)
        target->start_time =
            watch->process.start_time != 0 ? watch->process.start_time : start_time;
    return kymo_is_same_start(start_time, target->start_time);
}

struct inquiry *inquiry_open(struct target *target, uint32_t executor, uint32_t thread,
                             const struct kymo_executor_state *state, uint64_t start_ns)
{
    struct inquiry *inquiry = allocate(1, sizeof *inquiry);
    pid_t pid = target->watch->local_pid;

    inquiry->target = target;
    inquiry->stall = (struct noted_stall){.executor = executor, .start_ns = start_ns};
    inquiry->state = *state;
    inquiry->id = (struct thread_id){pid, pid != 0 ? find_thread(pid, thread) : 0};
    inquiry->obstacles = pid == 0 ? OBSTACLE_FOREIGN : 0;
    return inquiry;
}

/* Unwinds `copies`, or without them the sampler's copy. */
static void keep_copy(struct inquiry *inquiry, int memory, const struct stack_copies *copies,
                      struct stack_sample sample)
{
    struct target *target = inquiry->target;
    const struct sampled_process process = {&target->map, memory, is_in_run, inquiry};

    /* Libraries come and go. */
    for (bool is_map_new = inquiry->samples.taken == 0;; is_map_new = true) {
        if (is_map_new)
            code_map_read(&target->map, inquiry->id);
        if (copies != NULL)
            unwind_copies(copies, &process, &sample);
        else
            unwind_copy(&target->sampler->copy, &process, &sample);
        if (is_map_new || (sample.frames.count != 0 &&
                           (sample.is_whole || monotonic_ns() - target->map.read_ns <= MAP_AGE_NS)))
            break;
    }
    if (copies != NULL && sample.frames.count == 0)
        inquiry->obstacles |= OBSTACLE_NOT_INFERRED;
    add_sample(&inquiry->samples, sample);
}

static bool is_probing(const struct inquiry *inquiry)
{
    return inquiry->perf != NULL || inquiry->copier != NULL;
}

static void end_probe(struct inquiry *inquiry)
{
    perf_probe_close(inquiry->perf);
    copy_probe_close(inquiry->copier);
    inquiry->perf = NULL;
    inquiry->copier = NULL;
}

/* A copy may be from after the run's end. That shows by its time, once the end is known. */
static void check_probe(struct inquiry *inquiry, bool is_last_try)
{
    struct stack_copies copies;
    enum probe_result result = inquiry->perf != NULL
                                   ? perf_probe_take(inquiry->perf, &inquiry->target->sampler->copy)
                                   : PROBE_PENDING;
    bool has_registers = result != PROBE_PENDING;

    if (!has_registers && inquiry->copier != NULL)
        result = is_in_run(inquiry) ? copy_probe_take(inquiry->copier, is_last_try, &copies)
                                    : PROBE_MISSED;
    if (result == PROBE_TAKEN) {
        int memory = open_thread_file(inquiry->id, "mem");

        keep_copy(inquiry, memory, has_registers ? NULL : &copies,
                  (struct stack_sample){.weight_ns = inquiry->probe_weight_ns, .call = NO_CALL});
        if (memory >= 0)
            close(memory);
    }
    if (result != PROBE_PENDING)
        end_probe(inquiry);
}

static void seek_stack(struct inquiry *inquiry)
{
    bool asks_kernel = inquiry->target->sampler->may_get_robust_list;

    inquiry->was_stack_sought = true;
    /* Inference reads x86-64 code. */
    if (own_machine()->has_link_register)
        return;
    if (kymo_has_fibers(&inquiry->target->watch->view) && !is_between_runs(inquiry))
        inquiry->stack = find_fiber_stack(inquiry->id, asks_kernel, inquiry->state.task);
    if (inquiry->stack.end == 0)
        inquiry->stack = find_thread_stack(inquiry->id, asks_kernel);
}

static void start_copier(struct inquiry *inquiry)
{
    if (!inquiry->was_stack_sought)
        seek_stack(inquiry);
    if (inquiry->stack.end == 0) {
        inquiry->obstacles |= OBSTACLE_NOT_INFERRED;
        return;
    }
    inquiry->copier = copy_probe_open(inquiry->id, &inquiry->stack);
    inquiry->copied_at_running_ns = inquiry->split.latest.running_ns;
    inquiry->probed_ns = monotonic_ns();
}

/* Copies stand in for a perf event that is refused, or that has given nothing for a whole turn. */
static void probe_running_thread(struct inquiry *inquiry, uint64_t weight_ns, bool may_read)
{
    const struct sampler *sampler = inquiry->target->sampler;

    /* Equal copies say little of a thread that has not run, so only a first sample uses them. */
    if (inquiry->copier != NULL &&
        (inquiry->samples.taken == 0 ||
         inquiry->split.latest.running_ns != inquiry->copied_at_running_ns))
        check_probe(inquiry, true);

    bool is_overdue = is_probing(inquiry);

    if (!is_overdue) {
        inquiry->probed_ns = monotonic_ns();
        inquiry->probe_weight_ns = 0;
        inquiry->perf = perf_probe_open(sampler->perf, inquiry->id);
    } else if (inquiry->perf != NULL && !sampler->perf.sees_kernel &&
               judge_cause(&inquiry->split) == CAUSE_COMPUTING) {
        inquiry->obstacles |= OBSTACLE_IN_KERNEL;
    }
    inquiry->probe_weight_ns += weight_ns;
    if (may_read && inquiry->copier == NULL && (is_overdue || inquiry->perf == NULL))
        start_copier(inquiry);
}

static void sample_thread(struct inquiry *inquiry, uint64_t weight_ns)
{
    const struct thread_state *state = &inquiry->split.latest;
    struct resting_place place;
    enum rest rest = find_resting_place(inquiry->id, &place);

    /* Yama hides the place of a thread that perf events may still sample. */
    if (rest == REST_HIDDEN)
        inquiry->obstacles |= OBSTACLE_NO_ACCESS;
    if (rest != REST_FOUND && state->activity == ACTIVITY_RUNNABLE)
        probe_running_thread(inquiry, weight_ns, rest != REST_HIDDEN);
    if (rest != REST_FOUND || state->activity == ACTIVITY_RUNNABLE)
        return;

    int memory = open_thread_file(inquiry->id, "mem");

    if (memory < 0)
        return;
    if (copy_resting_thread(inquiry->id, memory, state, &place, &inquiry->target->sampler->copy) &&
        is_in_run(inquiry))
        keep_copy(inquiry, memory, NULL,
                  (struct stack_sample){
                      .weight_ns = weight_ns, .activity = state->activity, .call = place.call});
    close(memory);
}

static void take_turn(struct inquiry *inquiry)
{
    const struct watch *watch = inquiry->target->watch;
    uint64_t before_ns = inquiry->split.latest.read_ns;
    struct thread_state state;

    if (!read_thread_state(inquiry->id, &state) || !is_same_process(inquiry->target)) {
        inquiry->is_thread_gone = true;
        return;
    }
    if (!is_in_run(inquiry))
        return;
    split_time(&inquiry->split, &state);
    inquiry->turns++;
    if (own_machine() == NULL || find_machine(watch->process.architecture) != own_machine())
        inquiry->obstacles |= OBSTACLE_FOREIGN;
    else if (inquiry->stall.duration_ns >= inquiry->target->sampler->pace_ns / 2 &&
             (!is_between_runs(inquiry) || inquiry->samples.taken < SAMPLES_BETWEEN_RUNS))
        sample_thread(inquiry, before_ns != 0 ? state.read_ns - before_ns : MS);
}

static uint64_t interval_ns(const struct inquiry *inquiry)
{
    uint64_t pace_ns = inquiry->target->sampler->pace_ns;
    uint64_t length_ns = inquiry->stall.duration_ns;
    uint64_t least_ns = pace_ns / 10 < INTERVAL_MAX_NS ? pace_ns / 10 : INTERVAL_MAX_NS;

    if (length_ns < pace_ns / 2)
        return pace_ns / 2 - length_ns;
    /* These also give a run that was long before the watch began its first few samples. */
    if (inquiry->turns < (is_between_runs(inquiry) ? 2 : EAGER_TURNS) && inquiry->samples.taken < 4)
        return least_ns;
    if (is_between_runs(inquiry))
        return length_ns / 2;

    uint64_t watched_ns = inquiry->split.whole_ns + pace_ns / 2;

    return watched_ns / 8 < least_ns          ? least_ns
           : watched_ns / 8 > INTERVAL_MAX_NS ? INTERVAL_MAX_NS
                                              : watched_ns / 8;
}

uint64_t inquiry_pursue(struct inquiry *inquiry)
{
    check_probe(inquiry, false);
    if (inquiry->id.process == 0 || inquiry->is_thread_gone)
        return UINT64_MAX;
    if (inquiry->stall.duration_ns >= inquiry->due_ns) {
        take_turn(inquiry);
        inquiry->due_ns = inquiry->stall.duration_ns + interval_ns(inquiry);
    }

    uint64_t wait_ns = inquiry->due_ns - inquiry->stall.duration_ns;
    uint64_t check_ns = monotonic_ns() - inquiry->probed_ns + PROBE_CHECK_NS;

    return is_probing(inquiry) && check_ns < wait_ns ? check_ns : wait_ns;
}

void inquiry_halt(struct inquiry *inquiry)
{
    check_probe(inquiry, false);
    end_probe(inquiry);
}

struct noted_stall inquiry_verdict(struct inquiry *inquiry)
{
    struct noted_stall stall = inquiry->stall;

    stall.samples = inquiry->samples.taken;
    stall.why = explain_samples(&inquiry->samples, judge_cause(&inquiry->split));
    return stall;
}

bool is_last_of_its_thread(const struct inquiry *inquiry)
{
    const struct kymo_region_view *view = &inquiry->target->watch->view;
    const struct kymo_executor_entry *entries = view->executors;
    uint32_t count = kymo_bounded_count(&view->header->executor_count, view->shape.executors);
    const struct kymo_executor_entry *own = &entries[inquiry->stall.executor];
    struct kymo_executor_reading reading;

    for (size_t i = 0; i < count; i++) {
        if (entries[i].owner == own->owner && kymo_read_executor(&entries[i], 0, &reading) &&
            (&entries[i] == own ? reading.state.since != inquiry->state.since
                                : reading.state.since + reading.state.taken >
                                      inquiry->state.since + inquiry->state.taken))
            return false;
    }
    return true;
}

void inquiry_close(struct inquiry *inquiry)
{
    if (inquiry == NULL)
        return;
    end_probe(inquiry);
    samples_free(&inquiry->samples);
    free(inquiry);
}
