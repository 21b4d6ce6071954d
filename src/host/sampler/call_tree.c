#include "host/sampler/call_tree.h"

#include "host/symbols/unwind.h"
#include "host/symbols/x86_code.h"

#include <stdlib.h>

/* This bounds the time for a stack that deep recursion has filled. */
#define ADDRESSES_MAX 2048u

/* How far below its return address a callee may have saved the frame pointer. */
#define SAVED_WORDS_MAX 8u

static uint64_t address_of(const struct call_tree *tree, size_t slot)
{
    return tree->copies->start + 8 * slot;
}

static uint32_t call_at(const struct call_tree *tree, uint64_t address)
{
    return address % 8 == 0 ? id_map_get(&tree->call_by_slot, (address - tree->copies->start) / 8)
                            : NO_INDEX;
}

/* A frame pointer points just below its function's return address. The nearest is the frame's. */
static uint32_t caller_by_saved_pointer(const struct call_tree *tree, size_t slot, size_t words)
{
    uint32_t nearest = NO_INDEX;

    for (size_t below = 1; below <= words && below <= slot; below++) {
        uint32_t call = call_at(tree, tree->copies->after[slot - below] + 8);

        if (call != NO_INDEX && (nearest == NO_INDEX || call > nearest))
            nearest = call;
    }
    return nearest;
}

static uint32_t nearest_call_of(const struct call_tree *tree, uint64_t function)
{
    for (size_t index = tree->calls.count; index-- > 0;) {
        if (tree->calls.items[index].target == function)
            return (uint32_t)index;
    }
    return NO_INDEX;
}

/* For a frame that may have grown, so that only the frame pointer tells its size. */
static uint32_t caller_of_grown(const struct call_tree *tree, const struct stacked_call *call)
{
    uint32_t caller = nearest_call_of(tree, call->function);

    return caller != NO_INDEX ? caller : caller_by_saved_pointer(tree, call->slot, SAVED_WORDS_MAX);
}

/* Sets the call's function and caller. False if no call further out can have led to it. */
static bool link_call(struct call_tree *tree, struct stacked_call *call)
{
    const struct unwind_source *source = tree->source;
    unsigned stack_register = source->machine->stack_register;
    struct registers frame = {.pc = call->return_address, .is_after_call = true};
    struct registers outer;

    set_register(&frame, stack_register, address_of(tree, call->slot + 1));

    enum step_result result = step_by_rule(source, &frame, &outer);

    /* A fiber's first function makes no call. One found under other calls is a mere copy. */
    if (result == STEP_OUTERMOST)
        return tree->calls.count == 0 ||
               tree->calls.items[tree->calls.count - 1].caller == NO_INDEX;
    if (result == STEP_OUT_OF_SIGNAL || !x86_call_before(source, frame.pc, &call->target))
        return false;
    if (result == STEP_NO_RULE) {
        call->caller = caller_by_saved_pointer(tree, call->slot, 1);
        return call->caller != NO_INDEX;
    }
    call->function = function_at(source, frame.pc - 1);
    if (call->function == 0)
        return false;
    if (result == STEP_TO_CALLER || step_by_prologue(source, &frame, &outer)) {
        uint64_t size = outer.values[stack_register] - frame.values[stack_register];

        id_map_put(&tree->frame_words, frame.pc, size / 8);
        call->caller = call_at(tree, address_of(tree, call->slot) + size);
    } else if (may_grow_frame(source, call->function, frame.pc)) {
        call->caller = caller_of_grown(tree, call);
    }
    if (call->caller == NO_INDEX)
        return false;

    const struct stacked_call *caller = &tree->calls.items[call->caller];
    enum link link = find_link(source, tree->jumps, caller->target, call->function,
                               address_of(tree, caller->slot));

    call->is_entered_directly = link == LINK_DIRECT;
    /* A function that seems to call itself through a pointer is more likely a copied address. */
    return link == LINK_DIRECT || (link == LINK_POSSIBLE && call->function != caller->function);
}

void call_tree_extend(struct call_tree *tree, size_t slot)
{
    const struct unwind_source *source = tree->source;

    while (tree->words_seen + slot < tree->copies->count && tree->addresses_seen < ADDRESSES_MAX) {
        size_t next = tree->copies->count - ++tree->words_seen;
        uint64_t word = tree->copies->after[next];
        struct stacked_call call = {next, word, 0, word - 1, NO_INDEX, false};
        uint32_t words = id_map_get(&tree->frame_words, word);

        if (words != NO_INDEX ? call_at(tree, address_of(tree, next + words)) == NO_INDEX
                              : !source->locate(source->context, word - 1).is_code)
            continue;
        tree->addresses_seen++;
        if (link_call(tree, &call)) {
            id_map_put(&tree->call_by_slot, next, tree->calls.count);
            *LIST_ADD(tree->calls) = call;
        }
    }
}

void call_tree_free(struct call_tree *tree)
{
    free(tree->calls.items);
    id_map_free(&tree->call_by_slot);
    id_map_free(&tree->frame_words);
}
