/* The stalls of all the processes of a recording, one by one and grouped by their stacks. */
#ifndef KYMO_HOST_STALL_GROUPS_H
#define KYMO_HOST_STALL_GROUPS_H

#include "host/profile/session.h"

struct stall_row {
    const struct session *process;
    const struct stall *stall;
    /* Never NULL. */
    const struct explanation *why;
    uint32_t samples;
};

struct stall_group {
    /* The process, the task and the explanation are those of its longest stall. */
    const struct session *process;
    const char *task;
    struct stall_sum sum;
};

/* It borrows from the sessions. */
struct stall_survey {
    uint64_t count;
    /* The worst STALLS_KEPT, longest first. */
    LIST(struct stall_row) rows;
    /* By falling total. */
    LIST(struct stall_group) groups;
    /* Some stall has a cause. */
    bool is_explained;
    /* Several processes have executors. */
    bool has_several;
    /* Of enum stack_obstacle. */
    uint32_t obstacles;
};

/* For the whole chain, whose analyses have finished. */
struct stall_survey survey_stalls(const struct session *session);
void stall_survey_free(struct stall_survey *survey);

#endif
