/* The command's processes, from when each hands in its region until it ends. */
#ifndef KYMO_HOST_RUN_PROCESS_TREE_H
#define KYMO_HOST_RUN_PROCESS_TREE_H

#include "host/run/archive.h"
#include "host/run/proc_scan.h"

struct process_tree {
    struct instance_settings settings;
    pid_t launched;
    /* Why the command cannot be watched, or NULL. */
    const char *obstacle;
    struct pools *pools;
    instance_list instances;
    /* An epoll of their pidfds, but for the command's. */
    int deaths;
    struct archive archive;
    struct unwatched unwatched;
    /* Processes that have ended, whose agent had to stop before. */
    uint64_t stopped;
    /* Forks that waited while their pool was full. */
    uint64_t slotless;
    /* Of those that have ended, and of any. */
    bool had_loop;
    bool has_seen_loop;
    /* Whether the agent got into the command itself. */
    bool has_agent;
    /* Something has happened that a checkpoint should have. */
    bool has_news;
    /* When a process last came or went. */
    uint64_t changed_ns;
};

/* NULL if there is none. */
struct instance *find_instance(const struct process_tree *tree, pid_t pid, bool of_agent);

/* For a program's own region. */
void tree_admit(struct process_tree *tree, const struct registration *arrival);

/* Admits the process of each slot that has become ready. */
void tree_admit_slots(struct process_tree *tree);

/* Looks at each instance that is due. Returns when the next one is. */
uint64_t tree_look(struct process_tree *tree);

/* Marks the instances whose pidfds tell of a death. */
void tree_find_deaths(struct process_tree *tree);

/* Ends those that are marked. Every arrival from before that must have been admitted. */
void tree_reap(struct process_tree *tree);

/* For the agent's instance of a process that has called exec. Returns whether the instance is kept.
 */
bool tree_replace(struct process_tree *tree, struct instance *instance);

/* The recording as it stands, in a bounded form. Its descriptor is -1 if there is none yet. */
struct blob tree_checkpoint(struct process_tree *tree);

/*
 * Ends all instances and gives the recording, whose descriptor is -1 if nothing was recorded.
 * `status` is the command's, as from wait, or STATUS_UNKNOWN to find it out.
 */
struct blob tree_finish(struct process_tree *tree, int status);

#endif
