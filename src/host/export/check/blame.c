/* Chooses the frames to blame for a stall, which are also those that would allow it. */
#include "host/export/check/check.h"

#include "host/util/text.h"

#include <stdlib.h>
#include <string.h>

/* The stack of the heaviest branch, or else the typical one. The caller releases it. */
static const struct stack *main_stack(struct stall *stall)
{
    struct branch branches[BRANCHES_MAX];
    size_t count = find_branches(stall, branches);

    for (size_t i = 1; i < count; i++)
        stack_release(branches[i].stack);
    if (count != 0)
        return branches[0].stack;
    /* With this cause, samples of every state count. */
    stall->cause = CAUSE_DESCHEDULED;
    choose_typical_stack(stall);
    return stack_retain(stall->stack);
}

/*
 * The program's innermost frame in the trunk, or NULL. Without a name, the innermost of all is an
 * address that differs in each sample, so the call that led to it is taken.
 */
static const struct frame *frame_to_blame(const struct stack *stack)
{
    for (uint32_t i = stack->varying; i < stack->count; i++) {
        if ((stack->unfolded != NULL || is_own_frame(stack->frames[i])) &&
            (i != 0 || stack->frames[i]->function != NULL))
            return stack->frames[i];
    }
    return NULL;
}

/* Whether the name that allows this frame also allows one of the stack. */
static bool has_frame(const struct stack *stack, const struct frame *frame)
{
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *other = stack->frames[i];

        if (frame->function != NULL && other->function != NULL
                ? strcmp(frame->function, other->function) == 0
                : frame->hash == other->hash)
            return true;
    }
    return false;
}

/* Removes the samples that have the frame, and returns their time. */
static uint64_t remove_samples(struct stall *stall, const struct frame *frame)
{
    uint64_t removed_ns = 0;
    size_t kept = 0;

    for (size_t i = 0; i < stall->samples.count; i++) {
        struct sample sample = stall->samples.items[i];

        if (has_frame(sample.stack, frame)) {
            removed_ns += sample.weight_ns;
            stack_release(sample.stack);
        } else {
            stall->samples.items[kept++] = sample;
        }
    }
    stall->samples.count = kept;
    return removed_ns;
}

void blame_frames(struct stall *rest, uint64_t excess_ns, struct failing_group *group)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    while (excess_ns != 0 && rest->samples.count != 0) {
        const struct stack *stack = main_stack(rest);
        const struct frame *frame = frame_to_blame(stack);

        *LIST_ADD(group->stacks) = stack;
        if (frame == NULL)
            break;

        char *name = name_to_allow(frame);

        print_allow_option(name, out);
        free(name);
        excess_ns = earlier_by(excess_ns, remove_samples(rest, frame));
    }
    group->options = text_buffer_close(&buffer);
    group->needs_task = excess_ns != 0;
    if (!group->needs_task)
        return;
    free(group->options);
    print_allow_option(group->task, text_buffer_open(&buffer));
    group->options = text_buffer_close(&buffer);
}
