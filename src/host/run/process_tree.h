/* Tracks the command's processes, from when each registers its region until it ends. */
#ifndef KYMO_HOST_RUN_PROCESS_TREE_H
#define KYMO_HOST_RUN_PROCESS_TREE_H

#include "host/run/archive.h"
#include "host/run/proc_scan.h"

struct process_tree {
    struct instance_settings settings;
    pid_t launched;
    /* kymo did not launch that process, and may leave it running. */
    bool is_attached;
    bool is_left_running;
    bool has_scanned;
    /* Why the command cannot be watched, or NULL. */
    const char *unwatched_reason;
    struct pools *pools;
    instance_list instances;
    /* An epoll descriptor for the instances' pidfds, except the command's own. */
    int deaths;
    struct archive archive;
    struct unwatched unwatched;
    /* The number of ended processes whose agent had to stop early. */
    uint64_t stopped;
    /* The number of forks that went unwatched because their pool was full. */
    uint64_t slotless;
    /* Whether an ended instance had an event loop, and whether any instance has had one. */
    bool had_loop;
    bool has_seen_loop;
    /* Whether the command itself is watched. */
    bool has_agent;
    /* It is watched from outside, since the agent could not enter it. */
    bool is_observed;
    /* Something has changed since the last checkpoint. */
    bool has_changed;
    /* When a process last started or ended. */
    uint64_t changed_ns;
};

/* NULL if there is none. */
struct instance *find_instance(const struct process_tree *tree, pid_t pid, bool of_agent);

/* Adds an instance for a program's own region. */
void tree_admit(struct process_tree *tree, const struct registration *registration);

/* Adds an instance that watches the process from outside. False, with the reason, if it cannot. */
bool tree_observe(struct process_tree *tree, pid_t pid, struct diagnostics *diagnostics);

/* Admits the process of each slot that has become ready. */
void tree_admit_slots(struct process_tree *tree);

/* Polls each instance that is due. Returns the time at which the next one is due. */
uint64_t tree_poll(struct process_tree *tree);

/* Sets `is_gone` for the instances whose pidfds show that they have exited. */
void tree_find_deaths(struct process_tree *tree);

/* Ends the instances that are gone. Admit all pending registrations first. */
void tree_reap(struct process_tree *tree);

/* Ends the agent's or the outside instance of a process that has called exec. Returns whether it is
 * kept. */
bool tree_replace(struct process_tree *tree, struct instance *instance);

/* Returns a checkpoint of bounded size. Its descriptor is -1 if nothing is recorded yet. */
struct blob tree_checkpoint(struct process_tree *tree);

/*
 * Ends all instances and returns the recording, whose descriptor is -1 if nothing was recorded.
 * `status` is the command's wait status, or STATUS_UNKNOWN to look it up.
 */
struct blob tree_finish(struct process_tree *tree, int status);

#endif
