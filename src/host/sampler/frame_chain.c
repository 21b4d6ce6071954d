/*
 * Infers the stack of a running thread from its frame pointers, for V8, whose code has no rules for
 * unwinding. The frames of calls that are over stay in memory, so saved frame pointers form a tree.
 * A new call overwrites all of its caller's older calls that lay above it, so the highest is the
 * latest. Whether the latest call is over can only be told from what changed, and from the code.
 */
#include "host/sampler/call_tree.h"
#include "host/symbols/x86_code.h"

#include <stdlib.h>

/* A JavaScript frame is at least this many frames from the start of any chain. */
#define LEAST_DEPTH 2u

#define STEPS_MAX 64u
#define TOP_BYTES 512u

struct chain {
    const struct unwind_source *source;
    const struct stack_copies *copies;
    const struct v8_test *v8;
    /* For each slot with a frame record: its highest callee's slot plus one, or 0; and so on down.
     */
    uint32_t *callees;
    uint32_t *siblings;
    /* The deepest word that changed. No frame below it was there all the time. */
    size_t change;
};

static uint64_t address_of(const struct chain *chain, size_t slot)
{
    return chain->copies->start + 8 * slot;
}

static void link_records(struct chain *chain)
{
    const struct stack_copies *copies = chain->copies;
    const struct unwind_source *source = chain->source;

    for (size_t slot = 0; slot + 1 < copies->count; slot++) {
        uint64_t caller = (copies->after[slot] - copies->start) / 8;

        if (copies->after[slot] % 8 == 0 && caller > slot && caller < copies->count &&
            source->locate(source->context, copies->after[slot + 1] - 1).is_code) {
            chain->siblings[slot] = chain->callees[caller];
            chain->callees[caller] = (uint32_t)slot + 1;
        }
    }
}

/*
 * A native function's variables can hide the frames of an earlier call. On the way up from those,
 * some function is not the one that the call before it entered. This checks the way up from a
 * record, as far as the stack pointer `end`, and adds its frames unless `trace` is NULL.
 */
static bool leads_up(const struct chain *chain, size_t slot, uint64_t end, struct backtrace *trace)
{
    const struct unwind_source *source = chain->source;
    const struct machine *machine = source->machine;
    struct registers frame = {.pc = chain->copies->after[slot + 1], .is_after_call = true};
    uint64_t target = 0;

    set_register(&frame, machine->stack_register, address_of(chain, slot + 2));
    set_register(&frame, machine->frame_register, chain->copies->after[slot]);
    for (unsigned steps = 0; steps < STEPS_MAX; steps++) {
        uint64_t stack_pointer = frame.values[machine->stack_register];
        struct registers caller;
        enum step_result result = step_by_rule(source, &frame, &caller);

        if (trace != NULL)
            *LIST_ADD(trace->frames) =
                (struct native_frame){frame.pc - 1, stack_pointer, .has_rule = true};
        if (result == STEP_NO_RULE && steps == 0 && end != UINT64_MAX)
            return !x86_call_before(source,
                                    chain->copies->after[(end - chain->copies->start) / 8 - 1],
                                    &target) ||
                   target == 0 ||
                   step_by_rule(source, &(struct registers){.pc = target}, &caller) == STEP_NO_RULE;
        /* The copy may end just short of the first function. */
        if (result != STEP_TO_CALLER)
            return end == UINT64_MAX &&
                   (result == STEP_OUTERMOST ||
                    address_of(chain, chain->copies->count) - stack_pointer < TOP_BYTES);

        uint64_t next = caller.values[machine->stack_register];

        if (next <= stack_pointer || !x86_call_before(source, caller.pc, &target) ||
            find_link(source, chain->v8->jumps, target, function_at(source, frame.pc - 1),
                      next - 8) == LINK_NONE)
            return false;
        if (next >= end)
            return next == end;
        frame = caller;
    }
    return false;
}

static bool is_script(const struct chain *chain, size_t slot)
{
    return is_v8_frame(chain->v8->v8, chain->v8->memory, chain->source, address_of(chain, slot));
}

