/* The command's side of the agents' pools: see format/pool.h. */
#ifndef KYMO_HOST_POOLS_H
#define KYMO_HOST_POOLS_H

#include "format/pool.h"
#include "host/run/registration.h"

struct pool {
    int descriptor;
    uint64_t file_size;
    struct kymo_pool *header;
    /* Of the process that made it, or 0 for a spare one. The pidfd may be -1. */
    pid_t first_pid;
    int first_pidfd;
    /* Copied from the header as the first slot is found, and checked. */
    uint64_t slot_size;
    uint64_t sums_offset;
    /* Of the first process: its start time, and whether it is in this pid namespace. */
    uint64_t start_time;
    bool is_local;

    uint32_t arrivals_seen;
    bool is_found[KYMO_POOL_SLOTS];
    /* The slots that were found and not released, and when one last was. */
    uint32_t members;
    uint64_t released_ns;
    LIST(struct resting_slot) resting;
};

struct pools {
    const char *token;
    int first_spare;
    /* NULL where one could not be made. */
    struct pool *spares[KYMO_SPARE_POOLS];
    /* Oldest first. */
    LIST(struct pool *) list;
    /* Processes that could make no pool and get no spare one. */
    uint64_t missed;
};

/* The token must outlast them. */
void pools_open(struct pools *pools, const char *token);
void pools_close(struct pools *pools);

/*
 * A bit for each spare pool that a process has taken. They go in order but for a race, so the first
 * mostly tells of all. The second call puts those in the list.
 */
uint32_t find_taken_spares(const struct pools *pools, bool is_thorough);
void adopt_spares(struct pools *pools, uint32_t taken);

/* Takes over the arrival's descriptors. */
void adopt_pool(struct pools *pools, const struct arrival *arrival);

/* Gives each slot once, as it becomes ready. False if there is no other now. */
bool find_new_slot(struct pool *pool, uint32_t *slot);

/*
 * For a slot that was found. If its process `has_left`, another may have it: at once, or with
 * `lingers` after the time that another command needs to read it a last time.
 */
void release_slot(struct pool *pool, uint32_t slot, bool has_left, bool lingers);

/* Frees what is due. Returns whether a process is just starting, so that it pays to look soon. */
bool tend_pools(struct pools *pools);

#endif
