/* Tells which native frames are JavaScript's, and where in its source each one is. */
#include "host/symbols/v8/heap.h"

/* What a JavaScript frame has below its frame pointer. The last two are the interpreter's. */
#define CONTEXT_BELOW 8u
#define FUNCTION_BELOW 16u
#define BYTECODE_BELOW 32u
#define OFFSET_BELOW 40u

/* A built-in function without a frame may have pushed this much after its return address. */
#define LEAF_WORDS 8u

struct walk {
    struct v8 *v8;
    const struct unwind_source *source;
    script_frames *frames;
    uint64_t frame_pointer;
};

static uint64_t word_below(const struct walk *walk, uint64_t distance)
{
    uint64_t word = 0;

    walk->source->read_word(walk->source->context, walk->frame_pointer - distance, &word);
    return word;
}

static bool is_generated(const struct walk *walk, uint64_t address)
{
    struct code_place place = walk->source->locate(walk->source->context, address);

    return place.is_code && place.file == NULL;
}

/* The interpreter notes its place in the frame. Compiled code may leave an old one there. */
static int64_t interpreted_offset(const struct walk *walk, uint64_t info)
{
    struct v8 *v8 = walk->v8;
    uint64_t bytecode = word_below(walk, BYTECODE_BELOW);
    uint64_t own = v8_bytecode_of(v8, info);
    uint64_t saved = word_below(walk, OFFSET_BELOW);

    /* A baseline frame has no number here. The interpreter counts from the tagged pointer. */
    if (is_object(saved) || (own != 0 && bytecode != own) ||
        v8_kind_of(v8, bytecode) != V8_BYTECODE)
        return NO_OFFSET;
    return v8_offset_in_script(v8, bytecode,
                               integer_of(saved) + INT64_C(1) - v8->symbols.bytecode_header);
}

/* `pc` is the frame's next instruction, is inside its call, or is 0. False if the frame is torn. */
static bool add_frames_at(const struct walk *walk, uint64_t pc, bool is_in_call)
{
    struct v8 *v8 = walk->v8;
    uint64_t info = v8_field_of_kind(v8, word_below(walk, FUNCTION_BELOW), V8_FUNCTION_INFO);
    struct script_places places = {0};

    if (is_generated(walk, pc)) {
        places = v8_places_at(v8, walk->source, v8_code_at(v8, pc), info, pc, is_in_call);
    } else if (pc == 0) {
        struct machine_code code = v8_code_of(v8, word_below(walk, FUNCTION_BELOW));

        if (is_generated(walk, code.start))
            places = v8_guess_places(v8, walk->source, code, info, walk->frame_pointer);
    }
    if (places.count == 0)
        places.items[places.count++] = (struct script_place){info, interpreted_offset(walk, info)};
    for (const struct script_place *place = places.items; place != places.items + places.count;
         place++) {
        const struct frame *frame = v8_make_frame(
            v8, place->function_info,
            place->offset >= 0
                ? place->offset
                : v8_offset_in_script(v8, v8_bytecode_of(v8, place->function_info), -1));

        /* A function that is built into V8 has no script, and gets no frame. */
        if (frame != NULL)
            *LIST_ADD(*walk->frames) = (struct script_frame){frame, walk->frame_pointer};
    }
    return info != 0;
}

bool is_v8_frame(struct v8 *v8, struct remote_memory *memory, const struct unwind_source *source,
                 uint64_t frame_pointer)
{
    const struct walk walk = {v8, source, .frame_pointer = frame_pointer};

    v8->memory = memory;
    return is_object(word_below(&walk, CONTEXT_BELOW)) &&
           v8_kind_of(v8, word_below(&walk, FUNCTION_BELOW)) == V8_FUNCTION &&
           v8_kind_of(v8, word_below(&walk, CONTEXT_BELOW)) == V8_CONTEXT;
}

bool is_foreign_call(struct v8 *v8, const struct unwind_source *source, uint64_t frame_pointer,
                     uint64_t address)
{
    const struct walk walk = {v8, source, .frame_pointer = frame_pointer};

    return is_generated(&walk, address) &&
           !v8_is_code_of(
               v8, v8_code_at(v8, address),
               v8_field_of_kind(v8, word_below(&walk, FUNCTION_BELOW), V8_FUNCTION_INFO));
}

/* Where compiled code has called a built-in function that has no frame, this finds that call. */
static uint64_t pc_in_frame(const struct walk *walk, const struct native_frame *frame)
{
    uint64_t word = frame->address + 1;

    for (uint64_t i = 0; i < LEAF_WORDS && !is_generated(walk, word - 1); i++) {
        if (frame->stack_pointer + 8 * i >= frame->frame_pointer ||
            !walk->source->read_word(walk->source->context, frame->stack_pointer + 8 * i, &word))
            break;
    }
    return is_generated(walk, word - 1) ? word - 1 : frame->address;
}

bool v8_read_stack(struct v8 *v8, struct remote_memory *memory, const struct v8_stack *stack,
                   script_frames *frames)
{
    struct walk walk = {v8, stack->source, .frames = frames};
    bool is_whole = true;

    v8->memory = memory;
    id_map_free(&v8->type_by_map);
    for (size_t i = 0; i < stack->native->frames.count && is_whole; i++) {
        const struct native_frame *frame = &stack->native->frames.items[i];

        /* Only V8's own code has no rules for unwinding. */
        walk.frame_pointer = frame->frame_pointer;
        if (frame->has_rule || !is_object(word_below(&walk, CONTEXT_BELOW)))
            continue;

        bool is_in_call = i != 0 || stack->lacks_pc;
        uint64_t pc = is_in_call ? frame->address : pc_in_frame(&walk, frame);

        if (is_v8_frame(v8, memory, stack->source, frame->frame_pointer))
            is_whole = add_frames_at(&walk, pc, is_in_call || pc != frame->address);
        else
            is_whole = i == 0 || !is_generated(&walk, frame->address);
    }
    if (!is_whole)
        script_frames_free(frames);
    return is_whole;
}
