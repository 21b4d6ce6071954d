#include "host/model/stall_time.h"

#include <stdlib.h>

/* Only the outer `depth` frames of the stack are given. */
static void give(struct stall_share share, const struct stack *stack, uint32_t depth,
                 share_taker *take, void *context)
{
    frame_list frames = {0};
    bool has_scripts = false;

    for (uint32_t i = 0; i < depth; i++)
        has_scripts |= outer_frame(stack, i)->language != LANGUAGE_NATIVE;
    for (uint32_t i = 0; i < depth; i++) {
        const struct frame *frame = outer_frame(stack, i);

        if (!has_scripts || frame->language != LANGUAGE_NATIVE ||
            (frame->flags & FRAME_IS_RUNTIME) == 0)
            *LIST_ADD(frames) = frame;
    }
    share.frames = frames.items;
    share.frame_count = frames.count;
    if (share.ns != 0)
        take(context, &share);
    free(frames.items);
}

void split_stall_time(const struct profile *profile, const struct stall *stall, share_taker *take,
                      void *context)
{
    uint64_t left_ns = stall->run.duration_ns;
    uint64_t weight_left = 0;

    for (size_t i = 0; i < stall->samples.count; i++)
        weight_left += stall->samples.items[i].weight_ns;
    for (size_t i = 0; i < stall->samples.count; i++) {
        const struct sample *sample = &stall->samples.items[i];
        const struct stack *stack = whole_stack(sample->stack);
        uint64_t ns = share_of(left_ns, sample->weight_ns, weight_left);

        give((struct stall_share){profile, stall, sample->state, sample->call.text, .ns = ns},
             stack, stack_depth(stack), take, context);
        left_ns -= ns;
        weight_left -= sample->weight_ns;
    }
    /* A stall that was not sampled has no stack, and one of version 1.0 has just one. */
    give((struct stall_share){profile, stall, stall->cause, stall->call.text, .ns = left_ns},
         stall->stack, stack_depth(stall->stack), take, context);
}

void split_dropped_time(const struct profile *profile, share_taker *take, void *context)
{
    for (size_t i = 0; profile->stall_count > profile->stalls.count && i < profile->groups.count;
         i++) {
        const struct stall *longest = &profile->groups.items[i].longest;
        uint64_t ns = profile->groups.items[i].total_ns;

        for (size_t j = 0; j < profile->stalls.count; j++) {
            const struct stall *kept = &profile->stalls.items[j];

            if (kept->run.task == longest->run.task && are_alike(kept, longest))
                ns = earlier_by(ns, kept->run.duration_ns);
        }
        give((struct stall_share){profile, longest, longest->cause, longest->call.text, .ns = ns},
             longest->stack, trunk_depth(longest->stack), take, context);
    }
}

void walk_stall_time(const struct profile *first, share_taker *take, void *context)
{
    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        for (size_t i = 0; i < profile->stalls.count; i++)
            split_stall_time(profile, &profile->stalls.items[i], take, context);
        split_dropped_time(profile, take, context);
    }
}
