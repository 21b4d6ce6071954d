/*
 * There are two kinds of evidence. The deepest word that changed between the copies was in a live
 * frame, so the calls above it are live. Below that only the code can tell. A function's next call
 * overwrites the return address of its last, so the thread can only have gone where the code leads
 * from that address without a call. And a thread that stalls is in a loop or a system call.
 *
 * kymo copies the stack twice, half a millisecond or more apart. It keeps the return addresses that
 * chain up to the thread's first function and agree with the code of each call. Then it judges
 * which are live:
 *
 * - A word changed between the copies: The calls above it are live.
 * - After a call, a function can neither loop nor return without making another: That call is live,
 *   since the next would have overwritten its return address.
 * - Neither, as in a loop in registers or a long system call: The stack ends at what is common to
 *   all places where the code lets a thread stay.
 */
/* Judges which of the calls in a running thread's stack are live, without its registers. */
#include "host/sampler/call_tree.h"
#include "host/symbols/x86_code.h"

#define MAY_STAY (REACH_LOOP | REACH_UNKNOWN)

/* Where the thread is taken to be. */
struct position {
    /* The innermost live call, or NO_INDEX if there is no answer. */
    uint32_t call;
    /* The function that it entered, or 0 if that is not known. */
    uint64_t function;
};

static const struct position nowhere = {NO_INDEX, 0};

struct inference {
    struct call_tree tree;
    struct code_map *map;
    /* Recursion repeats the same few addresses. */
    struct id_map reach_by_address;
};

static const struct stacked_call *call_of(const struct inference *inference, uint32_t index)
{
    return &inference->tree.calls.items[index];
}

static bool reaches(struct inference *inference, uint64_t address, unsigned wanted)
{
    if (address == 0)
        return false;

    uint32_t reach = id_map_get(&inference->reach_by_address, address);

    if (reach == NO_INDEX) {
        reach = find_reach(inference->tree.source, address, false);
        id_map_put(&inference->reach_by_address, address, reach);
    }
    return (reach & wanted) != 0;
}

static const struct code_file *file_of(const struct inference *inference, uint64_t address)
{
    const struct code_range *range = code_map_find(inference->map, address);

    return range != NULL ? range->file : NULL;
}

static bool is_runtime(const struct inference *inference, uint64_t address)
{
    const struct code_file *file = file_of(inference, address);

    return file != NULL && file->is_runtime;
}

static struct position in_callee(const struct inference *inference, uint32_t index)
{
    return (struct position){index, call_of(inference, index)->target};
}

static struct position in_caller(const struct inference *inference, uint32_t index)
{
    return (struct position){call_of(inference, index)->caller,
                             call_of(inference, index)->function};
}

/* The call on the way to `position` that was made by the function which `outer` entered. */
static uint32_t call_under(const struct inference *inference, struct position position,
                           uint32_t outer)
{
    uint32_t index = position.call;

    while (index != NO_INDEX && call_of(inference, index)->caller != outer)
        index = call_of(inference, index)->caller;
    return index;
}

static bool is_within(const struct inference *inference, struct position position, uint32_t outer)
{
    return position.call == outer || call_under(inference, position, outer) != NO_INDEX;
}

/* What is live whichever of the two is right. */
static struct position common_part(const struct inference *inference, struct position one,
                                   struct position other)
{
    while (one.call != other.call) {
        struct position *deeper = one.call > other.call ? &one : &other;

        *deeper = in_caller(inference, deeper->call);
        if (deeper->call == NO_INDEX)
            return nowhere;
    }
    return one.function == other.function ? one : in_callee(inference, one.call);
}

/* The function that made the call may since have returned, and been entered again. */
static bool may_start_over(struct inference *inference, uint32_t index, unsigned wanted)
{
    const struct stacked_call *call = call_of(inference, index);

    return reaches(inference, call->return_address, REACH_RETURN) &&
           reaches(inference, call->function, wanted);
}

