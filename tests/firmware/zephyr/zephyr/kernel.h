/* Stands in for what kymo uses of Zephyr's kernel, under Zephyr's names. */
#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
#define _THREAD_PENDING 2u
#define _THREAD_SLEEPING 4u
#define _THREAD_SUSPENDED 16u
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

#define K_IDLE_PRIO 15
#define K_CYC(cycles) (cycles)

struct k_thread {
    struct {
        int8_t prio;
        uint8_t thread_state;
        void *pended_on;
    } base;
    const char *name;
};

struct k_timer {
    void (*expire)(struct k_timer *timer);
};

extern struct k_thread *current_thread;
extern uint32_t cycles;

#define k_cycle_get_32() cycles
#define k_thread_name_get(thread) ((thread)->name)
#define k_sched_current_thread_query() current_thread
#define k_timer_init(timer, function, stop) ((timer)->expire = (function))
#define k_timer_start(timer, first, period) (timer)->expire(timer)
#define irq_lock() 0
#define irq_unlock(key) ((void)(key))
