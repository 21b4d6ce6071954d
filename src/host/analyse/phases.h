/* What each executor of a kymo recording is doing, as its events tell. */
#ifndef KYMO_HOST_PHASES_H
#define KYMO_HOST_PHASES_H

#include "host/analyse/delays.h"

struct executor_state {
    enum kymo_phase phase;
    uint64_t since;
    uint32_t node;
    uint64_t task_id;
    bool saw_begin;
    /* Events may be missing after `seen_ns`, so the run is known to last only that long. */
    bool is_cut;
    uint64_t seen_ns;
    /* The position among the writers of the thread that called its latest hook, or NO_INDEX. */
    uint32_t writer;
    uint64_t last_end_ns;
    /* None of its hooks after this is missing. */
    uint64_t known_since_ns;
};

struct phases {
    const struct recording *recording;
    struct findings *findings;
    LIST(struct executor_state) executors;
    struct remembered_runs remembered;
    bool has_overlong_run;
    struct delay_tracker delays;
};

/* A hook's event, with what the event before it adds. */
struct hook {
    enum role role;
    uint64_t ns;
    uint32_t executor;
    uint32_t node;
    uint32_t writer;
    uint64_t task_id;
    bool has_length;
    uint64_t run_ticks;
};

/* Adds the executor if need be. */
struct executor_state *phase_of(struct phases *phases, uint32_t executor);

void take_hook(struct phases *phases, const struct hook *hook);

/* Takes an interrupt out of idle or overhead time. A run's own length already lacks it. */
void take_interrupt(struct phases *phases, uint32_t executor, uint64_t start_ns, uint64_t end_ns);

/* The executor's hooks after `seen_ns` may be missing. */
void cut_phase(struct phases *phases, uint32_t executor, uint64_t seen_ns);

/* Ends every phase that was not cut at `last_ns`, and applies the recording's totals. */
void phases_finish(struct phases *phases, uint64_t last_ns, struct diagnostics *diagnostics);

/* The same for a copy of them, while the stream goes on. Its notes are ahead of its events. */
void phases_finish_early(struct phases *phases, const struct progress *progress,
                         struct diagnostics *diagnostics);

void phases_free(struct phases *phases);

#endif
