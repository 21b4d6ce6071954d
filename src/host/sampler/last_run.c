/*
 * Judges, by their samples, the runs that the agent cannot.
 *
 * A run that never gets back to its wait is a loop's last handler, or the shutdown after the loop.
 * The code tells them apart: only under a handler does some caller's call lie on a cycle that also
 * leads to the wait.
 */
#include "host/sampler/stall_sampler.h"

#include "host/symbols/x86_code.h"
#include "host/util/time_range.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* How many calls below a loop its wait is looked for, and how many instructions that may take. */
#define CALLS_MAX 4u
#define INSTRUCTIONS_MAX 20000u
#define SAMPLES_SEARCHED 8u

struct search {
    /* It reads the wait's ELF file, since the process may be gone. */
    struct unwind_source source;
    /* The address that the wait returns to. */
    uint64_t site;
    size_t budget;
};

/* A place to go on from, and how many more calls may be entered. */
struct path {
    uint64_t address;
    uint32_t calls;
};

static bool read_code(void *file, uint64_t address, void *bytes, size_t size)
{
    return elf_file_read(file, address, bytes, size);
}

static struct code_place locate(void *file, uint64_t address)
{
    (void)address;
    return (struct code_place){true, file, 0};
}

static bool is_final_import(const char *name)
{
    static const char *const patterns[] = {"*exit",          "abort",        "err",
                                           "errx",           "*_fail",       "*longjmp*",
                                           "_Unwind_Resume", "__cxa_*throw", "*__throw_*"};

    for (size_t i = 0; name != NULL && i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return strstr(name, "atexit") == NULL;
    }
    return false;
}

/* What follows a call that never returns is unrelated code, and would make false cycles. */
static bool may_return(struct search *search, struct instruction call)
{
    const struct unwind_source *source = &search->source;
    struct instruction step = {.next = call.target};

    if (call.target == 0)
        return call.pointer == 0 ||
               !is_final_import(elf_file_import_at(source->context, call.pointer));
    for (uint64_t function = function_at(source, call.target);
         search->budget > 0 && function_at(source, step.next) == function; search->budget--) {
        step = x86_decode(source, step.next);
        /* This is the stub of an import. */
        if (step.flow == FLOW_JUMP && step.pointer != 0)
            return !is_final_import(elf_file_import_at(source->context, step.pointer));
        if (step.flow == FLOW_RETURN ||
            (step.flow == FLOW_JUMP && function_at(source, step.target) != function))
            return true;
    }
    return false;
}

/* Whether the code at `start` can come to the call that returns to `goal`, within so many calls. */
static bool can_reach(struct search *search, uint64_t start, uint64_t goal, uint32_t calls)
{
    LIST(struct path) queue = {0};
    struct id_map seen = {0};
    bool is_found = false;

    search->budget = INSTRUCTIONS_MAX;
    *LIST_ADD(queue) = (struct path){start, calls};
    for (size_t i = 0; i < queue.count; i++) {
        struct path path = queue.items[i];

        while (search->budget > 0 && !is_found && id_map_get(&seen, path.address) == NO_INDEX) {
            struct instruction step = x86_decode(&search->source, path.address);
            bool is_call = step.flow == FLOW_CALL;

            search->budget--;
            id_map_put(&seen, path.address, 0);
            is_found = is_call && step.next == goal;
            if (step.target != 0 && path.calls >= is_call)
                *LIST_ADD(queue) = (struct path){step.target, path.calls - is_call};
            if (is_call ? !may_return(search, step)
                        : step.flow != FLOW_NEXT && step.flow != FLOW_BRANCH)
                break;
            path.address = step.next;
        }
    }
    id_map_free(&seen);
    free(queue.items);
    return is_found;
}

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

/* `module` is the one that makes the wait. */
static bool is_inside_loop(struct search *search, const struct module *module,
                           const struct raw_sample *sample)
{
    const struct module *program = program_of(sample);
    bool is_under_callback = false;

    for (size_t i = 1; i < sample->frames.list.count; i++) {
        const struct raw_frame *frame = &sample->frames.list.items[i];
        /* A caller's offset is inside its call. */
        uint64_t after = frame->offset + 1;

        /* A library may wait through a pointer, so there a cycle that calls the program will do. */
        is_under_callback |= program != module && frame[-1].module == program;
        if (frame->module == module && can_reach(search, after, after, 0) &&
            (is_under_callback || can_reach(search, after, search->site, CALLS_MAX)))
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

    if (range == NULL || range->file == NULL || range->file->elf == NULL ||
        own_machine()->link_register != 0)
        return 0;

    struct search search = {{own_machine(), NULL, locate, read_code, range->file->elf},
                            .site = site - range->bias};

    /* The search is slow, so a few samples stand for the rest. The last is one of them. */
    for (size_t left = count; left > 0; left -= earlier_of(left, count / SAMPLES_SEARCHED + 1)) {
        if (is_inside_loop(&search, range->file->module, &samples[left - 1]))
            return time_of_samples(sampler, left);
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
