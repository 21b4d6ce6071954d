/* The check of --fail-on-stall: which stalls fail it, and a summary of those. */
#ifndef KYMO_HOST_EXPORT_CHECK_CHECK_H
#define KYMO_HOST_EXPORT_CHECK_CHECK_H

#include "host/export/check/allow_list.h"
#include "host/profile/session.h"

/* Failing stalls that have the same task and cause, and that the same options would allow. */
struct failing_group {
    /* It belongs to the profile. */
    const char *task;
    char *cause;
    /* Each option has a blank before it. */
    char *options;
    /* The options allow the whole task, since no frames account for enough of the time. */
    bool needs_task;
    uint64_t count;
    uint64_t longest_ns;
    /* The stacks of the longest, one for each option that names a frame. */
    LIST(const struct stack *) stacks;
    /* The test that was running during the longest, or NULL. */
    const char *test;
};

struct check {
    uint64_t threshold_ns;
    bool has_loop;
    /* The longest comes first. */
    LIST(struct failing_group) groups;
    /* The stalls that do not fail the check. */
    uint64_t allowed;
    uint64_t descheduled;
    /* The recording counts this many stalls that it does not describe, and may lack more. */
    uint64_t unknown;
    bool may_lack_stalls;
    /* The options that allow every task that may have had those, or NULL if none can. */
    char *unknown_options;
};

/* Judges the stalls of all processes, which have been analysed. `first` may be NULL. */
struct check check_stalls(const struct session *first, struct allow_list *allowed);
void check_free(struct check *check);

static inline bool has_failing_stalls(const struct check *check)
{
    return check->groups.count != 0 || check->unknown != 0 || check->may_lack_stalls;
}

/* Prints nothing for a check that passed with nothing to excuse. */
void print_check(const struct check *check, const struct allow_list *allowed, FILE *out);

/* The following are in blame.c. */

/*
 * Finds options that would allow a stall, and sets them and their stacks in the group. The stall
 * has only the samples that are not allowed yet, and `excess_ns` of their time must go.
 */
void blame_frames(struct stall *rest, uint64_t excess_ns, struct failing_group *group);

#endif
