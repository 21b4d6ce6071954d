/* Where a thread's stack is, found without its stack pointer. */
#ifndef KYMO_HOST_SAMPLER_STACK_BOUNDS_H
#define KYMO_HOST_SAMPLER_STACK_BOUNDS_H

#include "host/proc/thread_state.h"

/* Empty where it is not known. */
struct stack_bounds {
    uint64_t start;
    uint64_t end;
};

/* False under a seccomp filter that kills for get_robust_list. */
bool may_get_robust_list(void);

/* Without `asks_kernel`, which is that answer, only a process's first thread is found. */
struct stack_bounds find_thread_stack(struct thread_id id, bool asks_kernel);

/* That of the fiber of libkymo-fiber that the thread is running as `task`. */
struct stack_bounds find_fiber_stack(struct thread_id id, bool asks_kernel, uint64_t task);

#endif
