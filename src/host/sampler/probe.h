/* Three ways to the stack of another process's thread. None stops it or waits for it. */
#ifndef KYMO_HOST_SAMPLER_PROBE_H
#define KYMO_HOST_SAMPLER_PROBE_H

#include "host/sampler/stack_bounds.h"
#include "host/symbols/frame_rules.h"

/* With the registers, this fits in the 64 KiB that a perf record can have. */
#define STACK_COPY_BYTES (60u << 10)

struct thread_copy {
    uint64_t taken_ns;
    struct registers registers;
    /* From the stack pointer up. */
    size_t stack_size;
    uint8_t stack[STACK_COPY_BYTES];
};

/* NULL if this one cannot be unwound. */
const struct machine *own_machine(void);

/* For perf_event_attr, and the bits that it has. */
extern const uint64_t perf_register_mask;

/* From the words of a perf sample. */
void take_registers(struct registers *registers, const uint64_t *words, size_t count);

/* For a thread that was at `place` when `state` was read. False if it has moved since. `memory` is
 * the "mem" file. */
bool copy_resting_thread(struct thread_id id, int memory, const struct thread_state *state,
                         const struct resting_place *place, struct thread_copy *copy);

enum probe_result {
    PROBE_PENDING,
    PROBE_TAKEN,
    PROBE_MISSED
};

struct perf_access {
    /* -1 if perf events are refused. */
    int keeper;
    bool sees_kernel;
};

struct perf_access perf_access_open(void);
void perf_access_close(struct perf_access access);

/* Has the kernel take a copy when the thread next runs. NULL if that is refused. */
struct perf_probe *perf_probe_open(struct perf_access access, struct thread_id id);
enum probe_result perf_probe_take(struct perf_probe *probe, struct thread_copy *copy);
void perf_probe_close(struct perf_probe *probe);

/* The same words of a running thread's stack at two moments. No registers come with them. */
struct stack_copies {
    /* Of the later. */
    uint64_t taken_ns;
    /* The address of the first word. */
    uint64_t start;
    size_t count;
    const uint64_t *before;
    uint64_t *after;
};

/*
 * Takes the first copy, and narrows the bounds to what is worth copying the next time. NULL if the
 * thread's memory cannot be read.
 */
struct copy_probe *copy_probe_open(struct thread_id id, struct stack_bounds *bounds);

/* Until the last try, it is pending while nothing has changed. The probe owns the words. */
enum probe_result copy_probe_take(struct copy_probe *probe, bool is_last_try,
                                  struct stack_copies *copies);
void copy_probe_close(struct copy_probe *probe);

#endif
