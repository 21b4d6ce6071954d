#include "host/sampler/samples.h"

#include "format/monotonic.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* A set of samples is a word with a bit for each. */
#define SAMPLES_KEPT 48u

/* The trunk is the frames that at least this much of the time has in common. */
#define TRUNK_PERCENT 80u

static void free_sample(struct stack_sample *sample)
{
    free(sample->frames.items);
    stall_stack_free(&sample->named);
}

/* Of the two neighbours that stand for the least time, the heavier stands for both. */
static void merge_lightest(struct samples *samples)
{
    struct stack_sample *end = samples->list.items + samples->list.count;
    struct stack_sample *pair = samples->list.items;

    for (struct stack_sample *next = pair + 1; next + 1 < end; next++) {
        if (next[0].weight_ns + next[1].weight_ns < pair[0].weight_ns + pair[1].weight_ns)
            pair = next;
    }

    bool keeps_second = pair[1].weight_ns > pair[0].weight_ns;
    struct stack_sample *dropped = &pair[!keeps_second];

    pair[keeps_second].weight_ns += dropped->weight_ns;
    free_sample(dropped);
    memmove(dropped, dropped + 1, (size_t)(end - dropped - 1) * sizeof *dropped);
    samples->list.count--;
}

void add_sample(struct samples *samples, struct stack_sample sample)
{
    if (sample.frames.count == 0) {
        free_sample(&sample);
        return;
    }
    /* A call that a stop has interrupted goes on under this number. */
    if (sample.call == SYS_restart_syscall && samples->list.count != 0 &&
        samples->list.items[samples->list.count - 1].call != NO_CALL)
        sample.call = samples->list.items[samples->list.count - 1].call;
    if (samples->list.count == SAMPLES_KEPT)
        merge_lightest(samples);
    *LIST_ADD(samples->list) = sample;
    samples->taken++;
}

void drop_samples_after(struct samples *samples, uint64_t ns)
{
    while (samples->list.count > 0 && samples->list.items[samples->list.count - 1].taken_ns > ns) {
        free_sample(&samples->list.items[--samples->list.count]);
        samples->taken--;
    }
}

static void name_next_frame(struct stack_sample *sample)
{
    static char generated[] = "[generated code]";
    struct sampled_frame frame = sample->frames.items[sample->named_count++];
    const struct stall_stack *place =
        frame.file != NULL ? name_place(frame.file, frame.address, frame.is_function) : NULL;
    size_t count = place != NULL ? place->frames.count : 1;

    if (sample->named.frames.count + count > STALL_FRAMES_MAX) {
        sample->named_count = sample->frames.count;
        sample->is_whole = false;
        return;
    }
    for (size_t i = 0; i < count; i++)
        add_stall_frame(&sample->named, place != NULL ? place->frames.items[i]
                                                      : (struct stall_frame){generated, 0, false});
}

bool name_samples(struct samples *samples, uint64_t deadline_ns)
{
    for (size_t i = 0; i < samples->list.count; i++) {
        struct stack_sample *sample = &samples->list.items[i];

        while (sample->named_count < sample->frames.count) {
            if (monotonic_ns() > deadline_ns)
                return false;
            name_next_frame(sample);
        }
    }
    return true;
}

static uint64_t weight_of(const struct samples *samples, uint64_t set)
{
    uint64_t weight = 0;

    for (size_t i = 0; i < samples->list.count; i++)
        weight += (set >> i & 1) * (samples->list.items[i].weight_ns + 1);
    return weight;
}

/* The heaviest part of `set` whose samples have the same key. */
static uint64_t heaviest_part(const struct samples *samples, uint64_t set, const uint64_t *keys)
{
    uint64_t heaviest = 0;

    while (set != 0) {
        uint64_t key = keys[__builtin_ctzll(set)];
        uint64_t part = 0;

        for (size_t i = 0; i < samples->list.count; i++)
            part |= (set >> i & (keys[i] == key)) << i;
        if (weight_of(samples, part) > weight_of(samples, heaviest))
            heaviest = part;
        set &= ~part;
    }
    return heaviest;
}

/* A stack of one kind would mislead as that of the other, so it is none rather than that. */
static uint64_t samples_of_cause(const struct samples *samples, enum stall_cause cause)
{
    uint64_t calls[SAMPLES_KEPT] = {0};
    uint64_t set = 0;

    for (size_t i = 0; i < samples->list.count; i++) {
        const struct stack_sample *sample = &samples->list.items[i];

        calls[i] = (uint64_t)sample->call;
        if (cause == CAUSE_DESCHEDULED ||
            (sample->activity == ACTIVITY_ASLEEP) == (cause == CAUSE_BLOCKED))
            set |= UINT64_C(1) << i;
    }
    return cause == CAUSE_BLOCKED ? heaviest_part(samples, set, calls) : set;
}

/* The first that is certain, or else the first. */
static const struct stack_sample *best_of(const struct samples *samples, uint64_t set)
{
    for (size_t i = 0; i < samples->list.count; i++) {
        if ((set >> i & 1) != 0 && !samples->list.items[i].is_uncertain)
            return &samples->list.items[i];
    }
    return &samples->list.items[__builtin_ctzll(set)];
}

/* Goes from the outermost frame inwards, always to the function that has the most time. */
static const struct stack_sample *find_typical(const struct samples *samples, uint64_t set,
                                               size_t *trunk)
{
    uint64_t keys[SAMPLES_KEPT] = {0};
    uint64_t whole = 0;

    for (size_t depth = 1;; depth++) {
        for (size_t i = 0; i < samples->list.count; i++) {
            const struct stall_stack *stack = &samples->list.items[i].named;

            keys[i] = depth <= stack->frames.count
                          ? stack->frames.items[stack->frames.count - depth].function
                          : UINT64_MAX;
        }
        set = heaviest_part(samples, set, keys);
        if (keys[__builtin_ctzll(set)] == UINT64_MAX)
            return best_of(samples, set);
        /* Stacks that were cut short begin elsewhere, and do not count against the trunk. */
        whole = depth == 1 ? weight_of(samples, set) : whole;
        if (weight_of(samples, set) >= whole / 100 * TRUNK_PERCENT)
            *trunk = depth;
    }
}

struct explanation explain_samples(struct samples *samples, enum stall_cause cause)
{
    struct explanation why = {.cause = cause};
    uint64_t set = samples_of_cause(samples, cause);
    size_t trunk = 0;

    if (set == 0)
        return why;
    name_samples(samples, UINT64_MAX);

    const struct stack_sample *typical = find_typical(samples, set, &trunk);

    for (size_t i = 0; i < typical->named.frames.count; i++)
        add_stall_frame(&why.stack, typical->named.frames.items[i]);
    why.stack.passing_frames = (uint32_t)(why.stack.frames.count - trunk);
    why.stack.is_truncated = !typical->is_whole;
    why.stack.is_uncertain = typical->is_uncertain;
    if (cause == CAUSE_BLOCKED)
        name_call(&why, typical->call);
    return why;
}

void samples_free(struct samples *samples)
{
    for (size_t i = 0; i < samples->list.count; i++)
        free_sample(&samples->list.items[i]);
    free(samples->list.items);
}
