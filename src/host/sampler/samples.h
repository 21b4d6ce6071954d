/* The samples of one run, and the one that stands for them all. */
#ifndef KYMO_HOST_SAMPLER_SAMPLES_H
#define KYMO_HOST_SAMPLER_SAMPLES_H

#include "host/sampler/probe.h"
#include "host/symbols/code_map.h"

struct sampled_frame {
    /* NULL for code that was made at run time. */
    struct code_file *file;
    uint64_t address;
    /* Only the function is known, and not the place in it. */
    bool is_function;
};

struct stack_sample {
    uint64_t taken_ns;
    /* The time that it stands for. */
    uint64_t weight_ns;
    enum activity activity;
    long call;
    LIST(struct sampled_frame) frames;
    bool is_whole;
    /* It was inferred without the registers. */
    bool is_uncertain;
    /* Of the first `named_count` frames. */
    struct stall_stack named;
    size_t named_count;
};

/* It starts as zeros. */
struct samples {
    /* In time order. Past a few dozen, neighbours are merged. */
    LIST(struct stack_sample) list;
    uint32_t taken;
};

/* The process that a copy is of. */
struct sampled_process {
    struct code_map *map;
    int memory;
    /* Whether the thread is still in the run, so that its outer frames are as they were. */
    bool (*is_in_run)(const void *context);
    const void *context;
};

/* Sets the sample's frames, and keeps no bytes of the stack. */
void unwind_copy(const struct thread_copy *copy, const struct sampled_process *process,
                 struct stack_sample *sample);

/* The same without registers, for x86-64 only. It leaves no frames where it cannot tell. */
void unwind_copies(const struct stack_copies *copies, const struct sampled_process *process,
                   struct stack_sample *sample);

/* Takes over the sample. */
void add_sample(struct samples *samples, struct stack_sample sample);

void drop_samples_after(struct samples *samples, uint64_t ns);

/* Names frames until the monotonic deadline. False if some are left. */
bool name_samples(struct samples *samples, uint64_t deadline_ns);

/* With the most typical stack for that cause, which the caller frees. */
struct explanation explain_samples(struct samples *samples, enum stall_cause cause);

void samples_free(struct samples *samples);

#endif
