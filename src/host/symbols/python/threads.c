/* Finds a thread's state in the interpreter, and walks its frames. */
#include "host/symbols/python/layout.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define THREADS_MAX 4096u
#define FRAMES_MAX 4096u
#define READ_TRIES 16u

/* From 3.12 on, frames with this owner or a higher one are the interpreter's own, on the C stack.
 */
#define OWNED_BY_C_STACK 3u
#define OWNED_BY_GENERATOR 1u

/* Whether a frame runs is noted in it before 3.11, and in its generator in 3.11. */
#define STATE_AFTER_INSTRUCTION 12u
#define STATE_BEFORE_FRAME 5u
#define FRAME_HEADER_BYTES 120u
#define EXECUTING 0u
#define EXECUTING_IN_3_9 1u

/* In 3.11: the flag of a frame that was called from C, and the link between structs on the C stack.
 */
#define IS_ENTRY_IN_FRAME 68u
#define PREVIOUS_IN_CFRAME 16u

/* The GIL has its interval, its latest holder and a flag, and then its conditions and mutexes. */
#define GIL_WORDS 32u

typedef LIST(uint64_t) state_list;

static state_list list_threads(const struct python *python, struct remote_memory *memory)
{
    const struct python_layout *at = &python->at;
    state_list states = {0};
    size_t steps = 0;

    for (uint64_t interpreter =
             remote_word(memory, python->symbols.runtime + at->first_interpreter);
         interpreter != 0 && steps++ < THREADS_MAX;
         interpreter = remote_word(memory, interpreter + at->next_interpreter)) {
        for (uint64_t state = remote_word(memory, interpreter + at->first_thread);
             state != 0 && steps++ < THREADS_MAX;
             state = remote_word(memory, state + at->next_thread))
            *LIST_ADD(states) = state;
    }
    return states;
}

static uint32_t thread_of(const struct python *python, struct remote_memory *memory, uint64_t state)
{
    return remote_thread_id(memory, remote_word(memory, state + python->at.thread_id));
}

/* Gives the frames from `first` on the address of the C function that runs them. */
static size_t place_frames(python_frames *frames, size_t first, uint64_t stack_address)
{
    while (first < frames->count)
        frames->items[first++].stack_address = stack_address;
    return first;
}

/* A frame that has returned or yielded meanwhile has lost its caller, and only seems outermost. */
static bool may_be_outermost(const struct python *python, struct remote_memory *memory,
                             uint64_t frame)
{
    const struct python_layout *at = &python->at;
    unsigned minor = python->symbols.minor;
    uint8_t bytes[STATE_BEFORE_FRAME + FRAME_HEADER_BYTES];
    const uint8_t *header = bytes + STATE_BEFORE_FRAME;

    /* This is one read, so that the caller and the state are of one moment. */
    remote_read(memory, frame - STATE_BEFORE_FRAME, bytes, sizeof bytes);
    if (memcmp(header + at->previous, &(uint64_t){0}, sizeof(uint64_t)) != 0)
        return false;
    if (minor < 11)
        return header[at->instruction + STATE_AFTER_INSTRUCTION] ==
               (minor == 9 ? EXECUTING_IN_3_9 : EXECUTING);
    /* From 3.12 on, a frame of the interpreter's own lies outside every generator that runs. */
    return header[at->owner] != OWNED_BY_GENERATOR || (minor == 11 && bytes[0] == EXECUTING);
}

