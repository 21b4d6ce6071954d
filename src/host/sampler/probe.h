/*
 * Three ways to the stack of another process's thread. None stops it or waits for it.
 *
 * An ordinary user's perf event does not fire in the kernel, so its next sample would be of the
 * code after a long system call. When the event has counted 2 ms without firing, the sampler copies
 * the stack instead. A fork holds the lock that such a copy needs. The parent's first write after
 * it faults, so a perf event for page faults then gives the stack.
 */
#ifndef KYMO_HOST_SAMPLER_PROBE_H
#define KYMO_HOST_SAMPLER_PROBE_H

#include "host/sampler/samples.h"
#include "host/symbols/unwind.h"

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

enum probe_result {
    PROBE_PENDING,
    PROBE_TAKEN,
    PROBE_MISSED,
    /* The thread has long been in the kernel, where this user's perf events take no sample. */
    PROBE_IN_KERNEL
};

/*
 * Copies a thread that is asleep, and gives its call. `memory` is its "mem" file. The result is
 * pending if the thread ran at any time meanwhile.
 */
enum probe_result copy_sleeping_thread(struct thread_id id, int memory, struct kernel_entry *call,
                                       struct thread_copy *copy);

struct perf_access {
    /* -1 if perf events are refused. */
    int keeper;
    bool sees_kernel;
};

struct perf_access perf_access_open(void);
void perf_access_close(struct perf_access access);

enum perf_trigger {
    WHEN_RUNNING,
    AT_NEXT_FAULT
};

/* Has the kernel take one copy. NULL if that is refused. */
struct perf_probe *perf_probe_open(struct perf_access access, struct thread_id id,
                                   enum perf_trigger trigger);
enum probe_result perf_probe_take(struct perf_probe *probe, struct thread_copy *copy);
void perf_probe_close(struct perf_probe *probe);

/* Where a thread's stack is, found without its stack pointer. It is empty if that fails. */
struct stack_bounds {
    uint64_t start;
    uint64_t end;
};

/* False under a seccomp filter that kills for get_robust_list. */
bool may_get_robust_list(void);

/*
 * Asks for short time slices, so that this thread runs as soon as a read has stopped waiting. Its
 * share of the processor stays the same. Linux ignores this before 6.12.
 */
void shorten_time_slice(void);

/* Without `asks_kernel`, which is that answer, only a process's first thread is found. */
struct stack_bounds find_thread_stack(struct thread_id id, bool asks_kernel);

/* The likely place of its outermost frames. Unlike the above, this never waits for a lock. */
struct stack_bounds guess_stack_top(struct thread_id id, bool asks_kernel);

/* That of the fiber of libkymo-fiber that the thread is running as `task`. */
struct stack_bounds find_fiber_stack(struct thread_id id, bool asks_kernel, uint64_t task);

/* The same words of a running thread's stack at two moments. No registers come with them. */
struct stack_copies {
    /* Of the later. */
    uint64_t taken_ns;
    /* How long the read waited for a system call to end. If it did, the two are the same. */
    uint64_t waited_ns;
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

/* Whether the first copy had to wait, and so is all that there is to take. */
bool copy_probe_has_waited(const struct copy_probe *probe);

/* Until the last try, it is pending while nothing has changed. The probe owns the words. */
enum probe_result copy_probe_take(struct copy_probe *probe, bool is_last_try,
                                  struct stack_copies *copies);
void copy_probe_close(struct copy_probe *probe);

/* The thread that a copy is of. */
struct copy_source {
    struct sampled_process *process;
    struct remote_memory *memory;
    /* Its id in the process's own namespace. */
    uint32_t own_id;
    /* Whether the thread is still in the run, so that its outer frames are as they were. */
    bool (*is_in_run)(const void *context);
    const void *context;
};

/* Sets the sample's frames and task, and keeps no bytes of the stack. */
void unwind_copy(const struct thread_copy *copy, const struct copy_source *source,
                 struct raw_sample *sample);

/*
 * The same without registers. Native frames are inferred on x86-64 only. It leaves no frames where
 * it cannot tell.
 */
void unwind_copies(const struct stack_copies *copies, const struct copy_source *source,
                   struct raw_sample *sample);

#endif
