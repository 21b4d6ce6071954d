/*
 * How processes share their memory with kymo run. Each registers at a socket, with a descriptor for
 * its own region or for the agent's pool of regions, which format/pool.h describes.
 */
#ifndef KYMO_HOST_RUN_POOLS_H
#define KYMO_HOST_RUN_POOLS_H

#include "format/pool.h"
#include "host/proc/processes.h"
#include "host/util/diagnostics.h"

struct registry {
    /* An epoll descriptor, which is readable when a registration may have come. */
    int events;
    int listener;
    char *name;
    char token[KYMO_RUN_TOKEN_SIZE + 1];
    /* Connections that have not yet sent their message, oldest first. */
    LIST(int) clients;
};

struct registration {
    enum kymo_handover_kind kind;
    /* In kymo's pid namespace. */
    pid_t pid;
    uint32_t parent;
    /* The receiver closes both. Either may be -1, the first if a resource limit was hit. */
    int memory_fd;
    int pidfd;
};

/* Close the registry even if this fails. */
bool registry_open(struct registry *registry, struct diagnostics *diagnostics);
void registry_close(struct registry *registry);

/* Gives the next registration, without blocking. Those of one process come in order. */
bool registry_take(struct registry *registry, struct registration *registration);

struct pool {
    int descriptor;
    uint64_t file_size;
    struct kymo_pool *header;
    /* The process that made the pool, or 0 for a spare pool. The pidfd may be -1. */
    pid_t first_pid;
    int first_pidfd;
    /* Checked copies of the header's fields, taken when the first slot is found. */
    uint64_t slot_size;
    uint64_t sums_offset;
    /* The first process's start time, and whether it is in kymo's pid namespace. */
    uint64_t start_time;
    bool is_local;

    uint32_t ready_seen;
    bool is_found[KYMO_POOL_SLOTS];
    /* The number of slots that were found and not released, and the time of the last release. */
    uint32_t slots_in_use;
    uint64_t released_ns;
    LIST(struct lingering_slot) lingering;
};

struct pools {
    const char *token;
    /* The spare pools have consecutive descriptors from this one on. */
    int first_spare;
    /* NULL where one could not be made. */
    struct pool *spares[KYMO_SPARE_POOLS];
    /* Oldest first. */
    LIST(struct pool *) list;
    /* The number of processes that could neither make a pool nor get a spare one. */
    uint64_t missed;
};

/* The token must outlive the pools. */
void pools_open(struct pools *pools, const char *token);
void pools_close(struct pools *pools);

/*
 * Returns a bit for each spare pool that a process has taken. Except in a race they are taken in
 * order, so unless `is_thorough` the search stops if the first is free.
 */
uint32_t find_taken_spares(const struct pools *pools, bool is_thorough);

/* Moves those spare pools to the list, and makes new ones. */
void adopt_spares(struct pools *pools, uint32_t taken);

/* Takes over the registration's descriptors. */
void adopt_pool(struct pools *pools, const struct registration *registration);

/* Gives each slot once, when it has become ready. False if there is no new one. */
bool find_new_slot(struct pool *pool, uint32_t *slot);

/*
 * Finds the process of a new slot, which has only the pid in the process's own namespace. `watched`
 * lists the processes that have the agent. The pid is 0 if none is found. The caller closes the
 * pidfd.
 */
struct registration find_slot_process(struct pool *pool, uint32_t slot, const pid_list *watched);

/*
 * Ends kymo's use of a slot. If its process `has_left`, the slot is freed for reuse: at once, or
 * with `lingers` after a delay in which another kymo command can read it a last time.
 */
void release_slot(struct pool *pool, uint32_t slot, bool has_left, bool lingers);

/* Frees the slots and pools that are due. True if a process is starting, so poll again soon. */
bool collect_pools(struct pools *pools);

#endif
