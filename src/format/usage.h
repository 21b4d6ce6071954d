/*
 * The blocks of sums that the libraries of kymo run --events share with the command. Each starts as
 * zeros. Every sum is whole after each store, so a block can be read while it changes, or after
 * kill -9. The command and the libraries come from one build, so a block has no version.
 *
 * - A lock is known by its address, so two that follow each other there are one row.
 * - Each kind has 2,048 rows, and 1,536 more for waits of 1 ms or longer. A recording keeps the 100
 *   with the most waiting, and 10 places for each. The rest add up in (other).
 * - Names, holders' places and open waits are kept for 1,024 threads at once, and 14 held locks
 *   each.
 * - A wait in another library's constructor may come too early to be counted.
 * - A wait for a robust mutex that another thread takes at the same instant is missed.
 */
#ifndef KYMO_FORMAT_USAGE_H
#define KYMO_FORMAT_USAGE_H

#include <stdint.h>

/* What the heap, sockets and threads count. These numbers are in recordings too. */
enum {
    KYMO_ALLOCATIONS,
    KYMO_ALLOCATED_BYTES,
    KYMO_FREES
};
enum {
    KYMO_READS,
    KYMO_BYTES_IN,
    KYMO_WRITES,
    KYMO_BYTES_OUT
};
enum {
    KYMO_THREADS_CREATED,
    KYMO_THREADS_EXITED
};

#define KYMO_COUNTS 4u
#define KYMO_COUNT_STRIPES 128u

/* A count is the sum of its stripes, which keep threads out of each other's cache lines. */
struct kymo_count_block {
    struct {
        _Alignas(64) uint64_t counts[KYMO_COUNTS];
    } stripes[KYMO_COUNT_STRIPES];
};

/* Likewise in recordings. */
enum kymo_lock_kind {
    KYMO_MUTEX,
    KYMO_RWLOCK,
    KYMO_CONDITION,
    KYMO_SEMAPHORE,
    KYMO_LOCK_KINDS
};

#define KYMO_LOCK_ROWS 4096u
#define KYMO_WAIT_PLACES 4096u
#define KYMO_LOCK_THREADS 1024u
#define KYMO_HELD_LOCKS 14u
#define KYMO_SYSTEM_NAME_SIZE 16u

/* A thread at a place in the code. Any part may be unknown, and is then zero. */
struct kymo_party {
    uint64_t code;
    uint64_t thread;
    char name[KYMO_SYSTEM_NAME_SIZE];
};

struct kymo_wait_sums {
    uint64_t waits;
    uint64_t ns;
    uint64_t max_ns;
};

struct kymo_lock_row {
    /* The lock's address, or 0 while the row is free. */
    uint64_t key;
    struct kymo_wait_sums sums;
};

/* The waits for one lock at one place, behind one holder. */
struct kymo_wait_place {
    /* A hash of those three, or 0 while the row is free. */
    uint64_t key;
    struct kymo_wait_sums sums;
    /* 0 for a lock that has no row. */
    uint64_t lock;
    /* It is stored last. */
    uint64_t code;
    struct kymo_party holder;
};

/* Each kind has its own, so that a crowd of short-lived conditions cannot keep the mutexes out. */
struct kymo_lock_table {
    uint32_t rows_used;
    uint32_t places_used;
    /* The locks that found no row. */
    struct kymo_wait_sums other;
    struct kymo_lock_row rows[KYMO_LOCK_ROWS];
    struct kymo_wait_place places[KYMO_WAIT_PLACES];
};

struct kymo_wait {
    /* In a thread's entry it is stored last, and is 0 unless the thread is waiting. */
    uint64_t lock;
    uint64_t kind;
    uint64_t code;
    /* CLOCK_MONOTONIC. */
    uint64_t since_ns;
    /* As the wait began. */
    struct kymo_party holder;
};

/* Only its own thread writes an entry, but for the name. */
struct kymo_lock_thread {
    _Alignas(64) uint32_t held_count;
    struct {
        uint64_t lock;
        uint64_t code;
    } held[KYMO_HELD_LOCKS];
    /* Its pthread_t. */
    uint64_t handle;
    char name[KYMO_SYSTEM_NAME_SIZE];
    struct kymo_wait wait;
};

struct kymo_lock_block {
    /* Whose each entry of `threads` is, or 0. A thread that ends with a lock held keeps its own. */
    uint32_t thread_ids[KYMO_LOCK_THREADS];
    struct kymo_lock_thread threads[KYMO_LOCK_THREADS];
    struct kymo_lock_table tables[KYMO_LOCK_KINDS];
};

#endif
