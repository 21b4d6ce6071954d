/* The floors that floor_steps.h describes, in a shared library as the real calls are. */
#ifndef KYMO_BENCH_HOOK_FLOOR_H
#define KYMO_BENCH_HOOK_FLOOR_H

#include <kymo/record.h>

#include <sys/epoll.h>

void floor_record(kymo_event event, uintptr_t data);

/* A begin reads its task's first slot, and trusts it. */
void floor_adopt(uintptr_t task, uint32_t node);
void floor_run_begin(uintptr_t task);
void floor_run_end(void);

/* Ends a loop's turn, calls floor_wait_below, and begins the next. */
int floor_epoll_wait(int poller, struct epoll_event *events, int room, int timeout);
extern __typeof__(epoll_wait) *floor_wait_below;

#endif
