/* Which nodes had an executor during a long pass or a wake delay. */
#ifndef KYMO_HOST_PROFILE_WAIT_ATTRIBUTION_H
#define KYMO_HOST_PROFILE_WAIT_ATTRIBUTION_H

#include "host/profile/totals.h"

/* What the two dates of one moment usually differ by at most. */
#define CLOCKS_DIFFER_NS 2000u

/* A long wake delay whose fillers are being summed. */
struct open_delay {
    struct delay *delay;
    struct id_map filler_by_task;
    LIST(struct filler) fillers;
};

static inline uint64_t end_of(const struct delay *delay)
{
    return delay->start_ns + delay->duration_ns;
}

/* A pass comes with the fillers that the recorder kept. Adds the rows that the result refers to. */
struct delay delay_from(struct profile *profile, const struct recording *recording,
                        const struct holdup *holdup, bool is_pass);

/* Adds the part of `whole`, spread from `start_ns` to `end_ns`, that falls within the wait. */
void add_part(struct open_delay *wait, struct filler whole, uint64_t start_ns, uint64_t end_ns);

/* Frees the sums, after giving the largest to the delay if it `keeps_fillers`. */
void close_wait(struct open_delay *wait, bool keeps_fillers);

/* For a wait whose events are gone: from the long runs and the long passes that overlap it. */
void estimate_fillers(struct profile *profile, const struct recording *recording,
                      struct delay *delay);

#endif
