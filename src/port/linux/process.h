/* What belongs to one address space: a fork begins it afresh, and a vfork shares it. */
#ifndef KYMO_PORT_PROCESS_H
#define KYMO_PORT_PROCESS_H

#include "port_types.h"

#include <stdbool.h>
#include <sys/types.h>

/* A page to itself, which the kernel empties in a child. */
struct kymo_process_page {
    _Alignas(KYMO_PORT_PAGE) pid_t pid;
    /* Under the port's lock: the process whose region is mapped. */
    pid_t region_owner;
    /* CLOCK_MONOTONIC when kymo_save_throttled last let a call through, or zero. */
    uint64_t last_save_ns;
};

extern __attribute__((visibility("hidden"))) struct kymo_process_page kymo_process_page;

/* Before the first start. */
void kymo_wipe_process_page_on_fork(void);

/* For a fork handler, in case the kernel has not done it. */
void kymo_wipe_process_page(void);

/* As getpid, but the child of a vfork gets its parent's, whose memory it is using. */
pid_t kymo_process_id(void);

bool kymo_is_vfork_child(void);

#endif
