#include "host/watcher/inquiry.h"

#include "format/monotonic.h"
#include "host/source/processes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define PACE_MIN_NS (4 * MS)
#define PACE_MAX_NS (3600000 * MS)
#define INTERVAL_MAX_NS (500 * MS)
#define PROBE_CHECK_NS (MS / 2)

/* A map that was read in this run is read again only for a stack that it cannot explain. */
#define MAP_AGE_NS (20 * MS)

/* A thread that keeps waking can take several tries to be caught asleep. */
#define EAGER_TURNS 12u

/* Time between runs is mostly that of threads with nothing to do. */
#define SAMPLES_BETWEEN_RUNS 8u

struct sampler *sampler_open(const struct watcher_options *options)
{
    struct sampler *sampler = allocate(1, sizeof *sampler);

    sampler->options = *options;
    sampler->pace_ns = options->stall_ns < PACE_MIN_NS   ? PACE_MIN_NS
                       : options->stall_ns > PACE_MAX_NS ? PACE_MAX_NS
                                                         : options->stall_ns;
    sampler->perf = perf_access_open();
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

static void keep_copy(struct inquiry *inquiry, int memory, struct stack_sample sample)
{
    struct target *target = inquiry->target;
    const struct sampled_process process = {&target->map, memory, is_in_run, inquiry};

    /* Libraries come and go. */
    if (inquiry->samples.taken == 0)
        code_map_read(&target->map, inquiry->id);
    unwind_copy(&target->sampler->copy, &process, &sample);
    if (sample.frames.count == 0 ||
        (!sample.is_whole && monotonic_ns() - target->map.read_ns > MAP_AGE_NS)) {
        code_map_read(&target->map, inquiry->id);
        unwind_copy(&target->sampler->copy, &process, &sample);
    }
    add_sample(&inquiry->samples, sample);
}

static bool is_probing(const struct inquiry *inquiry)
{
    return inquiry->perf != NULL || inquiry->ptrace != NULL;
}

static void end_probe(struct inquiry *inquiry)
{
    perf_probe_close(inquiry->perf);
    ptrace_probe_close(inquiry->ptrace);
    inquiry->perf = NULL;
    inquiry->ptrace = NULL;
}

/* A copy may be from after the run's end. That shows by its time, once the end is known. */
static void check_probe(struct inquiry *inquiry)
{
    struct thread_copy *copy = &inquiry->target->sampler->copy;
    enum probe_result result = inquiry->perf != NULL     ? perf_probe_take(inquiry->perf, copy)
                               : inquiry->ptrace != NULL ? ptrace_probe_take(inquiry->ptrace, copy)
                                                         : PROBE_PENDING;

    if (result == PROBE_PENDING)
        return;
    /* A stop counts as a sleep, which would make a wait for a processor look like blocking. */
    inquiry->split.latest.sleeps += inquiry->ptrace != NULL && result == PROBE_TAKEN;
    end_probe(inquiry);
    if (result == PROBE_REFUSED)
        inquiry->obstacles |= OBSTACLE_NO_PTRACE;
    if (result != PROBE_TAKEN)
        return;

    int memory = open_thread_file(inquiry->id, "mem");

    keep_copy(inquiry, memory,
              (struct stack_sample){.weight_ns = inquiry->probe_weight_ns, .call = NO_CALL});
    if (memory >= 0)
        close(memory);
}

/* A stop is not free of effects, so it is for a thread that is far from any wait, and not often. */
static bool may_stop(const struct inquiry *inquiry)
{
    uint64_t pace_ns = inquiry->target->sampler->pace_ns;
    uint64_t length_ns = inquiry->stall.duration_ns;

    if (inquiry->split.was_sleepy || (inquiry->obstacles & OBSTACLE_NO_PTRACE) != 0 ||
        length_ns < pace_ns / 3 * 2)
        return false;
    if (is_between_runs(inquiry))
        return inquiry->stops == 0 || (inquiry->stops == 1 && length_ns > 2 * pace_ns);
    return inquiry->stops < 4 || inquiry->turns % 2 == 0;
}

static void start_probe(struct inquiry *inquiry, uint64_t weight_ns)
{
    const struct sampler *sampler = inquiry->target->sampler;

    if (is_probing(inquiry)) {
        inquiry->probe_weight_ns += weight_ns;
        if (inquiry->perf != NULL && !sampler->perf.sees_kernel &&
            judge_cause(&inquiry->split) == CAUSE_COMPUTING)
            inquiry->obstacles |= OBSTACLE_IN_KERNEL;
        return;
    }
    inquiry->probed_ns = monotonic_ns();
    inquiry->probe_weight_ns = weight_ns;
    inquiry->perf = perf_probe_open(sampler->perf, inquiry->id);
    if (inquiry->perf == NULL && sampler->options.no_stop) {
        inquiry->obstacles |= OBSTACLE_NO_STOP;
    } else if (inquiry->perf == NULL && may_stop(inquiry) && is_in_run(inquiry)) {
        inquiry->ptrace = ptrace_probe_open(inquiry->id);
        inquiry->stops++;
    }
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
        start_probe(inquiry, weight_ns);
    if (rest != REST_FOUND || state->activity == ACTIVITY_RUNNABLE)
        return;

    int memory = open_thread_file(inquiry->id, "mem");

    if (memory < 0)
        return;
    if (copy_resting_thread(inquiry->id, memory, state, &place, &inquiry->target->sampler->copy) &&
        is_in_run(inquiry))
        keep_copy(inquiry, memory,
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
    /* A stop during a probe is the probe's own. */
    if (!is_in_run(inquiry) || (inquiry->ptrace != NULL && state.activity != ACTIVITY_RUNNABLE))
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
    check_probe(inquiry);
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
    check_probe(inquiry);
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
