/* The watch that is kept on one run, from when it looks long until it is over. */
#ifndef KYMO_HOST_SAMPLER_STALL_SAMPLER_H
#define KYMO_HOST_SAMPLER_STALL_SAMPLER_H

#include "host/sampler/samples.h"
#include "host/sampler/time_split.h"
#include "host/sampler/watcher.h"

struct sampler {
    uint64_t stall_ns;
    /* What the times of looks and samples are parts of: the threshold, within reason. */
    uint64_t pace_ns;
    struct perf_access perf;
    bool may_get_robust_list;
    struct code_files files;
    struct thread_copy copy;
};

/* A process as its inquiries share it. */
struct target {
    struct sampler *sampler;
    const struct watch *watch;
    struct code_map map;
    /* As /proc gave it at the first inquiry, to tell a later process with that pid. */
    uint64_t start_time;
};

struct inquiry {
    struct target *target;
    /* Its length is as of the latest look, until it is over. It has no explanation. */
    struct noted_stall stall;
    /* The executor's state in that run. */
    struct kymo_executor_state state;
    struct thread_id id;
    bool is_thread_gone;
    struct time_split split;
    struct samples samples;
    /* Of enum stack_obstacle. */
    uint32_t obstacles;

    /* The run's length at which to read the thread again, and to tell of it again. */
    uint64_t due_ns;
    uint64_t tell_ns;
    uint32_t turns;

    /* Sought when it is first needed. */
    bool was_stack_sought;
    struct stack_bounds stack;

    /* These are after the same sample, and the first to get it ends both. */
    struct perf_probe *perf;
    struct copy_probe *copier;
    /* The thread's time on a processor when the first copy was taken. */
    uint64_t copied_at_running_ns;
    uint64_t probed_ns;
    uint64_t probe_weight_ns;
};

/* The length from which a run is worth an inquiry. */
static inline uint64_t suspect_ns(const struct sampler *sampler)
{
    return sampler->pace_ns / 5;
}

/* `thread` is as the program knows it. */
struct inquiry *inquiry_open(struct target *target, uint32_t executor, uint32_t thread,
                             const struct kymo_executor_state *state, uint64_t start_ns);

/* Reads and samples the thread if that is due. Returns the nanoseconds until more is. */
uint64_t inquiry_pursue(struct inquiry *inquiry);

/* Takes a sample that is ready, and gives up one that is not. */
void inquiry_halt(struct inquiry *inquiry);

/* The stall as far as it is known. The caller frees its stack. */
struct noted_stall inquiry_verdict(struct inquiry *inquiry);

/* Whether the phase is still open, and its thread has not gone on to another executor. */
bool is_last_of_its_thread(const struct inquiry *inquiry);

void inquiry_close(struct inquiry *inquiry);

#endif
