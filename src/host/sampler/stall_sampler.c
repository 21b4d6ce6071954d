#include "host/sampler/stall_sampler.h"

#include "format/fiber_read.h"
#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/util/time_range.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MS UINT64_C(1000000)

/* Readings come at this part of the time watched so far, and at least this often. */
#define INTERVAL_PARTS 16u
#define INTERVAL_MAX_NS (500 * MS)

#define PROBE_CHECK_NS (MS / 2)

/* A thread that is on a processor gives perf a sample within this time. */
#define PROMPT_SAMPLE_NS (MS / 2)

/* What /proc says of a whole process is read at most this often, however many threads stall. */
#define PROCESS_AGE_NS (20 * MS)

/* Readings stay close together until there are so many samples, or so many tries. */
#define EAGER_SAMPLES 4u
#define EAGER_READINGS 12u

/* A thread that sleeps only for moments is watched for so long, and so often, to catch it asleep.
 */
#define CATCHING_NS (MS / 2)
#define CATCHING_TRIES 3u

/* Time between runs is mostly that of threads with nothing to do. */
#define SAMPLES_BETWEEN_RUNS 8u

static bool is_in_run(const void *context)
{
    const struct stall_sampler *sampler = context;
    const struct kymo_region_view *view = &sampler->process->watch->view;
    struct kymo_executor_reading reading;

    return kymo_read_executor(&view->executors[sampler->run.executor], 0, &reading) &&
           reading.state.since == sampler->state.since && reading.state.phase != KYMO_PHASE_IDLE;
}

/* A program that cannot see /proc does not know its start time, so the first one seen must do. */
static bool is_same_process(struct sampled_process *process)
{
    const struct watch *watch = process->watch;

    if (monotonic_ns() - process->checked_ns < PROCESS_AGE_NS)
        return true;

    uint64_t start_time = process_status(watch->local_pid).start_time;

    if (process->start_time == 0)
        process->start_time =
            watch->process.start_time != 0 ? watch->process.start_time : start_time;
    if (!kymo_is_same_start(start_time, process->start_time))
        return false;
    process->checked_ns = monotonic_ns();
    return true;
}

struct stall_sampler *stall_sampler_open(struct sampled_process *process, struct run run,
                                         uint32_t thread)
{
    struct stall_sampler *sampler = allocate(1, sizeof *sampler);
    pid_t pid = process->watch->local_pid;

    *sampler = (struct stall_sampler){
        process, run, .thread = {pid, pid != 0 ? find_thread(pid, thread) : 0}, .own_id = thread,
        .problems = pid == 0 ? STACK_PROBLEM_FOREIGN : 0};
    return sampler;
}

static struct raw_wait describe_wait(struct stall_sampler *sampler, struct remote_memory *memory,
                                     const struct kernel_entry *entry)
{
    const struct raw_samples *samples = &sampler->samples;
    const struct raw_wait *last =
        samples->list.count != 0 ? &samples->list.items[samples->list.count - 1].wait : NULL;
    pid_t other = 0;

    /* Naming a Unix socket reads a table of all of them, so one sleep has that done once. */
    if (last != NULL && last->kind == WAIT_SOCKET && last->peer == NULL &&
        sampler->sleeps == sampler->split.latest.sleeps)
        return (struct raw_wait){WAIT_SOCKET, .name = copy_text(last->name)};
    sampler->sleeps = sampler->split.latest.sleeps;

    struct raw_wait wait = find_wait(sampler->process, memory, sampler->thread, entry, &other);

    if (other != 0)
        wait.frames = sample_awaited_thread(sampler->process, memory,
                                            (struct thread_id){sampler->thread.process, other});
    return wait;
}

/*
 * Unwinds `copies`, or without them the copy that has registers, and keeps the sample. `entry` is
 * the call of a blocked thread, or NULL.
 */
