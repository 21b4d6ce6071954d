/*
 * The parts that a build of kymo has. Each is 1 or 0, and the library and its users must agree.
 * The CMake options of the same names see to that. None changes a public struct.
 */
#ifndef KYMO_OPTIONS_H
#define KYMO_OPTIONS_H

/* So that it compiles alone: ISO C has no empty files. */
#include <stddef.h>

/* Events in rings. Without them, kymo_record and its kin compile to nothing. */
#ifndef KYMO_WITH_EVENTS
#define KYMO_WITH_EVENTS 1
#endif

/* Totals for nodes and executors. Without them, an executor's hooks compile to nothing. */
#ifndef KYMO_WITH_ACCOUNTING
#define KYMO_WITH_ACCOUNTING 1
#endif

/* Taking interrupts and inner executors out of the runs that they preempt. */
#ifndef KYMO_WITH_NESTING
#define KYMO_WITH_NESTING KYMO_WITH_ACCOUNTING
#endif

/* The functions in <kymo/hooks.h>, for executors that know only ids. */
#ifndef KYMO_WITH_HOOK_SYMBOLS
#define KYMO_WITH_HOOK_SYMBOLS KYMO_WITH_ACCOUNTING
#endif

/* Handing each adopted task's name to kymo_tracer_name_task. */
#ifndef KYMO_WITH_TRACER_NAMES
#define KYMO_WITH_TRACER_NAMES 1
#endif

/* Billing the work of kymo's own threads to the hidden node "(kymo)". */
#ifndef KYMO_WITH_SELF
#define KYMO_WITH_SELF KYMO_WITH_ACCOUNTING
#endif

#if !KYMO_WITH_ACCOUNTING && (KYMO_WITH_NESTING || KYMO_WITH_HOOK_SYMBOLS || KYMO_WITH_SELF)
#error "KYMO_WITH_NESTING, KYMO_WITH_HOOK_SYMBOLS and KYMO_WITH_SELF need KYMO_WITH_ACCOUNTING"
#endif

#endif
