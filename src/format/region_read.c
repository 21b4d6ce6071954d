#include "format/region_read.h"

bool kymo_read_holdup(const struct kymo_region_view *view, enum kymo_holdup_kind kind,
                      uint32_t index, struct kymo_holdup *out)
{
    const struct kymo_holdup *slot = kymo_holdup_at(view, kind, index);
    /* Partner: fill_slot in the core. A slot that is being written held the least of its table. */
    uint32_t version = kymo_load_acquire(&slot->version);

    kymo_copy_shared(out, slot, kymo_holdup_size(kind));
    kymo_fence_acquire();
    return version % 2 == 0 && kymo_load(&slot->version) == version && out->ticks != 0;
}

bool kymo_read_executor(const struct kymo_executor_entry *entry, uint64_t now,
                        struct kymo_executor_reading *reading)
{
    struct kymo_executor_state *state = &reading->state;
    uint64_t paused_at = kymo_load_64(&entry->paused_at);

    *reading = (struct kymo_executor_reading){0};
    /* Partner: resume in the core, which comes after the addition to `taken`. */
    kymo_fence_acquire();

    uint64_t taken = kymo_load_64(&entry->taken);

    if (!kymo_read_committed(&entry->version, entry->copies, state, sizeof *state))
        return false;
    if (state->phase == KYMO_PHASE_UNSTARTED || kymo_load(&entry->owner) == 0) {
        *state = (struct kymo_executor_state){0};
        return true;
    }

    if (state->phase == KYMO_PHASE_SHARED)
        return true;

    /* The phase may have begun after `now`, and a pause may be one of the phase before. */
    uint64_t elapsed = kymo_ticks_between(state->since + state->taken, now);
    uint64_t own = paused_at > state->since
                       ? paused_at - 1 - state->since
                       : kymo_ticks_between(kymo_ticks_between(state->taken, taken), elapsed);

    reading->open_ticks = own < elapsed ? own : elapsed;
    reading->open_taken = elapsed - reading->open_ticks;
    reading->overhead_ticks = kymo_ticks_between(
        kymo_load_64(&entry->origin) + state->idle_ticks + state->run_ticks, state->since);
    return true;
}

void kymo_rank_filler(struct kymo_filler fillers[KYMO_FILLERS], const struct kymo_pass *pass,
                      uint32_t node, const struct kymo_run_totals *totals)
{
    uint32_t place = KYMO_FILLERS;

    if (totals->last_run <= pass->runs_before)
        return;
    for (; place > 0 && totals->pass_ticks > fillers[place - 1].ticks; place--) {
        if (place < KYMO_FILLERS)
            fillers[place] = fillers[place - 1];
    }
    if (place < KYMO_FILLERS)
        fillers[place] = (struct kymo_filler){
            node, totals->pass_runs < UINT32_MAX ? (uint32_t)totals->pass_runs : UINT32_MAX,
            totals->pass_ticks};
}

const struct kymo_cell *kymo_next_cell(const struct kymo_region_view *view, uint32_t executor,
                                       const struct kymo_cell *cell)
{
    uint32_t next = cell != NULL ? (uint32_t)(cell - kymo_known(view)->cells) + 1 : 0;

    /* A copy has them linked, so that many executors need not each go through all cells. */
    if (kymo_is_copy(view)) {
        uint32_t link = cell != NULL ? cell->next_cell
                                     : (uint32_t)kymo_known(view)->executors[executor].first_cell;

        if (link <= next)
            return NULL;
        next = link - 1;
    }
    for (; next < kymo_shape(view)->cells; next++) {
        uint32_t tag = kymo_load(&kymo_known(view)->cells[next].tag);

        if (tag != 0 && kymo_run_executor(tag - 1) == executor)
            return &kymo_known(view)->cells[next];
    }
    return NULL;
}