/* Returns false, and leaves the list empty, if the chain is torn or does not end. */
static bool walk_frames(const struct python *python, struct remote_memory *memory, uint64_t state,
                        python_frames *frames)
{
    const struct python_layout *at = &python->at;
    unsigned minor = python->symbols.minor;
    uint64_t cframe = remote_word(memory, state + at->thread_frame);
    uint64_t frame =
        minor == 11 || minor == 12 ? remote_word(memory, cframe + at->frame_in_cframe) : cframe;
    size_t placed = frames->count = 0;

    for (size_t steps = 0; frame != 0 && steps < FRAMES_MAX; steps++) {
        uint64_t instruction = remote_word(memory, frame + at->instruction);

        if (minor >= 12 && (uint8_t)remote_u32(memory, frame + at->owner) >= OWNED_BY_C_STACK)
            placed = place_frames(frames, placed, frame);
        else /* In 3.14 the low bits of a reference are flags. */
            *LIST_ADD(*frames) =
                (struct python_frame){frame, remote_word(memory, frame + at->code) & ~UINT64_C(7),
                                      minor >= 11 ? instruction : (uint32_t)instruction, 0};
        if (minor == 11 && (uint8_t)remote_u32(memory, frame + IS_ENTRY_IN_FRAME) != 0) {
            placed = place_frames(frames, placed, cframe);
            cframe = remote_word(memory, cframe + PREVIOUS_IN_CFRAME);
        }

        uint64_t caller = remote_word(memory, frame + at->previous);

        if (caller == 0 && !may_be_outermost(python, memory, frame))
            break;
        frame = caller;
    }
    if (frame != 0)
        frames->count = 0;
    return frame == 0;
}

/* A thread has a state in each interpreter that it has entered. Returns the one with frames, or 0.
 */
static uint64_t find_frames(const struct python *python, struct remote_memory *memory,
                            uint32_t thread, python_frames *frames)
{
    state_list states = list_threads(python, memory);
    uint64_t found = 0;

    for (size_t i = 0; i < states.count && frames->count == 0; i++) {
        if (thread_of(python, memory, states.items[i]) == thread)
            walk_frames(python, memory, found = states.items[i], frames);
    }
    free(states.items);
    return found;
}

/*
 * Keeps the outer frames that a second walk has too. A frame whose instruction has changed is the
 * last of them, since what was inside it has returned.
 */
static void keep_settled(python_frames *frames, const python_frames *again)
{
    size_t kept = 0;

    while (kept < frames->count && kept < again->count) {
        const struct python_frame *one = &frames->items[frames->count - 1 - kept];
        const struct python_frame *other = &again->items[again->count - 1 - kept];

        if (one->address != other->address || one->code != other->code)
            break;
        kept++;
        if (one->instruction != other->instruction)
            break;
    }
    if (kept != 0)
        memmove(frames->items, frames->items + frames->count - kept, kept * sizeof *frames->items);
    frames->count = kept;
}

/* Returns false if the thread has frames, but they kept changing. */
static bool read_settled(struct python *python, struct remote_memory *memory, uint32_t thread,
                         python_frames *frames)
{
    python_frames again = {0};
    uint64_t state = find_frames(python, memory, thread, frames);
    bool is_settled = state == 0;

    for (unsigned tries = 0; !is_settled && tries < READ_TRIES; tries++) {
        remote_forget(memory);
        if (!walk_frames(python, memory, state, &again))
            continue;
        keep_settled(frames, &again);
        is_settled = frames->count != 0 || again.count == 0;
        if (!is_settled) {
            python_frames spare = *frames;

            *frames = again;
            again = spare;
        }
    }
    free(again.items);
    frames->count = is_settled ? frames->count : 0;
    return is_settled;
}

/* Before 3.11, each frame has a native frame of the evaluator to itself. */
static void place_by_evaluator(const struct python *python, const struct backtrace *native,
                               python_frames *frames)
{
    const struct python_symbols *symbols = &python->symbols;
    size_t count = native->frames.count;
    size_t placed = 0;

    for (size_t i = 0; i < count && placed < frames->count; i++) {
        const struct native_frame *frame =
            &native->frames.items[native->is_whole ? count - 1 - i : i];

        if (frame->address - symbols->evaluator < symbols->evaluator_size) {
            frames->items[native->is_whole ? frames->count - 1 - placed : placed].stack_address =
                frame->stack_pointer;
            placed++;
        }
    }
    for (size_t i = frames->count; i-- > 1 && native->is_whole;) {
        if (frames->items[i - 1].stack_address == 0)
            frames->items[i - 1].stack_address = frames->items[i].stack_address;
    }
}

