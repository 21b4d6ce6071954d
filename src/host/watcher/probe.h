/* Three ways to the registers and the stack of another process's thread. None waits for it. */
#ifndef KYMO_HOST_PROBE_H
#define KYMO_HOST_PROBE_H

#include "host/analyse/frame_rules.h"
#include "host/watcher/thread_state.h"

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

/* The kernel's orders of the registers. */
enum register_order {
    ORDER_OF_PERF,
    ORDER_OF_PTRACE
};

/* For perf_event_attr, and the bits that it has. */
extern const uint64_t perf_register_mask;

void take_registers(struct registers *registers, enum register_order order, const uint64_t *words,
                    size_t count);

/* Fills in the stack and the time, for the registers that it has. `memory` is the "mem" file. */
void copy_stack(struct thread_copy *copy, int memory);

/* For a thread that was at `place` when `state` was read. False if it has moved since. */
bool copy_resting_thread(struct thread_id id, int memory, const struct thread_state *state,
                         const struct resting_place *place, struct thread_copy *copy);

enum probe_result {
    PROBE_PENDING,
    PROBE_TAKEN,
    PROBE_MISSED,
    PROBE_REFUSED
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

/* Has a thread of this process stop it, take a copy and let it go. NULL if none can be started. */
struct ptrace_probe *ptrace_probe_open(struct thread_id id);
enum probe_result ptrace_probe_take(struct ptrace_probe *probe, struct thread_copy *copy);
void ptrace_probe_close(struct ptrace_probe *probe);

#endif