/* A loop that makes the call again, as one over events does, is no sign that the call is over. */
static bool may_stay_in_caller(struct inference *inference, uint32_t index)
{
    uint64_t address = call_of(inference, index)->return_address;

    return (reaches(inference, address, REACH_LOOP) &&
            !reaches(inference, address, REACH_SAME_CALL)) ||
           may_start_over(inference, index, REACH_LOOP);
}

/* Only the program's own calls count, since the C library's leave most of the litter. */
static struct position place_to_stay(struct inference *inference, uint32_t index,
                                     struct position deeper)
{
    const struct stacked_call *call = call_of(inference, index);
    bool is_own = !is_runtime(inference, call->function);
    bool is_new = deeper.call == NO_INDEX || !is_within(inference, deeper, index);

    if (is_own && may_stay_in_caller(inference, index))
        return in_caller(inference, index);
    if (is_new && (reaches(inference, call->target, REACH_STACK_SWITCH) ||
                   (is_own && (is_runtime(inference, call->target) ||
                               reaches(inference, call->target, MAY_STAY)))))
        return in_callee(inference, index);
    return nowhere;
}

/* The program's innermost call through a pointer on the way there, or 0. */
static uint32_t find_dispatch(const struct inference *inference, struct position position)
{
    for (uint32_t index = position.call; index != NO_INDEX;) {
        const struct stacked_call *call = call_of(inference, index);

        index = call->caller;
        if (index != NO_INDEX && !call->is_entered_directly &&
            !is_runtime(inference, call_of(inference, index)->function))
            return index;
    }
    return 0;
}

static bool is_candidate(const struct inference *inference, uint32_t index, uint32_t live)
{
    return call_of(inference, index)->caller != NO_INDEX &&
           (live == NO_INDEX || is_within(inference, in_callee(inference, index), live));
}

/* The deepest call under `live` after which its function could neither stay nor return unseen. */
static uint32_t find_unfinished_call(struct inference *inference, uint32_t live)
{
    for (uint32_t index = (uint32_t)inference->tree.calls.count; index-- > live + 1;) {
        const struct stacked_call *call = call_of(inference, index);
        const struct code_file *file = file_of(inference, call->function);

        if (file != NULL && !file->is_runtime && is_candidate(inference, index, live) &&
            !reaches(inference, call->return_address, MAY_STAY | REACH_RETURN))
            return index;
    }
    return live;
}

/*
 * Takes what is common to all places where the thread could stay, under the `live` call if there is
 * one. The callers of the deepest one's handler do not count, since some loop there would always
 * do.
 */
static struct position guess_by_code(struct inference *inference, uint32_t live)
{
    struct position found = nowhere;
    uint32_t dispatch = 0;

    for (uint32_t index = (uint32_t)inference->tree.calls.count; index-- > live + 1;) {
        if (!is_candidate(inference, index, live) ||
            (index <= dispatch && is_within(inference, found, index)))
            continue;

        struct position other = place_to_stay(inference, index, found);

        if (other.call == NO_INDEX)
            continue;
        if (found.call == NO_INDEX || index <= dispatch)
            dispatch = find_dispatch(inference, in_callee(inference, index));
        found = found.call == NO_INDEX ? other : common_part(inference, found, other);
    }
    return found;
}

/* A loop of short calls can leave the same words each time. */
static struct position find_repeated_call(const struct inference *inference, uint32_t live)
{
    for (uint32_t index = (uint32_t)inference->tree.calls.count; index-- > live + 1;) {
        const struct stacked_call *call = call_of(inference, index);

        if (is_candidate(inference, index, live) && !is_runtime(inference, call->function) &&
            (find_reach(inference->tree.source, call->return_address, true) &
             (REACH_SAME_CALL | REACH_UNKNOWN)) != 0)
            return in_caller(inference, index);
    }
    return nowhere;
}

