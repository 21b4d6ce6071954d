/*
 * The region: the one block of memory that a program writes and every reader reads. It holds
 * offsets and fixed-width fields only, so it means the same from outside and after death.
 *
 * Durations are ticks of the counter. Uptimes are seconds in 32.32 fixed point.
 */
#ifndef KYMO_FORMAT_REGION_H
#define KYMO_FORMAT_REGION_H

#include "format/stream.h"

#include <stdint.h>

#define KYMO_REGION_MAGIC UINT64_C(0x4e47526f6d796b89) /* "\x89kymoRGN" when little-endian */
#define KYMO_REGION_VERSION 1u

#define KYMO_RING_ITEMS_MIN 64u
#define KYMO_RING_ITEMS_MAX (UINT32_C(1) << 26)
#define KYMO_RINGS_MAX 512u

/* An aborted batch may have written this far past the head, over the oldest items. */
#define KYMO_UNTRUSTED_ITEMS 16u

#define KYMO_THREAD_NAME_SIZE 32u

enum kymo_section_id {
    KYMO_SECTION_RINGS,      /* struct kymo_ring */
    KYMO_SECTION_CATALOG,    /* bytes: notes, each after its 16-bit little-endian length */
    KYMO_SECTION_THREADS,    /* struct kymo_thread_entry */
    KYMO_SECTION_NODES,      /* struct kymo_node_entry */
    KYMO_SECTION_TASKS,      /* struct kymo_task_slot */
    KYMO_SECTION_EXECUTORS,  /* struct kymo_executor_entry */
    KYMO_SECTION_CELL_INDEX, /* for each executor, a 16-bit cell number plus one for each node */
    KYMO_SECTION_CELLS,      /* struct kymo_cell */
    KYMO_SECTION_HISTOGRAMS, /* struct kymo_histograms, one for each cell */
    KYMO_SECTION_LONG_RUNS,  /* struct kymo_long_run */
    KYMO_SECTION_SNAPSHOTS,  /* struct kymo_snapshot_entry */
    KYMO_SECTION_CRASH,      /* struct kymo_crash */
    KYMO_SECTION_ITEMS,      /* for each ring, its items exactly as a stream has them */
    KYMO_SECTION_COUNT
};

struct kymo_section {
    uint64_t offset;
    uint32_t count;
    uint32_t stride;
};

/* The counter and the uptime at one moment. */
struct kymo_anchor {
    uint64_t counter;
    uint64_t uptime;
};

/* With the start time, boot and namespace, a pid names one process for good. */
struct kymo_process_identity {
    uint64_t pid;
    uint64_t start_time;
    uint64_t pid_namespace;
    uint8_t boot_id[16];
    char name[32];
    char architecture[16];
    char platform[16];
};

/* The long-run floor is kept in these units, so that 32-bit targets can raise it atomically. */
#define KYMO_FLOOR_SHIFT 4u

struct kymo_region_header {
    uint64_t magic;
    uint32_t version;
    uint8_t word_size;
    uint8_t big_endian;
    uint16_t section_count;
    uint64_t size;
    uint32_t ring_items;
    uint32_t frequency;
    struct kymo_section sections[KYMO_SECTION_COUNT];
    struct kymo_process_identity process;
    struct kymo_anchor started;
    /* When a copy was taken; zero in a live region. */
    struct kymo_anchor frozen;
    /* Each is stored with release after what it counts, and loaded with acquire. */
    uint32_t catalog_size;
    uint32_t node_count;
    uint32_t executor_count;
    /* These two count claims, so the entry itself says whether it is ready. */
    uint32_t cell_count;
    uint32_t thread_count;
    /* Every run at least this long is in the table of long runs. */
    uint32_t long_run_floor;
    uint32_t shortfalls[KYMO_SHORTFALL_KINDS];
};

/* What the latest mark in a ring said. An event that it does not cover needs a new mark. */
struct kymo_ring_mark {
    struct kymo_anchor anchor;
    uint64_t writer;
    /* The head at which to repeat the mark. */
    uint64_t due;
};