static size_t latest_callee(const struct chain *chain, size_t slot)
{
    uint32_t next = slot + 1 < chain->copies->count ? chain->callees[slot] : 0;

    while (next != 0 && !leads_up(chain, next - 1, address_of(chain, slot + 2), NULL))
        next = chain->siblings[next - 1];
    /* An earlier function with its frame in the same place may have made that call. */
    if (next != 0 && is_script(chain, slot) &&
        is_foreign_call(chain->v8->v8, chain->source, address_of(chain, slot),
                        chain->copies->after[next] - 1))
        return NO_INDEX;
    return next - 1;
}

/* Whether the call with this record may be taken for live, or for one that is made again and again.
 */
static bool may_be_live(const struct chain *chain, size_t slot, size_t caller)
{
    const struct stack_copies *copies = chain->copies;
    uint64_t address = copies->after[slot + 1];

    if (slot >= chain->change)
        return true;
    /* Its frame would have to change for the caller's to. */
    if (chain->change != copies->count && is_script(chain, slot))
        return false;
    if (chain->source->locate(chain->source->context, address - 1).file != NULL)
        return true;

    unsigned reach = find_reach(chain->source, address, false);

    return is_script(chain, caller) &&
           ((reach & REACH_LOOP) == 0 || (reach & REACH_SAME_CALL) != 0);
}

/* Follows the latest calls from `root`. Returns the innermost record, or NO_INDEX if none is
 * JavaScript's. */
static size_t descend(const struct chain *chain, size_t root)
{
    const struct stack_copies *copies = chain->copies;
    size_t slot = root;
    bool has_script = false;

    for (size_t depth = 0, callee; (callee = latest_callee(chain, slot)) != NO_INDEX; depth++) {
        /* What is under a call that changed may be a mix of two moments. */
        if (has_script && (copies->before[callee + 1] != copies->after[callee + 1] ||
                           !may_be_live(chain, callee, slot)))
            break;
        slot = callee;
        has_script = has_script || (depth >= LEAST_DEPTH && is_script(chain, slot));
    }
    return has_script ? slot : NO_INDEX;
}

/* An address in the call that a script's compiled code made between the copies, or 0. */
static uint64_t recent_call(const struct chain *chain, size_t slot)
{
    const struct stack_copies *copies = chain->copies;
    size_t callee = is_script(chain, slot) ? latest_callee(chain, slot) : NO_INDEX;

    if (callee == NO_INDEX || copies->before[callee + 1] == copies->after[callee + 1])
        return 0;

    uint64_t address = copies->after[callee + 1] - 1;

    return chain->source->locate(chain->source->context, address).file == NULL ? address : 0;
}

bool infer_v8_stack(const struct unwind_source *source, const struct stack_copies *copies,
                    const struct v8_test *v8, struct backtrace *trace)
{
    struct chain chain = {source, copies, v8,
                          .callees = allocate(copies->count + 1, sizeof(uint32_t))};
    size_t root = copies->count;

    chain.siblings = allocate(copies->count + 1, sizeof(uint32_t));
    size_t slot = NO_INDEX;

    while (chain.change < copies->count &&
           copies->before[chain.change] == copies->after[chain.change])
        chain.change++;
    link_records(&chain);
    while (slot == NO_INDEX && root-- > 0) {
        if (chain.callees[root] != 0 && root + 1 < copies->count &&
            leads_up(&chain, root, UINT64_MAX, NULL))
            slot = descend(&chain, root);
    }

    struct native_frame frame = {.address = slot != NO_INDEX ? recent_call(&chain, slot) : 0};

    for (; slot != NO_INDEX && slot <= root && trace->frames.count < BACKTRACE_MAX;
         slot = (copies->after[slot] - copies->start) / 8) {
        frame.frame_pointer = address_of(&chain, slot);
        frame.stack_pointer = frame.stack_pointer != 0 ? frame.stack_pointer : frame.frame_pointer;
        *LIST_ADD(trace->frames) = frame;
        frame = (struct native_frame){copies->after[slot + 1] - 1,
                                      .stack_pointer = frame.frame_pointer + 16};
        if (slot == root) {
            leads_up(&chain, root, UINT64_MAX, trace);
            break;
        }
    }
    trace->is_whole = true;
    free(chain.callees);
    free(chain.siblings);
    return trace->frames.count != 0;
}
