/* The table of interrupts. */
#include "host/profile/tracker.h"

#include <inttypes.h>

#define INTERRUPTS_MAX 4096u

uint32_t interrupt_row(struct analysis *analysis, uint64_t vector)
{
    struct profile *profile = &analysis->profile;
    uint32_t index = id_map_get(&analysis->interrupt_by_vector, vector);

    if (index != NO_INDEX || profile->interrupts.count == INTERRUPTS_MAX)
        return index != NO_INDEX ? index : INTERRUPTS_MAX - 1;

    const char *name = label_of(&analysis->recording->metadata.kernel.interrupt_names, vector);

    index = (uint32_t)profile->interrupts.count;
    id_map_put(&analysis->interrupt_by_vector, vector, index);
    *LIST_ADD(profile->interrupts) = (struct interrupt){
        vector, .name = index == INTERRUPTS_MAX - 1 ? copy_text("(other)")
                        : name != NULL              ? copy_text(name)
                                                    : format_text("interrupt %" PRIu64, vector)};
    return index;
}

void count_interrupts(struct analysis *analysis, const interrupt_stack *stack, uint32_t level,
                      uint64_t ns, const struct event *exit)
{
    for (size_t i = level; i < stack->count; i++) {
        const struct open_interrupt *open = &stack->items[i];

        if ((exit != NULL || !open->is_implied) &&
            reaches_into(analysis->profile.range, open->start_ns, ns))
            count_interrupt(analysis, open->is_implied ? exit->data : open->vector, open->own_ns);
    }
}

void finish_interrupts(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    const struct metadata *metadata = &recording->metadata;
    struct profile *profile = &analysis->profile;

    profile->interrupts_span_ns = profile->duration_ns;
    if (metadata->kernel.interrupts.count == 0 || profile->is_filtered)
        return;
    profile->interrupts_span_ns = earlier_by(metadata->process.end_ns, metadata->process.start_ns);
    for (size_t i = 0; i < metadata->kernel.interrupts.count; i++) {
        const struct kymo_usage *usage = &metadata->kernel.interrupts.items[i];
        uint32_t index = interrupt_row(analysis, usage->vector - 1);
        struct interrupt *interrupt = &profile->interrupts.items[index];

        /* The table leaves out a handler in which the kernel switches tasks. */
        if (usage->count < interrupt->count)
            continue;
        interrupt->count = usage->count;
        interrupt->total_ns = ticks_to_ns(recording, usage->ticks);
        interrupt->max_ns = ticks_to_ns(recording, usage->longest);
    }
}
