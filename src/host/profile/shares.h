/* Who had a processor during a wait. */
#ifndef KYMO_HOST_PROFILE_SHARES_H
#define KYMO_HOST_PROFILE_SHARES_H

#include "host/model/profile.h"

/* It starts as zeros. */
struct share_sums {
    struct id_map index_by_task;
    LIST(struct task_share) list;
};

void add_to_sums(struct share_sums *sums, struct task_share share);
uint64_t total_of_sums(const struct share_sums *sums);
void share_sums_free(struct share_sums *sums);

/* Writes the largest sums, and frees all. Whatever else makes up `whole_ns` goes to `rest`. */
void settle_shares(struct share_sums *sums, uint64_t whole_ns, uint32_t rest,
                   struct task_share shares[SHARES_KEPT]);

/* Scales the sums so that they add up to that. */
void scale_sums(struct share_sums *sums, uint64_t total_ns);

/* A stretch of one thread's or core's time, in which nothing changed. */
struct stretch {
    uint64_t start_ns;
    uint64_t end_ns;
    /* As in a task_share. */
    uint32_t task;
    uint32_t writer;
    /* The executor that it belongs to, or that it took the time from. */
    uint16_t executor;
    /* It is the first of its run or its interrupt. */
    bool is_first;
};

/* The latest stretches, by their ends. It starts as zeros. */
struct stretch_log {
    LIST(struct stretch) list;
    size_t oldest;
};

void log_stretch(struct stretch_log *log, struct stretch stretch);

/* Sums the stretches of that executor, or of that writer, as far as they are in the range. */
struct share_sums sum_stretches(const struct stretch_log *log, uint32_t executor, uint32_t writer,
                                struct time_range range);

#endif
