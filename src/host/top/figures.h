/* What kymo top shows of one moment. */
#ifndef KYMO_HOST_TOP_FIGURES_H
#define KYMO_HOST_TOP_FIGURES_H

#include "host/decode/recording.h"
#include "host/model/profile.h"

/* Why and where a stall was. */
struct stall_remark {
    uint32_t executor;
    uint64_t start_ns;
    uint64_t duration_ns;
    char text[400];
};

typedef LIST(struct stall_remark) remark_list;

/* Starts as zeros. */
struct top_figures {
    char *title;
    /* Such as "running". */
    char *state;
    /* These are the last figures that there will be. */
    bool is_final;
    /* Runs that are open may have gone on unseen. */
    bool is_end_undated;
    /* They are of a recent window, and not of all that is known. */
    bool is_recent;
    /* The target's uptime. */
    uint64_t now_ns;
    uint64_t lost_events;
    struct profile profile;
    /* Oldest first. */
    remark_list remarks;
    /* These are of the present, whatever the window. */
    struct noted_fibers fibers;
    /* Those that are worked out anew for each moment. */
    struct diagnostics diagnostics;
};

/* Sets the title, the count of lost events, the fibers and any remarks. `name` is the source's. */
void describe_recording(struct top_figures *figures, const struct recording *recording,
                        const char *name);

/* Leaves out one whose cause is not known. */
void add_remark(remark_list *remarks, struct stall_remark remark, const struct explanation *why);
void copy_remarks(remark_list *to, const remark_list *from);

/* The latest on that stall, or NULL. */
const char *find_remark(const struct top_figures *figures, const struct stall *stall);

/* A fatal error in the profile outranks `state`. */
void set_top_state(struct top_figures *figures, const char *state);

void top_figures_free(struct top_figures *figures);

#endif