static void keep_sample(struct stall_sampler *sampler, int file, const struct stack_copies *copies,
                        const struct kernel_entry *entry, struct raw_sample sample)
{
    struct sampled_process *process = sampler->process;
    struct code_map *map = &process->map;
    struct remote_memory *memory = &process->sampler->memory;
    const struct copy_source source = {process, memory, sampler->own_id, is_in_run, sampler};
    uint64_t start_ns = monotonic_ns();

    memory->file = file;
    remote_forget(memory);
    /* Libraries come and go, so the map is read again in each run, and when unwinding fails. */
    for (bool rereads = map->read_ns < local_start_ns(sampler);; rereads = true) {
        if (rereads) {
            code_map_read(map, sampler->thread);
            find_interpreter(process, memory);
        }
        if (copies != NULL)
            unwind_copies(copies, &source, &sample);
        else
            unwind_copy(&process->sampler->copy, &source, &sample);
        if (rereads ||
            (sample.frames.list.count != 0 && ((sample.frames.flags & STACK_IS_TRUNCATED) == 0 ||
                                               monotonic_ns() - map->read_ns <= PROCESS_AGE_NS)))
            break;
    }
    if (copies != NULL && sample.frames.list.count == 0)
        sampler->problems |= STACK_PROBLEM_NOT_INFERRED;
    if (process->interpreter != NULL && process->python == NULL && process->v8 == NULL)
        sampler->problems |= STACK_PROBLEM_UNKNOWN_VERSION;
    if (sampler->samples.taken == 0 && sampler->test == NULL)
        sampler->test = find_running_test(process, memory);
    if (entry != NULL)
        sample.wait = describe_wait(sampler, memory, entry);

    /* Reading may have waited for the thread's fork to end. That time is not the next sample's. */
    uint64_t spent_ns = monotonic_ns() - start_ns;

    sample.weight_ns += spent_ns;
    sampler->weighed_ns += spent_ns;
    add_raw_sample(&sampler->samples, sample);
}

static bool is_probing(const struct stall_sampler *sampler)
{
    return sampler->perf != NULL || sampler->copier != NULL;
}

static void end_probe(struct stall_sampler *sampler)
{
    perf_probe_close(sampler->perf);
    copy_probe_close(sampler->copier);
    perf_probe_close(sampler->first_fault);
    sampler->perf = sampler->first_fault = NULL;
    sampler->copier = NULL;
    sampler->is_in_kernel = false;
}

/* Finding the stack waits for a fork to end, and is too slow after it, so a copy comes first. */
static void find_stack(struct stall_sampler *sampler)
{
    bool asks_kernel = sampler->process->sampler->may_get_robust_list;
    struct stack_bounds top = guess_stack_top(sampler->thread, asks_kernel);
    struct copy_probe *early = top.end != 0 ? copy_probe_open(sampler->thread, &top) : NULL;

    if (kymo_has_fibers(&sampler->process->watch->view) && !is_between_runs(sampler))
        sampler->stack = find_fiber_stack(sampler->thread, asks_kernel, sampler->state.task);
    if (sampler->stack.end == 0)
        sampler->stack = find_thread_stack(sampler->thread, asks_kernel);
    if (copy_probe_has_waited(early) && sampler->stack.start < top.end &&
        top.end <= sampler->stack.end)
        sampler->copier = early;
    else
        copy_probe_close(early);
}

/* A thread in the queue is runnable too, but its stack stays the same and its sample comes late. */
static bool shows_running(const struct stall_sampler *sampler, const struct stack_copies *copies)
{
    if (sampler->perf != NULL)
        return sampler->process->sampler->copy.taken_ns <
               sampler->probe_start_ns + PROMPT_SAMPLE_NS;
    return copies->waited_ns != 0 || memcmp(copies->before, copies->after, 8 * copies->count) != 0;
}

/* A sample may be from after the run's end. That shows by its time, once the end is known. */
static enum probe_result take_probe(struct stall_sampler *sampler, bool is_last_try)
{
    struct stack_copies copies = {0};
    bool has_registers = sampler->perf != NULL;
    enum probe_result result =
        has_registers ? perf_probe_take(sampler->perf, &sampler->process->sampler->copy)
        : copy_probe_has_waited(sampler->copier) || (sampler->copier != NULL && is_in_run(sampler))
            ? copy_probe_take(sampler->copier, is_last_try || sampler->is_in_kernel, &copies)
            : PROBE_MISSED;

    /* After a fork, the first write faults. That is closer to the call than a copy that waited. */
    if (copies.waited_ns != 0 && sampler->first_fault != NULL)
        has_registers =
            perf_probe_take(sampler->first_fault, &sampler->process->sampler->copy) == PROBE_TAKEN;
    if (result == PROBE_TAKEN) {
        int memory = open_thread_file(sampler->thread, "mem");

        keep_sample(sampler, memory, has_registers ? NULL : &copies, NULL,
                    (struct raw_sample){.weight_ns = sampler->probe_weight_ns + copies.waited_ns,
                                        .state = CAUSE_COMPUTING,
                                        .shows_running = shows_running(sampler, &copies),
                                        .call = NO_CALL});
        sampler->weighed_ns += copies.waited_ns;
        if (memory >= 0)
            close(memory);
    }
    if (result != PROBE_PENDING)
        end_probe(sampler);
    return result;
}

