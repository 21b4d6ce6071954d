/*
 * The region: the one block of memory that a program writes and every reader reads. It holds
 * offsets and fixed-width fields only, so it means the same from outside and after death.
 *
 * Durations are ticks of the counter. Uptimes are seconds in 32.32 fixed point.
 *
 * The magic, the version, the word size and the byte order, which are the first 14 bytes, stay as
 * they are in every version. Sections follow the header in the order of their ids, each at a
 * multiple of 128 bytes. A reader works their offsets out from the counts, and refuses a header
 * that disagrees.
 */
#ifndef KYMO_FORMAT_REGION_H
#define KYMO_FORMAT_REGION_H

#include "format/stream.h"
#include "format/task_tables.h"

#include <kymo/figures.h>

#include <stdint.h>

#define KYMO_REGION_MAGIC UINT64_C(0x4e47526f6d796b89) /* "\x89kymoRGN" when little-endian */
#define KYMO_REGION_VERSION 2u

/* Version 1 differs only in having no tables of tasks. */
static inline bool kymo_is_known_version(uint32_t version)
{
    return version == 1 || version == KYMO_REGION_VERSION;
}

#define KYMO_RING_ITEMS_MIN 64u
#define KYMO_RING_ITEMS_MAX (UINT32_C(1) << 26)
#define KYMO_RINGS_MAX 512u
#define KYMO_HOLDUPS_MAX 4096u

/* An aborted batch may have written this far past the head, over the oldest items. */
#define KYMO_UNTRUSTED_ITEMS 16u

#define KYMO_THREAD_NAME_SIZE 32u

enum kymo_section_id {
    KYMO_SECTION_RINGS,      /* struct kymo_ring */
    KYMO_SECTION_CATALOG,    /* bytes: notes, each after its 16-bit little-endian length */
    KYMO_SECTION_THREADS,    /* struct kymo_thread_entry */
    KYMO_SECTION_EXECUTORS,  /* struct kymo_executor_entry */
    KYMO_SECTION_CELLS,      /* struct kymo_cell */
    KYMO_SECTION_HISTOGRAMS, /* struct kymo_node_histograms, for each cell or for none */
    /* One for each kymo_holdup_kind: struct kymo_holdup, or for passes struct kymo_long_pass. */
    KYMO_SECTION_HOLDUPS,
    KYMO_SECTION_SNAPSHOTS =
        KYMO_SECTION_HOLDUPS + KYMO_HOLDUP_KINDS, /* struct kymo_fiber_figures, or none */
    KYMO_SECTION_CRASH,                           /* struct kymo_crash */
    KYMO_SECTION_ITEMS, /* for each ring, its items exactly as a stream has them */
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

static inline uint64_t kymo_uptime_to_ticks(uint64_t uptime, uint32_t frequency)
{
    return (uptime >> 32) * frequency + ((uptime & UINT32_MAX) * frequency >> 32);
}

/* How many ticks the counter is ahead of the uptime, modulo 2^64. */
static inline uint64_t kymo_counter_lead(struct kymo_anchor anchor, uint32_t frequency)
{
    return anchor.counter - kymo_uptime_to_ticks(anchor.uptime, frequency);
}

/* With the start time, boot and namespace, a pid names one process for good. */
struct kymo_process_identity {
    uint64_t pid;
    uint64_t start_time;
    uint64_t pid_namespace;
    uint8_t boot_id[16];
    char name[32];
    char architecture[16];
    char platform[16];
    /* What its time namespace adds to CLOCK_MONOTONIC. */
    int64_t clock_offset_ns;
};

/* How another process on the same machine reads the counter. */
enum kymo_counter_kind {
    KYMO_COUNTER_PRIVATE,
    KYMO_COUNTER_MONOTONIC_NS,
    KYMO_COUNTER_CYCLES
};

/* Floors are kept in these units, so that 32-bit targets can raise them atomically. */
#define KYMO_FLOOR_SHIFT 4u

struct kymo_holdup_summary {
    /* Everything at least this long is in the table. */
    uint32_t floor;
    /* How many were over the default threshold. For runs, each executor has the count. */
    uint32_t count;
};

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
    /* A copy's kymo_ending. In a live region, zero until its program closes it. */
    uint32_t ending;
    uint16_t counter_kind;
    /* The counter is that kind's, shifted right by this much. For cycles, see `counter_lead`. */
    uint16_t counter_shift;
    /* Each is stored with release after what it counts, and loaded with acquire. */
    uint32_t catalog_size;
    uint32_t executor_count;
    /* This counts claims, so the entry itself says whether it is ready. */
    uint32_t thread_count;
    /* Not zero once the fiber runtime has filled the snapshots section. */
    uint32_t has_fibers;
    struct kymo_holdup_summary holdups[KYMO_HOLDUP_KINDS];
    uint32_t shortfalls[KYMO_SHORTFALL_KINDS];
    /* Its tables follow each other, between the crash section and the items. */
    struct kymo_task_summary tasks;
};

/* What the latest mark in a ring said. An event that it does not cover needs a new mark. */
struct kymo_ring_mark {
    struct kymo_anchor anchor;
    uint64_t writer;
    /* The head at which to repeat the mark. */
    uint64_t due;
};

/* For `length` ticks from `start`, the mark covers any event while the head's low half is short of
 * `due`. */
