/*
 * Scans /proc for children and execs that have no agent, and so never register. The report names
 * these as unwatched.
 *
 * A pidfd tells of a death. Nothing tells of an exec or a child that has no agent, so proc_scan.c
 * looks for those in /proc: every 50 ms after a process has come or gone, and otherwise as often as
 * 0.01% of a processor allows.
 */
#ifndef KYMO_HOST_RUN_PROC_SCAN_H
#define KYMO_HOST_RUN_PROC_SCAN_H

#include "host/region/note_list.h"

#include <sys/types.h>

struct process_tree;

/* Starts as zeros. */
struct scan {
    uint64_t began_ns;
    /* The processor time that the latest scan took. */
    uint64_t cost_ns;
    /* A hash of the first process's children, and when they may next be read. */
    uint64_t children;
    uint64_t children_due_ns;
};

/* Starts as zeros. */
struct unwatched {
    /* Processes that had no agent at the latest scan. Each may only be slow to start. */
    LIST(struct candidate) candidates;
    /* The confirmed processes: one for each of the first few names, and the count of all. */
    LIST(struct candidate) named;
    uint64_t count;
    bool has_new_name;
};

/*
 * Scans are rarer the more they cost, and the longer no process has started or ended. A master that
 * is watched from outside gets one as soon as it has a new worker.
 */
bool is_scan_due(struct scan *scan, const struct process_tree *tree);

/* After this, admit every pending registration, and then call end_scan. */
void scan_processes(struct scan *scan, struct process_tree *tree);

/*
 * Settles the candidates that have not been seen since `began_ns`, and so have ended. Returns
 * whether a new name has been added since the last call.
 */
bool end_scan(struct unwatched *unwatched, uint64_t began_ns);

/* Removes a candidate whose process has registered after all. */
void forget_unwatched(struct unwatched *unwatched, pid_t pid);

/* Counts a process that ended with no loop seen from outside, where a short loop can be missed. */
struct instance;
void name_loopless(struct unwatched *unwatched, const struct instance *instance);

/* Adds a remark for each named process, and one for the rest. */
void note_unwatched(const struct unwatched *unwatched, struct note_list *notes);
void unwatched_free(struct unwatched *unwatched);

#endif
