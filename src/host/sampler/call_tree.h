/*
 * The return addresses in a copy of a stack that chain up to its first function. Those of calls
 * that are over stay in memory and chain up too, so they form a tree, of which one path is live.
 */
#ifndef KYMO_HOST_SAMPLER_CALL_TREE_H
#define KYMO_HOST_SAMPLER_CALL_TREE_H

#include "host/sampler/probe.h"
#include "host/util/id_map.h"

struct stacked_call {
    /* The index in the copy of the word that has the return address. */
    size_t slot;
    uint64_t return_address;
    /* Zero for a call through a pointer. */
    uint64_t target;
    /* The start of the function that made it. Without call frame information, the call's place. */
    uint64_t function;
    /* The call that entered that function, or NO_INDEX for the first. */
    uint32_t caller;
    /* That call's code names the function. */
    bool is_entered_directly;
};

/* It starts as zeros but for the first three members. */
struct call_tree {
    const struct unwind_source *source;
    const struct stack_copies *copies;
    struct jump_cache *jumps;
    /* Outermost first. */
    LIST(struct stacked_call) calls;
    struct id_map call_by_slot;
    /* By return address: how many words up its caller's would be. Recursion repeats addresses. */
    struct id_map frame_words;
    size_t words_seen;
    size_t addresses_seen;
};

/* Adds the calls of the later copy, inwards as far as `slot`. */
void call_tree_extend(struct call_tree *tree, size_t slot);
void call_tree_free(struct call_tree *tree);

/*
 * Adds the live calls of a running thread, or none if the thread seems to be on another stack.
 * Returns true if the first stands only for its function, and for no place in that.
 */
bool infer_stack(const struct unwind_source *source, struct code_map *map,
                 const struct stack_copies *copies, struct backtrace *trace);

struct v8_test {
    struct v8 *v8;
    struct remote_memory *memory;
    struct jump_cache *jumps;
};

/* The same by frame pointers. It returns false, and adds nothing, unless JavaScript is running. */
bool infer_v8_stack(const struct unwind_source *source, const struct stack_copies *copies,
                    const struct v8_test *v8, struct backtrace *trace);

#endif
