/* The floors for kymo_record and a run's two hooks, in a shared library as those are. */
#ifndef KYMO_BENCH_HOOK_FLOOR_H
#define KYMO_BENCH_HOOK_FLOOR_H

#include <kymo/record.h>

void floor_record(kymo_event event, uintptr_t data);
void floor_run_begin(uintptr_t task);
void floor_run_end(void);

#endif
