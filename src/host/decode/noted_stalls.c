#include "host/decode/noted_stalls.h"

#include "host/decode/note_fields.h"
#include "host/decode/noted_figures.h"
#include "host/util/text.h"

#include <stdlib.h>
#include <string.h>

/* Each is well above what a watcher writes. */
#define NOTED_FRAMES_MAX (1u << 21)
#define NOTED_STALLS_MAX 8192u

static char *parse_text(struct kymo_note_parser *parser)
{
    size_t size;
    const uint8_t *bytes = kymo_note_string(parser, &size);

    return parser->failed ? NULL : text_from_bytes(bytes, size);
}

static void parse_frame(struct noted_stalls *noted, struct kymo_note_parser *parser)
{
    uint32_t number = parse_index(parser, NOTED_FRAMES_MAX);
    struct stall_frame frame = {.function = (uint32_t)kymo_note_number(parser)};

    frame.is_runtime = kymo_note_number(parser) & 1;
    frame.text = parse_text(parser);
    if (parser->failed)
        return;
    LIST_EXTEND(noted->frames, number + 1);
    if (noted->frames.items[number].text == NULL)
        noted->frames.items[number] = frame;
    else
        free(frame.text);
}

static void parse_stack(struct noted_stalls *noted, struct kymo_note_parser *parser)
{
    uint32_t number = parse_index(parser, NOTED_STALLS_MAX);
    uint64_t flags = kymo_note_number(parser);
    uint32_t passing = parse_index(parser, STALL_FRAMES_MAX);
    uint32_t count = parse_index(parser, STALL_FRAMES_MAX + 1);

    if (parser->failed)
        return;
    LIST_EXTEND(noted->stacks, number + 1);

    struct stall_stack *stack = &noted->stacks.items[number];

    if (stack->frames.count != 0)
        return;
    while (stack->frames.count < count) {
        uint64_t frame = kymo_note_number(parser);

        /* Damage may have taken a frame's note. */
        if (parser->failed || frame >= noted->frames.count ||
            noted->frames.items[frame].text == NULL)
            break;
        *LIST_ADD(stack->frames) = noted->frames.items[frame];
    }
    stack->is_truncated = (flags & STACK_IS_TRUNCATED) != 0 || stack->frames.count < count;
    stack->is_uncertain = (flags & STACK_IS_UNCERTAIN) != 0;
    stack->passing_frames = passing < stack->frames.count ? passing : 0;
}

static struct explanation parse_explanation(const struct noted_stalls *noted,
                                            struct kymo_note_parser *parser)
{
    uint64_t cause = kymo_note_number(parser);
    uint64_t stack = kymo_note_number(parser) - 1;
    char *call = parse_text(parser);
    struct explanation why = {.cause =
                                  cause < STALL_CAUSES ? (enum stall_cause)cause : CAUSE_UNKNOWN};

    if (stack < noted->stacks.count)
        why.stack = noted->stacks.items[stack];
    if (call != NULL)
        memcpy(why.call, call, text_prefix_size(call, sizeof why.call - 1));
    free(call);
    return why;
}

static void parse_stall(struct noted_stalls *noted, struct kymo_note_parser *parser)
{
    struct noted_stall stall = {.executor = parse_index(parser, NOTED_EXECUTORS_MAX)};

    stall.node = parse_index(parser, NOTED_NODES_MAX);
    stall.start_ns = kymo_note_number(parser);
    stall.duration_ns = kymo_note_number(parser);
    stall.flags = (uint32_t)kymo_note_number(parser);
    stall.samples = (uint32_t)kymo_note_number(parser);
    stall.why = parse_explanation(noted, parser);
    if (!parser->failed && noted->stalls.count < NOTED_STALLS_MAX)
        *LIST_ADD(noted->stalls) = stall;
}

static void parse_sum(struct noted_stalls *noted, struct kymo_note_parser *parser)
{
    struct stall_sum sum = {.node = parse_index(parser, NOTED_NODES_MAX)};

    sum.count = kymo_note_number(parser);
    sum.total_ns = kymo_note_number(parser);
    sum.longest_ns = kymo_note_number(parser);
    sum.why = parse_explanation(noted, parser);
    if (!parser->failed && noted->sums.count < NOTED_STALLS_MAX)
        *LIST_ADD(noted->sums) = sum;
}

void parse_stalls(struct noted_stalls *noted, uint64_t kind, struct kymo_note_parser *parser)
{
    if (kind == KYMO_NOTE_STALL_FRAME) {
        parse_frame(noted, parser);
    } else if (kind == KYMO_NOTE_STALL_STACK) {
        parse_stack(noted, parser);
    } else if (kind == KYMO_NOTE_STALL) {
        parse_stall(noted, parser);
    } else if (kind == KYMO_NOTE_STALL_SUM) {
        parse_sum(noted, parser);
    } else {
        noted->stall_ns = kymo_note_number(parser);
        noted->obstacles = (uint32_t)kymo_note_number(parser);
        noted->was_watched = !parser->failed;
    }
}

void noted_stalls_free(struct noted_stalls *noted)
{
    for (size_t i = 0; i < noted->frames.count; i++)
        free(noted->frames.items[i].text);
    for (size_t i = 0; i < noted->stacks.count; i++)
        free(noted->stacks.items[i].frames.items);
    free(noted->frames.items);
    free(noted->stacks.items);
    free(noted->stalls.items);
    free(noted->sums.items);
}

/* The starts of two different runs are at least the earlier one's length apart. */
bool are_one_run(uint64_t start_ns, uint64_t duration_ns, uint64_t other_start_ns,
                 uint64_t other_duration_ns)
{
    return start_ns < other_start_ns ? other_start_ns - start_ns < duration_ns / 2
                                     : start_ns - other_start_ns <= other_duration_ns / 2;
}

bool is_start_of_trunk(const struct stall_stack *start, const struct stall_stack *stack)
{
    if (trunk_size(start) > trunk_size(stack))
        return false;
    for (size_t depth = trunk_size(start); depth > 0; depth--) {
        if (start->frames.items[start->frames.count - depth].function !=
            stack->frames.items[stack->frames.count - depth].function)
            return false;
    }
    return true;
}

bool is_same_explanation(const struct explanation *one, const struct explanation *other)
{
    return one->cause == other->cause && trunk_size(&one->stack) == trunk_size(&other->stack) &&
           strcmp(one->call, other->call) == 0 && is_start_of_trunk(&one->stack, &other->stack);
}
