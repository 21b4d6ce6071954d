/* What a thread can know of itself without asking the kernel. */
#ifndef KYMO_PORT_AGENT_THREADS_H
#define KYMO_PORT_AGENT_THREADS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KYMO_TASK_NAME_SIZE 16u

/* The constructor calls this with the main thread's name. */
void kymo_learn_first_thread(const char *name, size_t length);

/* In a forked child, whose one thread is now the main one. */
void kymo_become_main_thread(void);

/* Zero if the C library does not tell. */
uint32_t kymo_thread_id(void);
bool kymo_is_main_thread(void);

/* The name that the program gave this thread, or else that of the main thread. */
const char *kymo_task_name(void);

/* Zero unless the program has named this thread. */
uint64_t kymo_own_name_hash(void);

/* Notes a thread's new name, once the kernel has accepted it. */
void kymo_rename_task(pthread_t thread, const char *name);

/* In the thread that the program began with: an address above all of its frames. Else 0. */
extern __attribute__((visibility("hidden"),
                      tls_model("initial-exec"))) _Thread_local uintptr_t kymo_first_stack_top;

/*
 * Whether the bytes are in a frame of this thread's stack, so that reading them cannot fault.
 * Another thread's thread-local data is at the top of its stack.
 */
static inline bool kymo_is_on_stack(const void *bytes, size_t size)
{
    const uintptr_t depth_max = 1u << 20;
    uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
    uintptr_t top =
        kymo_first_stack_top != 0 ? kymo_first_stack_top : (uintptr_t)&kymo_first_stack_top;

    return top - frame < depth_max && (uintptr_t)bytes - frame < top - frame &&
           size <= top - (uintptr_t)bytes;
}

#endif
