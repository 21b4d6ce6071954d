#include "host/analyse/watched_stalls.h"

#include "host/analyse/totals.h"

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

bool do_sums_hold(const struct findings *findings, const struct noted_stalls *noted)
{
    return noted->was_watched && noted->stall_ns == findings->stall_ns && !findings->is_cut;
}

void count_watched_stalls(struct findings *findings, const struct noted_stalls *noted)
{
    uint64_t count = 0;

    for (size_t i = 0; do_sums_hold(findings, noted) && i < noted->sums.count; i++)
        count += noted->sums.items[i].count;
    findings->stall_count = count > findings->stall_count ? count : findings->stall_count;
}

void add_last_stalls(struct findings *findings, const struct notes *notes)
{
    for (size_t i = 0; notes->ending == KYMO_ENDING_DEAD && i < notes->stalls.stalls.count; i++) {
        const struct noted_stall *note = &notes->stalls.stalls.items[i];
        bool is_known = false;

        if (note->flags != STALL_IS_OPEN || note->duration_ns <= findings->stall_ns)
            continue;
        for (size_t at = 0; at < findings->stalls.count; at++)
            is_known |= is_note_of(note, &findings->stalls.items[at]);
        if (is_known)
            continue;
        node_row(findings, notes, note->node);
        executor_row(findings, notes, note->executor);
        add_stall(findings,
                  (struct stall){note->node, note->executor, note->start_ns,
                                 note->start_ns + note->duration_ns, note->duration_ns, 0, true});
    }
}
