#include "host/model/frame.h"

#include "format/note.h"
#include "host/util/id_map.h"
#include "host/util/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void retain(const uint32_t *references)
{
    __atomic_add_fetch((uint32_t *)references, 1, __ATOMIC_RELAXED);
}

/* Partner: the same call in any other thread, whose reads must come before the free. */
static bool release_is_last(const uint32_t *references)
{
    return __atomic_sub_fetch((uint32_t *)references, 1, __ATOMIC_ACQ_REL) == 0;
}

const struct frame *frame_make(struct frame frame)
{
    const char **texts[] = {&frame.function, &frame.file, &frame.module, &frame.build_id};
    char *valid[COUNT_OF(texts)];
    size_t size = sizeof frame;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        valid[i] = text_from_bytes(*texts[i], *texts[i] != NULL ? SIZE_MAX : 0);
        valid[i][text_prefix_size(valid[i], KYMO_FRAME_TEXT_MAX)] = '\0';
        size += strlen(valid[i]) + 1;
    }

    /* The texts follow the struct in one allocation. */
    struct frame *made = allocate(1, size);
    char *next = (char *)(made + 1);
    const uint64_t numbers[] = {frame.line, frame.offset, frame.language, frame.flags,
                                frame.function_id};

    frame.hash = hash_bytes(0, numbers, sizeof numbers);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = valid[i][0] != '\0' ? next : NULL;
        next = stpcpy(next, valid[i]) + 1;
        frame.hash = hash_bytes(frame.hash, valid[i], strlen(valid[i]) + 1);
        free(valid[i]);
    }
    *made = frame;
    made->references = 1;
    return made;
}

const struct frame *frame_make_label(const char *label)
{
    return frame_make(
        (struct frame){.function = label, .function_id = (uint32_t)hash_text(0, label)});
}

const struct frame *frame_with_flags(const struct frame *frame, uint32_t flags)
{
    struct frame changed = *frame;

    changed.flags |= flags;
    return changed.flags != frame->flags ? frame_make(changed) : frame_retain(frame);
}

const struct frame *frame_retain(const struct frame *frame)
{
    if (frame != NULL)
        retain(&frame->references);
    return frame;
}

void frame_release(const struct frame *frame)
{
    if (frame != NULL && release_is_last(&frame->references))
        free((void *)frame);
}

void add_frames(frame_list *frames, const struct stack *stack, size_t first)
{
    for (size_t i = first; i < stack_depth(stack); i++)
        *LIST_ADD(*frames) = frame_retain(stack->frames[i]);
}

static struct stack *make_plain_stack(frame_list frames, uint32_t flags, uint32_t varying)
{
    const size_t middle = KYMO_STACK_FRAMES_MAX / 2;
    size_t excess = frames.count > KYMO_STACK_FRAMES_MAX ? frames.count - KYMO_STACK_FRAMES_MAX : 0;
    struct stack *stack = NULL;

    if (frames.count != 0) {
        stack = allocate(1, sizeof *stack + (frames.count - excess) * sizeof *stack->frames);
        *stack = (struct stack){.references = 1, .flags = flags};
        for (size_t i = 0; i < frames.count; i++) {
            if (excess == 0 || i < middle || i > middle + excess) {
                stack->frames[stack->count++] = frames.items[i];
                continue;
            }
            frame_release(frames.items[i]);
            if (i == middle)
                stack->frames[stack->count++] = frame_make_label("[more frames]");
        }
        for (size_t i = 0; i < stack->count; i++)
            stack->hash = hash_bytes(stack->hash, &stack->frames[i]->hash, sizeof stack->hash);
        stack->varying = varying < stack->count ? varying : 0;
    }
    free(frames.items);
    return stack;
}

static bool is_script(const struct frame *frame)
{
    return frame->language == LANGUAGE_PYTHON || frame->language == LANGUAGE_JAVASCRIPT;
}

/* Among scripts' frames: the user's own come first, then a package's, and then the standard
 * library's. */
static unsigned rank_of(const struct frame *frame)
{
    return is_own_frame(frame)               ? 0
           : !is_script(frame)               ? 3
           : frame->flags & FRAME_IS_PACKAGE ? 1
                                             : 2;
}

const struct stack *stack_make(frame_list frames, uint32_t flags, uint32_t varying)
{
    struct stack *whole = make_plain_stack(frames, flags, varying);
    frame_list kept = {0};
    unsigned best = UINT_MAX;

    for (size_t i = 0; i < stack_depth(whole); i++) {
        if (is_script(whole->frames[i]) && rank_of(whole->frames[i]) < best)
            best = rank_of(whole->frames[i]);
    }
    if (best == UINT_MAX)
        return whole;
    whole->varying = 0;
    for (uint32_t i = 0; i < whole->count; i++) {
        if (rank_of(whole->frames[i]) > best)
            continue;
        whole->varying = varying != 0 && kept.count == varying ? i : whole->varying;
        *LIST_ADD(kept) = frame_retain(whole->frames[i]);
    }

    struct stack *folded = make_plain_stack(kept, flags, varying);

    folded->unfolded = whole;
    return folded;
}

const struct stack *stack_retain(const struct stack *stack)
{
    if (stack != NULL)
        retain(&stack->references);
    return stack;
}

void stack_release(const struct stack *stack) /* NOLINT(misc-no-recursion) */
{
    if (stack == NULL || !release_is_last(&stack->references))
        return;
    for (size_t i = 0; i < stack->count; i++)
        frame_release(stack->frames[i]);
    stack_release(stack->unfolded);
    free((void *)stack);
}

uint32_t shared_trunk_depth(const struct stack *one, const struct stack *other)
{
    uint32_t depth = 0;

    while (depth < trunk_depth(one) && depth < trunk_depth(other) &&
           outer_frame(one, depth)->function_id == outer_frame(other, depth)->function_id)
        depth++;
    return depth;
}

static bool starts_with(const char *text, const char *start)
{
    return text != NULL && strncmp(text, start, strlen(start)) == 0;
}

bool is_own_frame(const struct frame *frame)
{
    /* A bracket begins a label, such as "[more frames]". */
    static const char *const functions[] = {"std::", "core::", "alloc::", "<std::", "["};

    for (size_t i = 0; i < COUNT_OF(functions) && !is_script(frame); i++) {
        if (starts_with(frame->function, functions[i]))
            return false;
    }
    return (frame->flags & (FRAME_IS_RUNTIME | FRAME_IS_PACKAGE)) == 0 &&
           !starts_with(frame->file, "/usr/include/") && !starts_with(frame->file, "/rustc/") &&
           (frame->function == NULL || is_script(frame) || strcmp(frame->function, "_start") != 0);
}

bool is_same_place(const struct frame *one, const struct frame *other)
{
    if (one->function_id != other->function_id || one->line != other->line)
        return false;
    return one->function != NULL && other->function != NULL
               ? strcmp(one->function, other->function) == 0
               : one->offset == other->offset;
}

bool is_same_stack(const struct stack *one, const struct stack *other)
{
    uint32_t depth = 0;

    if (stack_depth(one) != stack_depth(other))
        return false;
    while (depth < stack_depth(one) && is_same_place(one->frames[depth], other->frames[depth]))
        depth++;
    return depth == stack_depth(one);
}
