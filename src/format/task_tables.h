/*
 * The tables of a region that say what each task is doing, and what it has been through. They hold
 * what the rings would lose: a task that never runs again writes no more events.
 *
 * Moments are values of the counter. A stream has each row's bytes as they are here.
 */
#ifndef KYMO_FORMAT_TASK_TABLES_H
#define KYMO_FORMAT_TASK_TABLES_H

#include <stdint.h>

/* Streams store these values. */
enum kymo_task_table {
    KYMO_TABLE_HISTORIES,  /* struct kymo_task_history, for each entry or for none */
    KYMO_TABLE_INTERRUPTS, /* struct kymo_usage */
    KYMO_TABLE_WAKES,      /* uint64_t: the moment of a wake-up shifted left by 16, and the node */
    KYMO_TABLE_TASKS,      /* struct kymo_task_entry */
    KYMO_TABLE_LOCKS,      /* struct kymo_held_lock */
    KYMO_TASK_TABLES,
    /* Only in a stream, before the others: a struct kymo_task_summary, and then the moment. */
    KYMO_TABLE_SUMMARY = KYMO_TASK_TABLES
};

/* It is the end of a region's header, where version 1 has zeros. */
struct kymo_task_summary {
    uint16_t rows[KYMO_TASK_TABLES];
    /* Not zero if events name a task by its entry's index plus one, and there are no cells. */
    uint16_t is_lean;
    /* How often a table had no room. */
    uint32_t refusals;
    uint32_t heap_bytes;
    uint32_t heap_peak;
    uint32_t heap_failures;
    /* In a lean build with totals: the runs over the default threshold. */
    uint32_t stalls;
};

enum kymo_entry_flag {
    KYMO_ENTRY_IN_USE = 1,
    KYMO_ENTRY_HAS_PRIORITY = 2,
    KYMO_ENTRY_RUNS = 4,
    KYMO_ENTRY_IS_BLOCKED = 8,
    KYMO_ENTRY_WAS_WOKEN = 16,
    /* The object that it blocked on had a holder. */
    KYMO_ENTRY_CONTENDS = 32,
    /* That holder was less urgent. */
    KYMO_ENTRY_IS_INVERTED = 64
};

struct kymo_task_entry {
    /* When it last began to run, to be ready or to be blocked. */
    uint64_t since;
    uint32_t key;
    uint32_t object;
    uint16_t node;
    int16_t priority;
    uint16_t executor;
    uint16_t flags;
};

/* A task's id in 32 bits. An object is known by the low 32 bits of its own. */
static inline uint32_t kymo_task_key(uint32_t set, uint64_t task)
{
    return (uint32_t)(task ^ task >> 32) + set * 0x9e3779b1u;
}

/* Whether a task with these flags waits for a processor. */
static inline __attribute__((always_inline)) int kymo_is_ready(uint32_t flags)
{
    return (flags & (KYMO_ENTRY_RUNS | KYMO_ENTRY_IS_BLOCKED)) == 0 &&
           (flags & (KYMO_ENTRY_HAS_PRIORITY | KYMO_ENTRY_WAS_WOKEN)) != 0;
}

struct kymo_held_lock {
    /* Zero in a free row. */
    uint32_t object;
    /* The holder's entry plus one, or zero once that task has ended. */
    uint16_t holder;
    uint16_t node;
};

/* The runs of a task, or the calls of an interrupt's handler. */
struct kymo_usage {
    uint64_t count;
    uint64_t ticks;
    uint64_t longest;
    uint64_t longest_end;
    /* When the open one began, plus what has preempted it since. */
    uint64_t start;
    /* Its ticks in a period of contention, and the low half of that period's start. */
    uint64_t period_ticks;
    uint32_t period;
    union {
        /* For an interrupt: its vector plus one. */
        uint32_t vector;
        /* For a task whose wait is inverted: the holder's node. */
        uint32_t lesser_holder;
    };
};

enum kymo_episode_kind {
    /* It was ready, and did not run. */
    KYMO_READY_EPISODE,
    /* It waited for a lock that a less urgent task held. */
    KYMO_LOCK_EPISODE,
    /* From a wake-up to its next block. */
    KYMO_RESPONSE_EPISODE,
    KYMO_EPISODE_KINDS
};

#define KYMO_BLAMED 3u
#define KYMO_BLAME_TICKS_BITS 47u
#define KYMO_BLAMES_INTERRUPT 0x10000u

struct kymo_episode {
    uint64_t ticks;
    uint64_t end;
    uint32_t object;
    uint32_t holder_node;
    /* Ticks of the period, largest first. Above them is a node, or an interrupt's row with its
     * flag. */
    uint64_t blamed[KYMO_BLAMED];
};

struct kymo_task_history {
    struct kymo_usage usage;
    uint64_t wakes;
    uint64_t wake_ticks;
    uint64_t longest_wake;
    /* When its open response began, or zero. */
    uint64_t woken_at;
    /* The lowest address of its stack, and its size and the bytes that were never used. */
    uint64_t stack;
    uint32_t stack_size;
    uint32_t stack_unused;
    /* The longest of each kind. */
    struct kymo_episode worst[KYMO_EPISODE_KINDS];
};

static inline uint32_t kymo_row_size(enum kymo_task_table table)
{
    return table == KYMO_TABLE_HISTORIES    ? sizeof(struct kymo_task_history)
           : table == KYMO_TABLE_INTERRUPTS ? sizeof(struct kymo_usage)
           : table == KYMO_TABLE_TASKS      ? sizeof(struct kymo_task_entry)
                                            : sizeof(uint64_t);
}

_Static_assert(sizeof(struct kymo_held_lock) == sizeof(uint64_t),
               "kymo_row_size takes it for that");

/* The data of a lean build's SWITCH and READY. `number` is the entry's index plus one, or zero. */
static inline uint32_t kymo_lean_data(uint32_t executor, uint32_t node, uint32_t number)
{
    return executor << 26 | node << 13 | number;
}

#define KYMO_LEAN_EXECUTORS 64u
#define KYMO_LEAN_FIELD_LIMIT 0x2000u

#endif
