/*
 * Samples one run, from when it looks long until it is over.
 *
 * kymo looks at a busy program three times per threshold, and at an idle one just over once. It
 * takes stacks from half the threshold on, ten times per threshold, and slows to twice a second.
 */
#ifndef KYMO_HOST_SAMPLER_STALL_SAMPLER_H
#define KYMO_HOST_SAMPLER_STALL_SAMPLER_H

#include "host/proc/thread_state.h"
#include "host/region/watch.h"
#include "host/sampler/probe.h"
#include "host/symbols/perf_map.h"

/* What readings of a thread's state say of its time. It starts as zeros. */
struct time_split {
    struct thread_state first;
    struct thread_state latest;
    /* The time between them for which it was asleep, and for which it was stopped. */
    uint64_t asleep_ns;
    uint64_t stopped_ns;
    /* Whether it kept waking between the first two readings, and between the last two. */
    bool woke_at_first;
    bool woke_at_last;
};

void add_reading(struct time_split *split, const struct thread_state *state);

/*
 * Sets the stall's cause and the time of each. The stall began at `start_ns` by this process's
 * clock. `was_seen_running` is for a thread that gave a sample while it ran.
 */
void split_stall(const struct time_split *split, uint64_t start_ns, bool was_seen_running,
                 struct stall *stall);

/* What the samplers of all processes share. */
struct sampler {
    uint64_t threshold_ns;
    /* The threshold within practical bounds. The times between samples are parts of it. */
    uint64_t pace_ns;
    struct perf_access perf;
    bool may_get_robust_list;
    bool forbids_breakpoints;
    /* These two are set once a process has been watched from outside. */
    struct wait_cache *waits;
    bool has_breakpoints;
    /* This thread's time slice is yet to be shortened. */
    bool wants_short_slice;
    code_files files;
    struct naming_thread *naming;
    struct thread_copy copy;
    struct remote_memory memory;
};

/* Per-process state that the samplers of all its threads share. */
struct sampled_process {
    struct sampler *sampler;
    const struct watch *watch;
    struct code_map map;
    /* Its start time in /proc, which tells it from a later process with the same pid. */
    uint64_t start_time;
    /* When that was last checked. */
    uint64_t checked_ns;

    /* The file with its interpreter, or NULL. It has neither reader if its version is not known. */
    const struct code_file *interpreter;
    struct python *python;
    struct v8 *v8;
    /* The address of its variable `environ`, or 0. */
    uint64_t environment;
    struct perf_map perf_map;
    uint64_t perf_map_ns;

    /* The latest stack of a thread that others wait for. Many may wait for the same one. */
    pid_t awaited;
    uint64_t awaited_ns;
    struct raw_frames awaited_frames;
    /* The sockets that its threads were last seen to wait for, by their inodes. */
    struct peer_search *peers[61];
};

/* Call this after the map has been read. */
void find_interpreter(struct sampled_process *process, struct remote_memory *memory);
void close_interpreter(struct sampled_process *process);

/* The test that pytest is running, or NULL. The caller frees it. */
char *find_running_test(struct sampled_process *process, struct remote_memory *memory);

/* Adds both kinds of frame, each script's just inside the native frame that runs it. */
void weave_frames(struct sampled_process *process, const struct backtrace *native,
                  const script_frames *scripts, bool begins_with_function,
                  struct raw_frames *frames);

/* It leaves the frames to the caller, and sets `other` to the thread that is waited for, or 0. */
struct raw_wait find_wait(struct sampled_process *process, struct remote_memory *memory,
                          struct thread_id id, const struct kernel_entry *entry, pid_t *other);

/* Takes the stack of any thread, within about a millisecond. The caller frees it. */
struct raw_frames sample_awaited_thread(struct sampled_process *process,
                                        struct remote_memory *memory, struct thread_id id);

struct stall_sampler {
    struct sampled_process *process;
    /* Its length is as of the latest look. */
    struct run run;
    /* The executor's state in that run. */
    struct kymo_executor_state state;
    struct thread_id thread;
    uint32_t own_id;
    bool is_thread_gone;
    bool is_unbilled;
    struct time_split split;
    struct raw_samples samples;
    /* Of enum stack_problem. */
    uint32_t problems;
    char *test;
    /* How often the thread had slept when its wait was last looked up. */
    uint64_t sleeps;

    /* The run length at which the next reading is due, and how many there have been. */
    uint64_t due_ns;
    uint32_t readings;

    /* The thread's stack is looked for when it is first needed. */
    bool has_sought_stack;
    struct stack_bounds stack;

    /* At most one of these two is waiting for a sample of the running thread. */
    struct perf_probe *perf;
    struct copy_probe *copier;
    uint64_t probe_start_ns;
    uint64_t probe_weight_ns;
    /* The thread's time on a processor when the copier started. */
    uint64_t copier_running_ns;
    /* The time since the last reading that a sample already stands for. */
    uint64_t weighed_ns;
    /* The time of readings that found it asleep and got no sample. The next sleep's stands for it.
     */
    uint64_t missed_ns;
    /* The copier started because the thread stayed in the kernel. */
    bool is_in_kernel;
    /* It is open beside the copier, in case the thread is in a fork. */
    struct perf_probe *first_fault;
};

/* Sampling starts when a run has lasted this long, so that a stall is seen from its beginning. */
static inline uint64_t sampling_start_ns(const struct sampler *sampler)
{
    return sampler->pace_ns / 5;
}

/* When the run began, by this process's clock. */
static inline uint64_t local_start_ns(const struct stall_sampler *sampler)
{
    return sampler->run.start_ns - (uint64_t)sampler->process->watch->clock_lead_ns;
}

static inline bool is_between_runs(const struct stall_sampler *sampler)
{
    return sampler->state.phase == KYMO_PHASE_BETWEEN_RUNS;
}

/* How long the samples show a run in doubt to have been inside the loop that waits at `site`. */
uint64_t time_inside_loop(const struct stall_sampler *sampler, uint64_t site);

/* The same for a callback of Python's asyncio, whose wait moves in the stack as its code warms up.
 */
uint64_t time_inside_asyncio(const struct stall_sampler *sampler);

/* Whether its thread may end a run with a wait for its turn at the epoll. */
static inline bool may_await_turn(const struct stall_sampler *sampler)
{
    const struct kymo_region_view *view = &sampler->process->watch->view;

    return sampler->run.executor < view->shape.executors &&
           kymo_load(&view->executors[sampler->run.executor].set) == KYMO_SET_OF_TURNS;
}

/* How long the samples show such a run to have lasted before what may be that wait. */
uint64_t time_before_turn(const struct stall_sampler *sampler);

/* `thread` is the id by which the program knows it. */
struct stall_sampler *stall_sampler_open(struct sampled_process *process, struct run run,
                                         uint32_t thread);
void stall_sampler_close(struct stall_sampler *sampler);

/* Reads and samples the thread if that is due. Returns the nanoseconds until more is. */
uint64_t stall_sampler_step(struct stall_sampler *sampler);

/* Takes a sample that is ready, and gives up one that is not. */
void stall_sampler_stop(struct stall_sampler *sampler);

/* Starts to make the stall from what is known so far. */
struct naming_job *stall_sampler_result(const struct stall_sampler *sampler);

#endif
