/* What hot paths tell the compiler. */
#ifndef KYMO_FORMAT_HINTS_H
#define KYMO_FORMAT_HINTS_H

#define kymo_likely(condition) __builtin_expect(!!(condition), 1)
#define kymo_unlikely(condition) __builtin_expect(!!(condition), 0)

/* Without optimisation nothing folds away, and the copies would only slow the compiler. */
#ifdef __OPTIMIZE__
#define KYMO_HOT static inline __attribute__((always_inline))
#else
#define KYMO_HOT static inline
#endif

/* Orders this thread's accesses for its own signal handlers and interrupts. */
#define kymo_order_for_handlers() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#endif
