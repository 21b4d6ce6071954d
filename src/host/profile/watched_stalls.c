#include "host/profile/watched_stalls.h"

#include "host/profile/totals.h"

static bool is_note_of(const struct noted_stall *note, const struct stall *stall)
{
    return note->executor == stall->executor && (note->flags & STALL_IS_BETWEEN_RUNS) == 0 &&
           are_one_run(note->start_ns, note->duration_ns, stall->start_ns, stall->duration_ns);
}

const struct noted_stall *find_noted_stall(const struct noted_stalls *noted,
                                           const struct stall *stall)
{
    for (size_t i = 0; i < noted->stalls.count; i++) {
        if (is_note_of(&noted->stalls.items[i], stall))
            return &noted->stalls.items[i];
    }
    return NULL;
}

bool do_sums_hold(const struct profile *profile, const struct noted_stalls *noted)
{
    return noted->was_watched && noted->stall_ns == profile->stall_ns && !profile->is_cut;
}

void count_watched_stalls(struct profile *profile, const struct noted_stalls *noted)
{
    uint64_t count = 0;

    for (size_t i = 0; do_sums_hold(profile, noted) && i < noted->sums.count; i++)
        count += noted->sums.items[i].count;
    profile->stall_count = count > profile->stall_count ? count : profile->stall_count;
}

void add_last_stalls(struct profile *profile, const struct metadata *metadata)
{
    for (size_t i = 0; metadata->ending == KYMO_ENDING_DEAD && i < metadata->stalls.stalls.count;
         i++) {
        const struct noted_stall *note = &metadata->stalls.stalls.items[i];
        bool is_known = false;

        if (note->flags != STALL_IS_OPEN || note->duration_ns <= profile->stall_ns)
            continue;
        for (size_t at = 0; at < profile->stalls.count; at++)
            is_known |= is_note_of(note, &profile->stalls.items[at]);
        if (is_known)
            continue;
        node_row(profile, metadata, note->node);
        executor_row(profile, metadata, note->executor);
        add_stall(profile,
                  (struct stall){note->node, note->executor, note->start_ns,
                                 note->start_ns + note->duration_ns, note->duration_ns, 0, true});
    }
}
