/*
 * Frames and stacks. Neither changes once it is made, so stalls share them, and each is freed when
 * its last user releases it. Any thread may retain and release them.
 */
#ifndef KYMO_HOST_MODEL_FRAME_H
#define KYMO_HOST_MODEL_FRAME_H

#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* Recordings store these values. One from a newer kymo is read as LANGUAGES. */
enum language {
    LANGUAGE_NATIVE,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVASCRIPT,
    /* Code of any other runtime, which named it in a perf map. */
    LANGUAGE_GENERATED,
    LANGUAGES
};

/* Recordings store these values. */
enum frame_flag {
    /* It is in the C library, the kernel, kymo, an interpreter or its standard library, and so says
     * little about the program. */
    FRAME_IS_RUNTIME = 1,
    /* It was inlined into the next frame, which has the same offset. */
    FRAME_IS_INLINED = 2,
    /* The offset is where the function starts, and the place in it is not known. */
    FRAME_IS_FUNCTION = 4,
    /* It is in a package that a script uses. */
    FRAME_IS_PACKAGE = 8
};

/* Each string is NULL if it is not known. */
struct frame {
    const char *function;
    const char *file;
    uint32_t line;
    /* The path of the executable or library, and its build id in hex. */
    const char *module;
    const char *build_id;
    /* The address in the module's ELF file or, without a module, the address in memory. */
    uint64_t offset;
    enum language language;
    uint32_t flags;
    /* All frames of one function have the same id, in any process. */
    uint32_t function_id;
    /* frame_make sets these. The hash is of all the fields above. */
    uint32_t references;
    uint64_t hash;
};

/* Copies the frame and its texts, which it makes valid UTF-8. The caller releases the result. */
const struct frame *frame_make(struct frame frame);

/* A frame that stands for something other than a place, such as "[generated code]". */
const struct frame *frame_make_label(const char *label);

/* The same frame with more flags. The caller releases it. */
const struct frame *frame_with_flags(const struct frame *frame, uint32_t flags);

/* These accept NULL, as do stack_retain and stack_release. */
const struct frame *frame_retain(const struct frame *frame);
void frame_release(const struct frame *frame);

/* Whether it is the program's, and not of kymo, a package or a standard library. */
bool is_own_frame(const struct frame *frame);

/* Recordings store these values. */
enum stack_flag {
    /* It does not reach the thread's first function. */
    STACK_IS_TRUNCATED = 1,
    /* It was inferred without the thread's registers, so it may have calls that had returned. */
    STACK_IS_UNCERTAIN = 2
};

/*
 * A stack with a script's frames is folded: it has only those that say most, which are the user's
 * own if there are any. Stalls are compared, grouped and printed by these.
 */
struct stack {
    /* The stack with all frames, or NULL if this is that. */
    const struct stack *unfolded;
    /* Of its frames. */
    uint64_t hash;
    uint32_t references;
    uint32_t flags;
    /* In a stack that summarises several samples, this many inner frames differed between them. */
    uint32_t varying;
    uint32_t count;
    /* Innermost first. */
    const struct frame *frames[];
};

/* A stack that is being built. The list holds a reference to each frame. */
typedef LIST(const struct frame *) frame_list;

/* Adds the frames from `first` on. The stack may be NULL. */
void add_frames(frame_list *frames, const struct stack *stack, size_t first);

/*
 * Takes over the list, and gives NULL if it is empty. A stack that is too deep keeps both of its
 * ends, with a label between them. `varying` counts the frames that are left after folding.
 */
const struct stack *stack_make(frame_list frames, uint32_t flags, uint32_t varying);

const struct stack *stack_retain(const struct stack *stack);
void stack_release(const struct stack *stack);

/* The following take NULL for a stack without frames. */

static inline const struct stack *whole_stack(const struct stack *stack)
{
    return stack != NULL && stack->unfolded != NULL ? stack->unfolded : stack;
}

static inline uint32_t stack_depth(const struct stack *stack)
{
    return stack != NULL ? stack->count : 0;
}

static inline bool stack_has(const struct stack *stack, enum stack_flag flag)
{
    return stack != NULL && (stack->flags & flag) != 0;
}

/* A stack's trunk is its outer frames, which its samples have in common. */
static inline uint32_t trunk_depth(const struct stack *stack)
{
    return stack != NULL ? stack->count - stack->varying : 0;
}

/* The frame that is `depth` calls in from the outermost one. */
static inline const struct frame *outer_frame(const struct stack *stack, uint32_t depth)
{
    return stack->frames[stack->count - 1 - depth];
}

/* How many outer frames of the two trunks are in the same functions. */
uint32_t shared_trunk_depth(const struct stack *one, const struct stack *other);

/* Whether both have the same functions and lines, and so would print the same. */
bool is_same_place(const struct frame *one, const struct frame *other);
bool is_same_stack(const struct stack *one, const struct stack *other);

#endif
