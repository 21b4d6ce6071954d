/* Takes the stack of a thread that a stalled one is waiting for. */
#include "host/sampler/stall_sampler.h"

#include "format/monotonic.h"
#include "host/proc/processes.h"

#include <stdlib.h>
#include <time.h>

#define REUSE_NS 20000000u
#define PAUSE_NS 150000
#define PAUSES_MAX 6u

static bool is_always(const void *context)
{
    (void)context;
    return true;
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){0, PAUSE_NS}, NULL);
}

static bool take_by_perf(struct sampler *sampler, struct thread_id id)
{
    struct perf_probe *probe = perf_probe_open(sampler->perf, id, WHEN_RUNNING);
    enum probe_result result = probe != NULL ? PROBE_PENDING : PROBE_MISSED;

    for (unsigned pauses = 0; result == PROBE_PENDING && pauses < PAUSES_MAX; pauses++) {
        pause_briefly();
        result = perf_probe_take(probe, &sampler->copy);
    }
    perf_probe_close(probe);
    return result == PROBE_TAKEN;
}

static void take_by_copies(const struct copy_source *source, struct thread_id id,
                           struct raw_sample *sample)
{
    struct stack_bounds bounds =
        find_thread_stack(id, source->process->sampler->may_get_robust_list);
    struct copy_probe *probe =
        bounds.end != 0 && own_machine()->link_register == 0 ? copy_probe_open(id, &bounds) : NULL;
    struct stack_copies copies = {0};

    pause_briefly();
    if (probe == NULL || copy_probe_take(probe, true, &copies) != PROBE_TAKEN)
        copies = (struct stack_copies){0};
    unwind_copies(&copies, source, sample);
    copy_probe_close(probe);
}

struct raw_frames sample_awaited_thread(struct sampled_process *process,
                                        struct remote_memory *memory, struct thread_id id)
{
    const struct copy_source source = {
        process, memory, (uint32_t)innermost_id(id.process, id.thread), is_always, NULL};
    struct sampler *sampler = process->sampler;
    struct raw_sample sample = {0};

    if (process->awaited == id.thread && monotonic_ns() - process->awaited_ns < REUSE_NS)
        return raw_frames_copy(&process->awaited_frames);
    if (copy_sleeping_thread(id, memory->file, &(struct kernel_entry){0}, &sampler->copy) ==
            PROBE_TAKEN ||
        take_by_perf(sampler, id))
        unwind_copy(&sampler->copy, &source, &sample);
    else
        take_by_copies(&source, id, &sample);
    free(sample.task);
    raw_frames_free(&process->awaited_frames);
    process->awaited = id.thread;
    process->awaited_ns = monotonic_ns();
    process->awaited_frames = raw_frames_copy(&sample.frames);
    return sample.frames;
}