/* Python's frames can be read even where the native stack cannot. */
static void sample_without_stack(struct stall_sampler *sampler)
{
    int memory = open_thread_file(sampler->thread, "mem");

    if (memory >= 0) {
        keep_sample(sampler, memory, &(struct stack_copies){.taken_ns = monotonic_ns()}, NULL,
                    (struct raw_sample){.weight_ns = sampler->probe_weight_ns,
                                        .state = CAUSE_COMPUTING,
                                        .call = NO_CALL});
        close(memory);
    }
    end_probe(sampler);
}

static void start_copier(struct stall_sampler *sampler)
{
    sampler->first_fault =
        perf_probe_open(sampler->process->sampler->perf, sampler->thread, AT_NEXT_FAULT);
    /* Inference reads x86-64 code. */
    if (!sampler->has_sought_stack && own_machine()->link_register == 0)
        find_stack(sampler);
    sampler->has_sought_stack = true;
    if (sampler->stack.end == 0)
        sampler->problems |= STACK_PROBLEM_NOT_INFERRED;
    else if (sampler->copier == NULL)
        sampler->copier = copy_probe_open(sampler->thread, &sampler->stack);
    sampler->copier_running_ns = sampler->split.latest.running_ns;
    sampler->probe_start_ns = monotonic_ns();
    if (copy_probe_has_waited(sampler->copier))
        take_probe(sampler, true);
    else if (sampler->copier == NULL)
        sample_without_stack(sampler);
}

static void check_probe(struct stall_sampler *sampler, bool is_last_try)
{
    /* perf's next sample would be of the code after the system call, so copies stand in for it. */
    if (take_probe(sampler, is_last_try) == PROBE_IN_KERNEL && is_in_run(sampler)) {
        sampler->problems |= STACK_PROBLEM_IN_KERNEL;
        sampler->is_in_kernel = true;
        start_copier(sampler);
    }
}

static void probe_running_thread(struct stall_sampler *sampler, uint64_t weight_ns, bool may_read)
{
    /* Equal copies say little about a thread that has not run, so only a first sample uses them. */
    if (sampler->copier != NULL && (sampler->samples.taken == 0 ||
                                    sampler->split.latest.running_ns != sampler->copier_running_ns))
        check_probe(sampler, true);
    if (is_probing(sampler)) {
        sampler->probe_weight_ns += weight_ns;
        /* A thread that gets no processor gives perf no sample, but its stack can be copied. */
        if (sampler->perf == NULL || sampler->samples.taken != 0 || !may_read)
            return;
        end_probe(sampler);
    } else {
        sampler->probe_start_ns = monotonic_ns();
        sampler->probe_weight_ns = weight_ns;
        sampler->perf =
            perf_probe_open(sampler->process->sampler->perf, sampler->thread, WHEN_RUNNING);
    }
    if (sampler->perf == NULL && may_read)
        start_copier(sampler);
}

/* Returns false if the thread may not be read. */
static bool sample_sleeping_thread(struct stall_sampler *sampler, uint64_t weight_ns,
                                   bool keeps_waking)
{
    int memory = open_thread_file(sampler->thread, "mem");
    uint64_t deadline_ns = monotonic_ns() + CATCHING_NS;
    struct thread_copy *copy = &sampler->process->sampler->copy;
    enum probe_result result = PROBE_MISSED;
    struct kernel_entry entry;

    if (memory < 0)
        return false;
    if (keeps_waking || sampler->split.latest.activity != ACTIVITY_RUNNABLE)
        result = copy_sleeping_thread(sampler->thread, memory, &entry, copy);
    for (unsigned tries = 1; keeps_waking && result == PROBE_PENDING &&
                             (tries < CATCHING_TRIES || monotonic_ns() < deadline_ns);
         tries++) {
        /* The thread may be waiting for this very processor, and cannot sleep before it has run. */
        sched_yield();
        result = copy_sleeping_thread(sampler->thread, memory, &entry, copy);
    }
    /* A sleep that keeps waking is harder to catch, and must not lose its time to one that does
     * not. */
    if (result != PROBE_TAKEN && sampler->split.latest.activity == ACTIVITY_ASLEEP)
        sampler->missed_ns += weight_ns;
    if (result == PROBE_TAKEN && is_in_run(sampler))
        keep_sample(sampler, memory, NULL, &entry,
                    (struct raw_sample){.weight_ns = weight_ns + sampler->missed_ns,
                                        .call = entry.call,
                                        .state = sampler->split.latest.activity == ACTIVITY_STOPPED
                                                     ? CAUSE_DESCHEDULED
                                                     : CAUSE_BLOCKED});
    sampler->missed_ns *= result != PROBE_TAKEN;
    close(memory);
    return true;
}

