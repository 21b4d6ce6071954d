/* Chooses the few stacks that best represent a stall's samples. */
#include "host/model/stall.h"

#include "host/util/id_map.h"

#include <string.h>

/* The trunk is the outer frames that at least this much of the time has in common. */
#define TRUNK_PERCENT 80u

/* A branch needs this share of the time, in a stall with at least this many samples. */
#define BRANCH_PERCENT 20u
#define BRANCH_SAMPLES_MIN 8u

#define NO_FUNCTION UINT64_MAX

/* A bit for each of a stall's samples. */
typedef uint64_t sample_set;

static sample_set all_samples(const struct stall *stall)
{
    return stall->samples.count < STALL_SAMPLES_MAX ? (UINT64_C(1) << stall->samples.count) - 1
                                                    : UINT64_MAX;
}

/* The samples are sorted heaviest first. */
static const struct sample *heaviest_sample(const struct stall *stall, sample_set set)
{
    return &stall->samples.items[__builtin_ctzll(set)];
}

static uint64_t weight_of(const struct stall *stall, sample_set set)
{
    uint64_t weight_ns = 0;

    for (; set != 0; set &= set - 1)
        weight_ns += heaviest_sample(stall, set)->weight_ns;
    return weight_ns;
}

/* The heaviest subset whose samples have the same key. */
static sample_set heaviest_subset(const struct stall *stall, sample_set set, const uint64_t *keys)
{
    sample_set heaviest = 0;

    while (set != 0) {
        uint64_t key = keys[__builtin_ctzll(set)];
        sample_set subset = 0;

        for (size_t i = 0; i < stall->samples.count; i++)
            subset |= (set >> i & (keys[i] == key)) << i;
        if (heaviest == 0 || weight_of(stall, subset) > weight_of(stall, heaviest))
            heaviest = subset;
        set &= ~subset;
    }
    return heaviest;
}

static uint64_t function_at_depth(const struct stack *stack, uint32_t depth)
{
    return depth < stack->count ? outer_frame(stack, depth)->function_id : NO_FUNCTION;
}

/*
 * Goes from the outermost frame inwards, always to the function that has the most time. `trunk`
 * gets the samples that share the trunk of the result.
 */
static const struct stack *find_typical(const struct stall *stall, sample_set set,
                                        sample_set *trunk)
{
    uint64_t keys[STALL_SAMPLES_MAX] = {0};
    uint64_t whole_ns = 0;
    uint32_t trunk_size = 0;
    frame_list frames = {0};

    for (uint32_t depth = 0;; depth++) {
        for (size_t i = 0; i < stall->samples.count; i++)
            keys[i] = function_at_depth(stall->samples.items[i].stack, depth);
        set = heaviest_subset(stall, set, keys);
        if (keys[__builtin_ctzll(set)] == NO_FUNCTION)
            break;
        /* Truncated stacks begin elsewhere, and do not count against the trunk. */
        whole_ns = depth == 0 ? weight_of(stall, set) : whole_ns;
        if (weight_of(stall, set) >= whole_ns / 100 * TRUNK_PERCENT) {
            trunk_size = depth + 1;
            *trunk = set;
        }
    }

    /* A stack that is certain is better than a heavier one that is not. */
    sample_set certain = set;

    while (certain != 0 && stack_has(heaviest_sample(stall, certain)->stack, STACK_IS_UNCERTAIN))
        certain &= certain - 1;

    const struct stack *best = heaviest_sample(stall, certain != 0 ? certain : set)->stack;

    add_frames(&frames, whole_stack(best), 0);
    return stack_make(frames, best->flags, best->count - trunk_size);
}

/* Returns the samples of the system call with the most time. "No call" competes as one too. */
static sample_set in_main_call(const struct stall *stall, sample_set set)
{
    uint64_t calls[STALL_SAMPLES_MAX] = {0};

    for (size_t i = 0; i < stall->samples.count; i++)
        calls[i] = hash_text(0, stall->samples.items[i].call.text);
    return heaviest_subset(stall, set, calls);
}

void choose_typical_stack(struct stall *stall)
{
    sample_set set = 0;

    /* A blocked stall takes only blocked samples, and a computing stall only the others. */
    for (size_t i = 0; i < stall->samples.count; i++) {
        if (stall->cause == CAUSE_DESCHEDULED ||
            (stall->samples.items[i].state == CAUSE_BLOCKED) == (stall->cause == CAUSE_BLOCKED))
            set |= UINT64_C(1) << i;
    }
    if (set == 0)
        return;
    if (stall->cause == CAUSE_BLOCKED) {
        set = in_main_call(stall, set);
        stall->call = heaviest_sample(stall, set)->call;
    }
    stack_release(stall->stack);
    stall->stack = find_typical(stall, set, &(sample_set){0});
}

size_t find_branches(const struct stall *stall, struct branch branches[BRANCHES_MAX])
{
    if (stall->sample_count < BRANCH_SAMPLES_MIN || stall->samples.count == 0)
        return 0;

    sample_set rest = 0;
    const struct stack *typical = find_typical(stall, all_samples(stall), &rest);
    uint32_t depth = trunk_depth(typical);
    uint64_t least_ns = weight_of(stall, all_samples(stall)) / 100 * BRANCH_PERCENT;
    uint64_t keys[STALL_SAMPLES_MAX] = {0};
    size_t count = 0;
    bool has_any_entry = false;

    stack_release(typical);
    /* Computing inside the C library counts as the work of the function that called it. */
    for (size_t i = 0; i < stall->samples.count; i++) {
        const struct sample *sample = &stall->samples.items[i];

        keys[i] = function_at_depth(sample->stack, depth);
        if (keys[i] != NO_FUNCTION && sample->state != CAUSE_BLOCKED &&
            (outer_frame(sample->stack, depth)->flags & FRAME_IS_RUNTIME) != 0)
            keys[i] = NO_FUNCTION;
    }
    for (sample_set set; count < BRANCHES_MAX && rest != 0; rest &= ~set) {
        set = heaviest_subset(stall, rest, keys);
        if (weight_of(stall, set) < least_ns)
            break;

        const struct stack *stack = find_typical(stall, set, &(sample_set){0});
        bool has_entry = keys[__builtin_ctzll(set)] != NO_FUNCTION;

        has_any_entry |= has_entry;
        branches[count++] = (struct branch){weight_of(stall, set),
                                            heaviest_sample(stall, in_main_call(stall, set))->call,
                                            stack, has_entry ? outer_frame(stack, depth) : NULL};
    }
    while (!has_any_entry && count > 0)
        stack_release(branches[--count].stack);
    return count;
}
