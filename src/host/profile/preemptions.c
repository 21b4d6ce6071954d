#include "host/profile/preemptions.h"

#include "host/profile/seen_runs.h"

/* The run that the interrupt at `level` broke into, or NULL. */
static const struct writer_run *run_under(const struct writer *writer, uint32_t level)
{
    size_t depth = writer->runs.count;

    while (depth > 0 && writer->runs.items[depth - 1].interrupts > level)
        depth--;
    return depth > 0 ? &writer->runs.items[depth - 1] : NULL;
}

static void preempt(struct phases *phases, const struct writer_run *run, uint64_t start_ns,
                    uint64_t end_ns)
{
    add_cut_time(&phase_of(phases, run->executor)->preempted, phases->profile->range, start_ns,
                 end_ns);
}

static struct interrupt_place place_of(struct phases *phases, const struct writer *writer,
                                       const struct writer_run *run)
{
    struct interrupt_place place = {
        {NO_INDEX, run != NULL ? run->executor : writer->base, writer->thread},
        .first_level = run != NULL ? run->interrupts : 0};

    if (place.owner.executor != NO_INDEX) {
        const struct executor_state *state = phase_of(phases, place.owner.executor);

        place.is_in_run = state->phase == KYMO_PHASE_RUNNING;
        place.run_start_ns = state->since;
        /* It has been handed to another thread. */
        if (place.is_in_run && run == NULL)
            place = (struct interrupt_place){.owner = {NO_INDEX, NO_INDEX, writer->thread}};
    }
    return place;
}

void end_interrupts(struct phases *phases, struct writer *writer, uint32_t level, uint64_t ns,
                    const struct event *exit)
{
    interrupt_stack *open = &writer->open_interrupts;

    while (open->count > level) {
        uint32_t innermost = (uint32_t)open->count - 1;
        const struct writer_run *run = run_under(writer, innermost);
        struct interrupt_place place = place_of(phases, writer, run);

        if (place.owner.executor != NO_INDEX)
            recall_before_interrupt(phases, place.owner.executor,
                                    open->items[place.first_level].start_ns);
        if (run != NULL && run->interrupts == innermost)
            preempt(phases, run, open->items[innermost].start_ns, ns);
        if (phases->timeline != NULL)
            timeline_leave_interrupts(phases->timeline, open, innermost, place, ns, exit);
        open->count = innermost;
    }
}

void end_preempting_run(struct phases *phases, const struct writer *writer, uint32_t executor,
                        uint64_t ns)
{
    if (writer->runs.count < 2)
        return;

    const struct writer_run *inner = &writer->runs.items[writer->runs.count - 1];

    /* One in a handler is part of that interrupt's time. */
    if (inner->executor == executor && inner->interrupts == inner[-1].interrupts)
        preempt(phases, &inner[-1], inner->start_ns, ns);
}