static bool is_library_function(const struct frame *frame, const char *file, const char *function)
{
    return frame != NULL && (frame->flags & FRAME_IS_RUNTIME) != 0 && frame->function != NULL &&
           fnmatch(file, frame->file, 0) == 0 && fnmatch(function, frame->function, 0) == 0;
}

/* Where nothing inside the loop is the user's, the code that only started the loop is not to blame.
 */
static void excuse_launcher(script_frames *frames)
{
    bool is_outside = false;

    for (size_t i = 0; i < frames->count; i++) {
        const struct frame *frame = frames->items[i].frame;

        if (is_own_frame(frame) && !is_outside)
            return;
        if (is_own_frame(frame)) {
            frames->items[i].frame = frame_with_flags(frame, FRAME_IS_PACKAGE);
            frame_release(frame);
        } else {
            is_outside |= is_library_function(frame, "*/asyncio/*", "run") ||
                          is_library_function(frame, "*/asyncio/*", "run_forever");
        }
    }
}

bool python_read_stack(struct python *python, struct remote_memory *memory, uint32_t thread,
                       const struct backtrace *native, script_frames *frames, char **task)
{
    python_frames raw = {0};
    bool is_sound = read_settled(python, memory, thread, &raw);

    if (python->symbols.minor < 11)
        place_by_evaluator(python, native, &raw);
    for (size_t i = 0; i < raw.count; i++) {
        const struct frame *frame = name_python_frame(python, memory, &raw.items[i]);

        if (frame == NULL) {
            script_frames_free(frames);
            is_sound = false;
            break;
        }
        *LIST_ADD(*frames) = (struct script_frame){frame_retain(frame), raw.items[i].stack_address};
    }
    excuse_launcher(frames);
    if (task != NULL && frames->count != 0)
        *task = find_task_name(python, memory, &raw);
    free(raw.items);
    return is_sound;
}

uint32_t python_gil_holder(const struct python *python, struct remote_memory *memory,
                           uint64_t futex)
{
    state_list states = list_threads(python, memory);
    uint64_t words[GIL_WORDS];
    uint32_t holder = 0;

    remote_read(memory, futex - futex % 8 - sizeof words, words, sizeof words);
    for (size_t at = 1; at + 2 < GIL_WORDS; at++) {
        for (size_t i = 0; i < states.count; i++) {
            if (words[at] == states.items[i] && words[at - 1] - 1 < UINT32_MAX &&
                (uint32_t)words[at + 1] <= 1)
                holder = thread_of(python, memory, states.items[i]);
        }
    }
    free(states.items);
    return holder;
}

/* The `self` of a method of threading.Thread, or 0. */
static uint64_t thread_object_in(struct python *python, struct remote_memory *memory,
                                 const struct python_frame *frame, const char *method)
{
    return is_library_function(name_python_frame(python, memory, frame), "*threading*", method)
               ? remote_word(memory, frame->address + python->at.first_local) & ~UINT64_C(7)
               : 0;
}

/* The object that is being joined is also the `self` of its thread's first function. */
uint32_t python_joined_thread(struct python *python, struct remote_memory *memory, uint32_t thread)
{
    python_frames frames = {0};
    uint64_t object = 0;
    uint32_t joined = 0;

    find_frames(python, memory, thread, &frames);
    for (size_t i = 0; i < frames.count && i < 2 && object == 0; i++)
        object = thread_object_in(python, memory, &frames.items[i], "join");

    state_list states = object != 0 ? list_threads(python, memory) : (state_list){0};

    for (size_t i = 0; i < states.count && joined == 0; i++) {
        walk_frames(python, memory, states.items[i], &frames);
        if (frames.count != 0 && thread_object_in(python, memory, &frames.items[frames.count - 1],
                                                  "_bootstrap") == object)
            joined = thread_of(python, memory, states.items[i]);
    }
    free(states.items);
    free(frames.items);
    return joined;
}