/* Two cache lines, since processors fetch them in pairs. */
struct kymo_ring {
    /* Items ever written times two, plus the index of the mark in force: one store commits both. */
    uint64_t head;
    /* The item at which this recording began. */
    uint64_t first;
    struct kymo_ring_mark marks[2];
    /* In a copy: the oldest item that was still whole when it had been copied. */
    uint64_t oldest;
    /* For ports that must lock a ring. Readers ignore it. */
    uint32_t lock;
    uint32_t unused[9];
};

/* A log that wraps: entry n is in slot n % count, with stamp n + 1 once it is whole. */
struct kymo_thread_entry {
    uint32_t stamp;
    uint32_t id;
    /* Only in a copy, whose maker found the thread still there. */
    uint32_t is_alive;
    char name[KYMO_THREAD_NAME_SIZE];
};

/* The writer's index of node names. Chains hold node numbers, and end at 0. */
struct kymo_node_entry {
    uint32_t name_offset;
    uint32_t name_size;
    uint32_t hash;
    uint32_t next;
    /* The first node whose hash leads to this entry. */
    uint32_t chain;
};

#define KYMO_SLOT_FREE 0u
#define KYMO_SLOT_CLAIMED UINT32_MAX

struct kymo_task_slot {
    uint64_t task;
    /* When the task was woken, until it runs; zero if unknown. */
    uint64_t woken_at;
    /* Free, claimed, or the node. */
    uint32_t node;
    /* How many tasks found this slot taken and live further on. */
    uint32_t passed;
};

/*
 * State of several words has two copies. The writer fills the one that is not in force, then
 * stores the next version, whose low bit picks the copy. So a writer that is dead or interrupted
 * leaves a whole copy behind. See kymo_read_committed.
 */

struct kymo_executor_state {
    uint64_t since;
    uint64_t task;
    uint64_t idle_ticks;
    uint64_t run_ticks;
    uint64_t interrupt_ticks;
    uint64_t overhead_ticks;
    uint64_t runs;
    uint64_t stalls;
    uint16_t phase;
    uint16_t node;
    uint32_t thread;
};

struct kymo_executor_entry {
    uint32_t version;
    uint32_t unused;
    uint64_t passes;
    /* What interrupts and other executors have taken out of the open run. */
    uint64_t preempted_ticks;
    /* While it is preempted, the counter less what was taken out before, plus one; else zero. */
    uint64_t preempted_origin;
    struct kymo_executor_state copies[2];
    uint64_t padding[10];
};

struct kymo_node_totals {
    uint64_t runs;
    uint64_t run_ticks;
    uint64_t last_end;
    uint64_t max_run_ticks;
    uint64_t max_run_end_uptime;
    uint64_t wake_ticks;
    uint64_t max_wake_ticks;
};

/* One node's totals on one executor. With a single writer, it needs no atomic addition. */
struct kymo_cell {
    /* Zero until the first run is billed. */
    uint32_t version;
    uint32_t key;
    struct kymo_node_totals copies[2];
    uint64_t padding;
};

/* Bucket n counts the lengths that have n significant bits; the last also counts all longer. */
#define KYMO_HISTOGRAM_BUCKETS 40u

struct kymo_histograms {
    uint64_t run_lengths[KYMO_HISTOGRAM_BUCKETS];
    uint64_t wake_delays[KYMO_HISTOGRAM_BUCKETS];
};

struct kymo_long_run {
    /* Odd while a writer holds the slot. */
    uint32_t version;
    uint32_t key;
    uint64_t task;
    uint64_t run_ticks;
    uint64_t preempted_ticks;
    uint64_t end_uptime;
};

/* The figures of one fiber group or stack pool. */
struct kymo_snapshot_entry {
    uint32_t version;
    uint32_t kind;
    uint64_t copies[2][40];
};

/* How the program died, for the host to unwind. */
struct kymo_crash {
    /* Stored last; zero while the program lives. */
    uint32_t signal;
    uint32_t thread;
    uint64_t code;
    uint64_t fault_address;
    struct kymo_anchor time;
    uint64_t registers[40];
    uint64_t stack_address;
    uint64_t stack_size;
    /* The rest of the section's stride. */
    uint8_t stack[];
};

_Static_assert(sizeof(struct kymo_ring) == 128, "a ring has its own pair of cache lines");
_Static_assert(sizeof(struct kymo_executor_entry) == 256, "executors share no cache line");
_Static_assert(sizeof(struct kymo_cell) == 128, "cells share no cache line");

#endif
