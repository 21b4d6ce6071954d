/* A look through /proc for what no process tells of: an exec, or a child, that has no agent. */
#ifndef KYMO_HOST_SCAN_H
#define KYMO_HOST_SCAN_H

#include "host/run/process_tree.h"

/* It starts as zeros. */
struct scan {
    uint64_t began_ns;
    /* The processor time that the latest took. */
    uint64_t cost_ns;
};

/* The more it costs, and the longer no process has come or gone, the rarer it is. */
uint64_t next_scan_ns(const struct scan *scan, const struct process_tree *tree);

/* Admit the arrivals after it, and then call end_scan. */
void scan_processes(struct scan *scan, struct process_tree *tree);

#endif