struct kymo_ring_window {
    uint64_t start;
    uint32_t length;
    uint32_t due;
    /* The same as `length`, or zero while runs are not recorded. */
    uint32_t length_for_runs;
    uint32_t unused;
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
    /* Firmware's writer keeps these here, to reach them and the head from one address. */
    struct kymo_ring_window window;
    uint64_t ticked_at;
    /*
     * In the first ring of a live region: the kymo_counter_lead of late, with its low bit set. From
     * it and the clock a reader has the program's counter, whatever the processor's has done. Zero
     * from a library whose counter is simply the processor's.
     */
    uint64_t counter_lead;
};

/* A log that wraps: entry n is in slot n % count, with stamp n + 1 once it is whole. */
struct kymo_thread_entry {
    uint32_t stamp;
    uint32_t id;
    /* Only in a copy, whose maker found the thread still there. */
    uint32_t is_alive;
    char name[KYMO_THREAD_NAME_SIZE];
};

/*
 * State of several words has two copies. The writer fills the one that is not in force, then
 * stores the next version, whose low bit picks the copy. So a writer that is dead or interrupted
 * leaves a whole copy behind. See kymo_read_committed.
 */

/*
 * An executor has a time of its own: the counter, less all that interrupts and inner executors have
 * taken from it. Its idle, run and overhead time add up to that.
 */
struct kymo_executor_state {
    /* When this phase began, in its own time, and how much had been taken by then. */
    uint64_t since;
    uint64_t taken;
    uint64_t idle_ticks;
    uint64_t run_ticks;
    /* Those that have ended, and those of them that were over the default threshold. */
    uint64_t runs;
    uint64_t stalls;
    uint64_t task;
    uint32_t phase;
    uint32_t node;
};

/* The latest pass that had a run. It lasts until the end of its last. */
struct kymo_pass {
    uint64_t number;
    /* As in the state that its first run began. */
    uint64_t since;
    uint64_t taken;
    uint64_t runs_before;
};

struct kymo_executor_entry {
    uint32_t version;
    /* The thread of its latest hook, plus one. */
    uint32_t owner;
    /* All that has been taken from it, by preemptions that are over. */
    uint64_t taken;
    /* While it is preempted, its own time plus one; else zero. */
    uint64_t paused_at;
    /* Its own time at its first hook. */
    uint64_t origin;
    uint64_t passes;
    uint32_t pass_version;
    uint32_t set;
    /* Repeated from the pass, where the writer finds them sooner. */
    uint64_t pass_number;
    union {
        uint64_t runs_before_pass;
        /* In a copy: its first cell, plus one. */
        uint64_t first_cell;
    };
    struct kymo_executor_state copies[2];
    struct kymo_pass pass_copies[2];
};

struct kymo_run_totals {
    uint64_t runs;
    uint64_t run_ticks;
    uint64_t max_run_ticks;
    uint64_t max_run_end_uptime;
    /* The executor's count of runs after the latest of these, and their part of that pass. */
    uint64_t last_run;
    uint64_t pass_runs;
    uint64_t pass_ticks;
};

struct kymo_wake_totals {
    uint64_t wakes;
    uint64_t ticks;
    uint64_t max_ticks;
};

/* One node's totals on one executor. With a single writer, it needs no atomic addition. */
struct kymo_cell {
    /* The kymo_run_key plus one, or zero while it is unused. */
    uint32_t tag;
    uint32_t version;
    struct kymo_run_totals copies[2];
    /* In a copy: the same executor's next cell, plus one. */
    uint32_t next_cell;
    uint32_t wake_version;
    struct kymo_wake_totals wake_copies[2];
    uint64_t padding[2];
};

/* A long run, pass or wake delay. */
struct kymo_holdup {
    /* Odd while a writer holds the slot. */
    uint32_t version;
    /* A kymo_run_key. A pass has no node. */
    uint32_t key;
    /* Zero in a free slot. */
    uint64_t ticks;
    uint64_t preempted_ticks;
    uint64_t end_uptime;
    union {
        uint64_t task;
        uint64_t runs_in_pass;
        uint64_t waker;
    };
};

struct kymo_filler {
    uint32_t node;
    uint32_t runs;
    uint64_t ticks;
};

struct kymo_long_pass {
    struct kymo_holdup holdup;
    /* The nodes with the most time in it, by falling time. */
    struct kymo_filler fillers[KYMO_FILLERS];
};

/* A place is a register's number in DWARF, or this plus the words from the stack pointer. */
#define KYMO_FIRST_STACK_PLACE 64u
/* For firmware, whose fault has no crash note: the stack pointer. */
#define KYMO_FAULT_STACK_PLACE 63u

struct kymo_crash_word {
    uint64_t place;
    uint64_t value;
};

/* How the program died, for the host to unwind. */
struct kymo_crash {
    /* Stored last; zero while the program lives. */
    uint32_t signal;
    /* Its si_code. */
    int32_t code;
    uint32_t thread;
    /* The node of the run that the thread was in, or KYMO_NO_NODE. */
    uint32_t node;
    uint64_t fault_address;
    uint64_t uptime;
    uint64_t pc;
    uint64_t stack_pointer;
    uint64_t word_count;
    /*
     * By rising place, in the rest of the section's stride: only the words that point to code or
     * into the stack. Unwinding needs no others, and they may hold secrets.
     */
    struct kymo_crash_word words[];
};

_Static_assert(sizeof(struct kymo_ring) == 128, "a ring has its own pair of cache lines");
_Static_assert(sizeof(struct kymo_executor_entry) == 256, "executors share no cache line");
_Static_assert(sizeof(struct kymo_cell) == 192, "cells share no cache line");

#endif