static void take_reading(struct stall_sampler *sampler)
{
    const struct sampler *shared = sampler->process->sampler;
    const struct thread_state before = sampler->split.latest;
    struct thread_state state;

    if (!read_thread_state(sampler->thread, &state) || !is_same_process(sampler->process)) {
        sampler->is_thread_gone = true;
        return;
    }
    if (!is_in_run(sampler))
        return;
    add_reading(&sampler->split, &state);
    sampler->readings++;
    if (own_machine() == NULL ||
        find_machine(sampler->process->watch->process.architecture) != own_machine()) {
        sampler->problems |= STACK_PROBLEM_FOREIGN;
        return;
    }
    if (sampler->run.duration_ns < shared->pace_ns / 2 ||
        (is_between_runs(sampler) && sampler->samples.taken >= SAMPLES_BETWEEN_RUNS))
        return;

    /* The first sample also stands for the start of the run. */
    uint64_t weight_ns = sampler->samples.taken != 0 || is_probing(sampler)
                             ? earlier_by(state.read_ns - before.read_ns, sampler->weighed_ns)
                             : earlier_of(sampler->run.duration_ns, shared->pace_ns);

    sampler->weighed_ns = 0;

    bool may_read = sample_sleeping_thread(sampler, weight_ns,
                                           before.read_ns != 0 && state.sleeps > before.sleeps + 1);

    /* Yama hides the memory of a thread that perf events may still sample. */
    if (!may_read)
        sampler->problems |= STACK_PROBLEM_NO_ACCESS;
    if (state.activity == ACTIVITY_RUNNABLE)
        probe_running_thread(sampler, weight_ns, may_read);
}

static uint64_t interval_ns(const struct stall_sampler *sampler)
{
    uint64_t pace_ns = sampler->process->sampler->pace_ns;
    uint64_t length_ns = sampler->run.duration_ns;
    uint64_t watched_ns =
        sampler->split.latest.read_ns - sampler->split.first.read_ns + pace_ns / 2;
    uint64_t least_ns = earlier_of(pace_ns / 10, INTERVAL_MAX_NS);

    if (length_ns < pace_ns / 2)
        return pace_ns / 2 - length_ns;
    if (sampler->readings < (is_between_runs(sampler) ? 2 : EAGER_READINGS) &&
        sampler->samples.taken < EAGER_SAMPLES)
        return least_ns;
    if (is_between_runs(sampler))
        return length_ns / 2;
    return later_of(least_ns, earlier_of(watched_ns / INTERVAL_PARTS, INTERVAL_MAX_NS));
}

uint64_t stall_sampler_step(struct stall_sampler *sampler)
{
    check_probe(sampler, false);
    if (sampler->thread.process == 0 || sampler->is_thread_gone)
        return UINT64_MAX;
    if (sampler->run.duration_ns >= sampler->due_ns) {
        take_reading(sampler);
        sampler->due_ns = sampler->run.duration_ns + interval_ns(sampler);
    }

    uint64_t wait_ns = sampler->due_ns - sampler->run.duration_ns;

    /* A probe is checked less often the longer it has waited. */
    return is_probing(sampler)
               ? earlier_of(wait_ns, monotonic_ns() - sampler->probe_start_ns + PROBE_CHECK_NS)
               : wait_ns;
}

void stall_sampler_stop(struct stall_sampler *sampler)
{
    check_probe(sampler, false);
    end_probe(sampler);
}

struct naming_job *stall_sampler_result(const struct stall_sampler *sampler)
{
    struct stall stall = {.run = sampler->run,
                          .is_between_runs = is_between_runs(sampler),
                          .is_unbilled = sampler->is_unbilled,
                          .test = copy_text(sampler->test)};
    bool was_seen_running = false;

    for (size_t i = 0; i < sampler->samples.list.count; i++)
        was_seen_running |= sampler->samples.list.items[i].shows_running;
    split_stall(&sampler->split, local_start_ns(sampler), was_seen_running, &stall);
    return start_naming(sampler->process->sampler->naming, stall, &sampler->samples);
}

void stall_sampler_close(struct stall_sampler *sampler)
{
    if (sampler == NULL)
        return;
    end_probe(sampler);
    raw_samples_free(&sampler->samples);
    free(sampler->test);
    free(sampler);
}
