/* Names generated code from the file perf-PID.map, which some runtimes write for perf. */
#ifndef KYMO_HOST_SYMBOLS_PERF_MAP_H
#define KYMO_HOST_SYMBOLS_PERF_MAP_H

#include "host/proc/thread_state.h"
#include "host/symbols/scripts.h"

#include <stdio.h>

struct perf_map_entry {
    uint64_t start;
    uint32_t size;
    /* Where its name is in the file. */
    uint32_t name_offset;
};

/* It starts as zeros. */
struct perf_map {
    /* NULL until the process has one. */
    FILE *file;
    long read_size;
    LIST(struct perf_map_entry) entries;
    struct frame_cache cache;
};

/* Opens the process's file if it has one by now, and reads the lines that are new. */
void perf_map_update(struct perf_map *map, struct thread_id id);

/* The frame for an address, or NULL. It is valid until the next call. */
const struct frame *perf_map_frame(struct perf_map *map, uint64_t address);

void perf_map_free(struct perf_map *map);

#endif
