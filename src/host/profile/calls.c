/*
 * Times functions from their entry and exit events. Each stack has a clock that stops while it is
 * switched out.
 */
#include "host/profile/tracker.h"

#include <stdlib.h>

#define DEPTH_MAX 1024u
#define OPEN_CALLS_MAX 500000u
#define FUNCTIONS_MAX 100000u

static uint32_t find_function(const struct call_tracker *tracker, const struct event *event)
{
    return id_map_get(&tracker->function_by_key,
                      code_key(tracker->metadata, event->data, event->ns));
}

static uint32_t open_function(struct call_tracker *tracker, const struct event *event)
{
    struct profile *profile = tracker->profile;
    uint32_t index = find_function(tracker, event);

    if (index == NO_INDEX && profile->functions.count < FUNCTIONS_MAX) {
        index = (uint32_t)profile->functions.count;
        LIST_ADD(profile->functions)->code = (struct code_point){event->data, event->ns};
        id_map_put(&tracker->function_by_key, code_key(tracker->metadata, event->data, event->ns),
                   index);
    }
    return index;
}

/* The depth of the function's innermost open call, counted from 1, or 0. */
static size_t depth_of(const struct call_stack *stack, uint32_t function)
{
    size_t depth = stack->calls.count;

    while (depth > 0 && stack->calls.items[depth - 1].function != function)
        depth--;
    return depth;
}

void enter_function(struct call_tracker *tracker, struct call_stack *stack,
                    const struct event *event, uint64_t clock, struct attribution owner,
                    size_t owner_depth)
{
    uint32_t function = open_function(tracker, event);

    if (function != NO_INDEX && is_in_range(tracker->profile->range, event->ns))
        tracker->profile->functions.items[function].calls++;
    if (function == NO_INDEX || stack->untracked != 0 || stack->calls.count >= DEPTH_MAX ||
        tracker->open_calls == OPEN_CALLS_MAX) {
        tracker->hit_limit = true;
        stack->untracked++;
        return;
    }

    struct call call = {function, NO_INDEX, depth_of(stack, function) == 0, clock, 0};
    size_t depth = stack->calls.count;

    if (tracker->timeline != NULL)
        call.lane = timeline_enter_call(
            tracker->timeline, depth > owner_depth ? stack->calls.items[depth - 1].lane : NO_INDEX,
            owner, event->ns);
    *LIST_ADD(stack->calls) = call;
    tracker->open_calls++;
}

static void end_call(struct call_tracker *tracker, struct call_stack *stack, uint64_t clock,
                     uint64_t ns, bool has_exit)
{
    const struct call *call = &stack->calls.items[--stack->calls.count];
    struct function *function = &tracker->profile->functions.items[call->function];
    /* Two processors that disagree a little can make one thread's clock seem to go back. */
    uint64_t length = clock - call->entered <= INT64_MAX ? clock - call->entered : 0;

    function->self_ns += length > call->callee_ns ? length - call->callee_ns : 0;
    if (call->is_outermost)
        function->total_ns += length;
    if (stack->calls.count > 0)
        stack->calls.items[stack->calls.count - 1].callee_ns += length;
    tracker->open_calls--;
    if (tracker->timeline != NULL)
        timeline_leave_call(tracker->timeline,
                            (struct slice){.kind = SLICE_CALL,
                                           .end_ns = ns,
                                           .is_partial = !has_exit,
                                           .call = {function->code, call->function, call->lane}});
}

bool exit_function(struct call_tracker *tracker, struct call_stack *stack,
                   const struct event *event, uint64_t clock)
{
    if (stack->untracked != 0) {
        stack->untracked--;
        return true;
    }

    size_t depth = depth_of(stack, find_function(tracker, event));

    while (depth > 0 && stack->calls.count >= depth)
        end_call(tracker, stack, clock, event->ns, stack->calls.count == depth);
    return depth > 0;
}

void close_calls(struct call_tracker *tracker, struct call_stack *stack, uint64_t clock,
                 uint64_t ns)
{
    while (stack->calls.count > 0)
        end_call(tracker, stack, clock, ns, false);
    free(stack->calls.items);
    *stack = (struct call_stack){0};
}

void move_calls(struct call_stack *from, size_t depth, uint64_t from_clock, struct call_stack *to,
                uint64_t to_clock)
{
    if (depth >= from->calls.count)
        return;

    uint64_t so_far = from_clock - from->calls.items[depth].entered;

    /* The elapsed part belongs to the old caller, not to the new one. Both sums may wrap. */
    if (depth > 0)
        from->calls.items[depth - 1].callee_ns += so_far;
    if (to->calls.count > 0)
        to->calls.items[to->calls.count - 1].callee_ns -= so_far;
    for (size_t i = depth; i < from->calls.count; i++) {
        struct call call = from->calls.items[i];

        call.entered += to_clock - from_clock;
        *LIST_ADD(to->calls) = call;
    }
    from->calls.count = depth;
    to->untracked += from->untracked;
    from->untracked = 0;
}

void list_calls(const struct call_tracker *tracker, const struct call_stack *stack, code_list *out)
{
    for (size_t depth = stack->calls.count; depth-- > 0;)
        *LIST_ADD(*out) =
            tracker->profile->functions.items[stack->calls.items[depth].function].code;
}
