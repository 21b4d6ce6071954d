/*
 * Without perf events, a running thread shows no program counter. A function that stays long with
 * no frame under it is in one of its loops, or in a call to code that makes no frame. So it is at
 * the places that its loops and its latest call share.
 */
#include "host/symbols/instruction.h"
#include "host/symbols/v8/heap.h"
#include "host/util/time_range.h"

#include <stdlib.h>

#define CODE_BYTES_MAX (16u << 10)
#define PLACES_MAX 16u
#define FRAME_WORDS_MAX 256u

enum visit {
    UNSEEN,
    ON_PATH,
    LEFT
};

struct path_step {
    uint64_t address;
    /* Where it can go that has not been tried yet. */
    uint64_t exits[2];
    size_t exit_count;
};

typedef LIST(uint64_t) address_list;

/* A switch statement jumps through a pointer, and one of its cases comes next. */
static struct path_step step_at(const struct unwind_source *source, uint64_t address)
{
    struct instruction instruction = decode_instruction(source, address);
    struct path_step step = {.address = address};

    if ((instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP) &&
        instruction.target != 0)
        step.exits[step.exit_count++] = instruction.target;
    if (instruction.flow == FLOW_JUMP
            ? instruction.target == 0
            : instruction.flow != FLOW_RETURN && instruction.flow != FLOW_END)
        step.exits[step.exit_count++] = instruction.next;
    return step;
}

/*
 * An instruction of the loop from `head` to `last`. The best is a check, which branches to a call
 * that leaves the code, since each compiler notes where in the source a check is.
 */
static uint64_t choose_in_loop(const struct unwind_source *source, uint64_t head,
                               const struct path_step *last)
{
    for (const struct path_step *step = last; step->address != head; step--) {
        struct instruction branch = decode_instruction(source, step->address);

        if (branch.flow == FLOW_BRANCH &&
            decode_instruction(source, branch.target).flow == FLOW_CALL)
            return step->address;
    }
    return last->address;
}

/* Depth first, so that an instruction which leads back onto the path closes a loop. */
static void walk_from(const struct unwind_source *source, struct machine_code code, uint64_t start,
                      uint8_t *visits, address_list *loops)
{
    LIST(struct path_step) path = {0};

    *LIST_ADD(path) = (struct path_step){start, {start}, 1};
    while (path.count != 0) {
        struct path_step *last = &path.items[path.count - 1];

        if (last->exit_count == 0) {
            visits[last->address - code.start] = LEFT;
            path.count--;
            continue;
        }

        uint64_t next = last->exits[--last->exit_count];
        uint64_t at = next - code.start;

        /* A loop that has several ways back is listed once. */
        if (at < code.size && visits[at] == ON_PATH) {
            visits[at] = LEFT;
            *LIST_ADD(*loops) = choose_in_loop(source, next, last);
        } else if (at < code.size && visits[at] == UNSEEN) {
            visits[at] = ON_PATH;
            *LIST_ADD(path) = step_at(source, next);
        }
    }
    free(path.items);
}

static uint32_t line_of(struct v8 *v8, const struct script_place *place)
{
    const struct frame *frame = v8_make_frame(v8, place->function_info, place->offset);
    uint32_t line = frame != NULL ? frame->line : 0;

    frame_release(frame);
    return line;
}

/* Keeps the outer places that `other` has too. The last of them may share only its function. */
static void keep_shared(struct v8 *v8, struct script_places *places,
                        const struct script_places *other)
{
    size_t kept = 0;

    while (kept < places->count && kept < other->count) {
        struct script_place *one = &places->items[places->count - 1 - kept];
        const struct script_place *two = &other->items[other->count - 1 - kept];

        if (address_of(one->function_info) != address_of(two->function_info))
            break;
        kept++;
        if (one->offset != two->offset && line_of(v8, one) != line_of(v8, two)) {
            one->offset = NO_OFFSET;
            break;
        }
    }
    for (size_t i = 0; i < kept; i++)
        places->items[i] = places->items[places->count - kept + i];
    places->count = kept;
}

/* The highest return address into the code that lies under the frame pointer, or 0. */
static uint64_t latest_return(const struct unwind_source *source, struct machine_code code,
                              uint64_t frame_pointer)
{
    uint64_t word = 0;

    for (uint64_t i = 1;
         i <= FRAME_WORDS_MAX && source->read_word(source->context, frame_pointer - 8 * i, &word);
         i++) {
        if (word - code.start - 1 < code.size)
            return word;
    }
    return 0;
}

struct script_places v8_guess_places(struct v8 *v8, const struct unwind_source *source,
                                     struct machine_code code, uint64_t info,
                                     uint64_t frame_pointer)
{
    struct script_places shared = {0};
    address_list loops = {0};

    if (code.size > CODE_BYTES_MAX)
        return shared;

    uint64_t call_end = latest_return(source, code, frame_pointer);
    uint8_t *visits = allocate(code.size + 1, 1);

    /* No jump names the other cases of a switch, or the handler of an exception. */
    for (uint64_t at = code.start; at - code.start < code.size;) {
        if (visits[at - code.start] == UNSEEN)
            walk_from(source, code, at, visits, &loops);
        at = later_of(decode_instruction(source, at).next, at + 1);
    }
    for (size_t i = 0; i < loops.count + (call_end != 0) && loops.count < PLACES_MAX; i++) {
        bool is_call = i == loops.count;
        struct script_places places =
            v8_places_at(v8, source, code, info, is_call ? call_end - 1 : loops.items[i], is_call);

        if (i == 0)
            shared = places;
        keep_shared(v8, &shared, &places);
    }
    free(visits);
    free(loops.items);
    return shared;
}
