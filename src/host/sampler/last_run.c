/*
 * Judges, by their samples, the runs that the agent cannot.
 *
 * A run that never gets back to its wait is a loop's last handler, or the shutdown after the loop.
 * The code tells them apart: only under a handler does some caller's call lie on a cycle that also
 * leads to the wait.
 */
#include "host/sampler/stall_sampler.h"

#include "host/symbols/code_paths.h"
#include "host/util/time_range.h"

#include <fnmatch.h>
#include <sys/syscall.h>

/* How many calls below a loop its wait is looked for. */
#define CALLS_MAX 4u
#define SAMPLES_SEARCHED 8u

/* The module of the outermost frame that is not the C library's. */
static const struct module *program_of(const struct raw_sample *sample)
{
    for (size_t i = sample->frames.list.count; i-- > 0;) {
        const struct module *module = sample->frames.list.items[i].module;

        if (module != NULL && !is_runtime_path(module->path))
            return module;
    }
    return NULL;
}

/* `site` is the address in the file that the wait returns to. */
static bool is_inside_loop(const struct code_file *file, uint64_t site,
                           const struct raw_sample *sample)
{
    const struct module *module = file->module;
    const struct module *program = program_of(sample);
    bool is_under_callback = false;

    for (size_t i = 1; i < sample->frames.list.count; i++) {
        const struct raw_frame *frame = &sample->frames.list.items[i];
        /* A caller's offset is inside its call. */
        uint64_t after = frame->offset + 1;

        /* A library may wait through a pointer, so there a cycle that calls the program will do. */
        is_under_callback |= program != module && frame[-1].module == program;
        if (frame->module == module && can_reach(file->elf, after, frame->offset, 0) &&
            (is_under_callback || can_reach(file->elf, after, site - 1, CALLS_MAX)))
            return true;
    }
    return false;
}

/* The part of the run up to the last of its first `count` samples. */
static uint64_t time_of_samples(const struct stall_sampler *sampler, size_t count)
{
    return count == sampler->samples.list.count
               ? sampler->run.duration_ns
               : earlier_by(sampler->samples.list.items[count - 1].taken_ns,
                            local_start_ns(sampler));
}

uint64_t time_inside_loop(const struct stall_sampler *sampler, uint64_t site)
{
    const struct raw_sample *samples = sampler->samples.list.items;
    size_t count = sampler->samples.list.count;
    const struct code_range *range =
        count != 0 ? code_map_find(&sampler->process->map, site - 1) : NULL;

    if (range == NULL || range->file == NULL || range->file->elf == NULL)
        return 0;

    /* The search is slow, so a few samples stand for the rest. The last is one of them. */
    for (size_t left = count; left > 0; left -= earlier_of(left, count / SAMPLES_SEARCHED + 1)) {
        if (is_inside_loop(range->file, site - range->bias, &samples[left - 1]))
            return time_of_samples(sampler, left);
    }
    return 0;
}

uint64_t time_inside_asyncio(const struct stall_sampler *sampler)
{
    for (size_t count = sampler->samples.list.count; count > 0; count--) {
        const struct raw_frames *frames = &sampler->samples.list.items[count - 1].frames;

        for (size_t i = 0; i < frames->list.count; i++) {
            const struct frame *frame = frames->list.items[i].named;

            if (frame != NULL && frame->file != NULL &&
                fnmatch("*/asyncio/events.py", frame->file, 0) == 0)
                return time_of_samples(sampler, count);
        }
    }
    return 0;
}

uint64_t time_before_turn(const struct stall_sampler *sampler)
{
    const struct raw_sample *samples = sampler->samples.list.items;
    size_t count = sampler->samples.list.count;

    /* A thread that was just woken may be sampled once more, on its way to the epoll. */
    if (count > 1 && samples[count - 2].call == SYS_futex)
        count--;
    while (count != 0 && samples[count - 1].call == SYS_futex)
        count--;
    return count != 0 ? time_of_samples(sampler, count) : 0;
}