/* A JIT compiler's loops call its runtime now and then, so nothing under them is to be trusted. */
static struct position above_generated_calls(const struct inference *inference,
                                             struct position position, uint32_t live)
{
    for (uint32_t index = position.call; index != NO_INDEX && index != live;
         index = call_of(inference, index)->caller) {
        if (file_of(inference, call_of(inference, index)->function) == NULL)
            return in_caller(inference, index);
    }
    return position;
}

/*
 * What the loop's own wait leaves behind fits any call through a pointer that the loop makes next.
 * A program seldom calls the C library or kymo in that way.
 */
static bool is_litter(const struct inference *inference, uint32_t index)
{
    const struct stacked_call *call = call_of(inference, index);

    for (; call->caller != NO_INDEX && is_runtime(inference, call->function);
         call = call_of(inference, call->caller)) {
        const struct stacked_call *caller = call_of(inference, call->caller);

        if (!call->is_entered_directly && caller->caller != NO_INDEX &&
            !is_runtime(inference, caller->function))
            return true;
    }
    return false;
}

/* What is under a call that changed may be a mix of two moments, so it is left out. */
static struct position settled_part(const struct inference *inference, uint32_t innermost)
{
    const struct stack_copies *copies = inference->tree.copies;
    struct position position = in_callee(inference, innermost);

    for (uint32_t index = innermost; index != NO_INDEX; index = call_of(inference, index)->caller) {
        size_t slot = call_of(inference, index)->slot;

        if (copies->before[slot] != copies->after[slot])
            position = in_caller(inference, index);
    }
    return position;
}

static struct position find_position(struct inference *inference)
{
    const struct stack_copies *copies = inference->tree.copies;
    size_t change = 0;

    while (change < copies->count && copies->before[change] == copies->after[change])
        change++;
    call_tree_extend(&inference->tree, change);

    uint32_t live = (uint32_t)inference->tree.calls.count - 1;

    while (live != NO_INDEX && is_litter(inference, live))
        live--;

    struct position known = live != NO_INDEX ? settled_part(inference, live) : nowhere;

    if (known.call != live)
        return known;

    /* The word's own function may not be what wrote it: a callee can, through a pointer. */
    call_tree_extend(&inference->tree, 0);

    uint32_t unfinished = find_unfinished_call(inference, live);
    struct position guess = guess_by_code(inference, unfinished);

    if (guess.call == NO_INDEX)
        guess = find_repeated_call(inference, unfinished);
    if (guess.call == NO_INDEX)
        return unfinished != NO_INDEX ? in_callee(inference, unfinished) : nowhere;
    guess = above_generated_calls(inference, guess, unfinished);

    /* But if that function can be at work by itself, it most likely is. */
    uint32_t next =
        live != NO_INDEX && unfinished == live ? call_under(inference, guess, live) : NO_INDEX;

    if (next != NO_INDEX &&
        (reaches(inference, call_of(inference, next)->return_address, REACH_UNKNOWN) ||
         may_start_over(inference, next, MAY_STAY | REACH_RETURN)))
        return in_caller(inference, next);
    return guess;
}

bool infer_stack(const struct unwind_source *source, struct code_map *map,
                 const struct stack_copies *copies, struct backtrace *trace)
{
    struct inference inference = {
        .tree = {.source = source, .copies = copies, .jumps = &map->jumps}, .map = map};
    struct position position = find_position(&inference);

    if (position.call == NO_INDEX || reaches(&inference, position.function, REACH_STACK_SWITCH))
        position = nowhere;
    if (position.function != 0)
        LIST_ADD(trace->frames)->address = position.function;
    for (; position.call != NO_INDEX && trace->frames.count < BACKTRACE_MAX;
         position.call = call_of(&inference, position.call)->caller) {
        const struct stacked_call *call = call_of(&inference, position.call);

        *LIST_ADD(trace->frames) = (struct native_frame){
            call->return_address - 1, copies->start + 8 * (call->slot + 1), .has_rule = true};
    }
    trace->is_whole = position.call == NO_INDEX;
    call_tree_free(&inference.tree);
    id_map_free(&inference.reach_by_address);
    return position.function != 0;
}
