#include "host/decode/noted_launch.h"

#include "host/decode/note_fields.h"
#include "host/util/text.h"

#include <stdlib.h>

#define REMARKS_MAX 64u

static void parse_exit(struct noted_exit *noted, struct kymo_note_parser *parser)
{
    uint64_t kind = kymo_note_number(parser);
    struct noted_exit fields = {
        .kind = kind < KYMO_EXIT_KINDS ? (enum kymo_exit_kind)kind : KYMO_EXIT_UNKNOWN,
    };

    fields.number = parse_index(parser, INT32_MAX);
    fields.dumped_core = kymo_note_number(parser) != 0;
    fields.parent_pid = kymo_note_number(parser);

    uint64_t flags = kymo_note_number(parser);

    fields.is_noted = (flags & KYMO_PROCESS_END_UNSEEN) == 0;
    fields.was_launched = flags & KYMO_PROCESS_WAS_LAUNCHED;
    fields.had_agent = flags & KYMO_PROCESS_HAD_AGENT;
    parser->failed |= fields.kind == KYMO_EXIT_BY_SIGNAL && fields.number == 0;
    if (!parser->failed)
        *noted = fields;
}

static void parse_remark(struct noted_launch *launch, struct kymo_note_parser *parser)
{
    size_t size;
    const uint8_t *bytes = kymo_note_string(parser, &size);

    if (!parser->failed && launch->remarks.count < REMARKS_MAX)
        *LIST_ADD(launch->remarks) = text_from_bytes(bytes, size);
}

static void parse_left_out(struct left_out *left_out, struct kymo_note_parser *parser)
{
    uint64_t processes = kymo_note_number(parser);
    uint64_t stalls = kymo_note_number(parser);
    uint64_t longest_ns = parser->next < parser->end ? kymo_note_number(parser) : UINT64_MAX;

    if (parser->failed)
        return;
    left_out->processes += processes;
    left_out->stalls += stalls;
    if (stalls != 0 && longest_ns > left_out->longest_stall_ns)
        left_out->longest_stall_ns = longest_ns;
}

void parse_launch(struct noted_launch *launch, uint64_t kind, struct kymo_note_parser *parser)
{
    if (kind == KYMO_NOTE_EXIT)
        parse_exit(&launch->exit, parser);
    else if (kind == KYMO_NOTE_REMARK)
        parse_remark(launch, parser);
    else if (kind == KYMO_NOTE_UNWATCHED)
        launch->unwatched = kymo_note_number(parser);
    else
        parse_left_out(&launch->left_out, parser);
}

void noted_launch_free(struct noted_launch *launch)
{
    for (size_t i = 0; i < launch->remarks.count; i++)
        free(launch->remarks.items[i]);
    free(launch->remarks.items);
}
