/*
 * Times functions from their entry and exit events. Each stack has a clock that runs only while its
 * owner does, so a function is not billed for the time that its task was switched out.
 */
#ifndef KYMO_HOST_PROFILE_CALLS_H
#define KYMO_HOST_PROFILE_CALLS_H

#include "host/decode/recording.h"
#include "host/profile/timeline.h"

struct call {
    uint32_t function;
    /* Where there is a timeline. */
    uint32_t lane;
    /* It is not a recursion, so its time counts towards the function's total. */
    bool is_outermost;
    uint64_t entered;
    uint64_t callee_ns;
};

/* Starts as zeros. */
struct call_stack {
    LIST(struct call) calls;
    /* Calls that were entered beyond the limits, and are billed to their caller. */
    uint64_t untracked;
};

struct call_tracker {
    struct profile *profile;
    /* May be NULL. */
    struct timeline *timeline;
    const struct metadata *metadata;
    struct id_map function_by_key;
    uint64_t open_calls;
    bool hit_limit;
};

/* The calls of `owner` begin at `owner_depth` of the stack. */
void enter_function(struct call_tracker *tracker, struct call_stack *stack,
                    const struct event *event, uint64_t clock, struct attribution owner,
                    size_t owner_depth);

/* Also ends the calls inside it, as after longjmp. False if the function was not open. */
bool exit_function(struct call_tracker *tracker, struct call_stack *stack,
                   const struct event *event, uint64_t clock);

/* Bills every open call for the part that was seen, up to `ns`, and frees the stack. */
void close_calls(struct call_tracker *tracker, struct call_stack *stack, uint64_t clock,
                 uint64_t ns);

/* Moves the calls from `depth` up onto another stack, with its own clock. */
void move_calls(struct call_stack *from, size_t depth, uint64_t from_clock, struct call_stack *to,
                uint64_t to_clock);

/* Adds the open functions to `out`, innermost first. */
void list_calls(const struct call_tracker *tracker, const struct call_stack *stack, code_list *out);

#endif
