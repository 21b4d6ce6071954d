/* Sampled stalls as notes, in both directions. Each frame and each stack is written once. */
#include "host/decode/metadata.h"
#include "host/util/text.h"

#include <stdlib.h>
#include <string.h>

/* This is well above what a sampler writes. */
#define STALLS_MAX 8192u

/* The flags of a stall's note. */
#define STALL_IS_OPEN 1u
#define STALL_IS_BETWEEN_RUNS 2u
#define STALL_IS_UNBILLED 4u

struct stall_writer {
    struct note_list *notes;
    struct id_map frame_by_hash;
    struct id_map stack_by_hash;
};

/* Gives the next number to a hash that is new, and returns whether it was. */
static bool assign_number(struct id_map *map, uint64_t hash, uint32_t *number)
{
    *number = id_map_get(map, hash);
    if (*number != NO_INDEX)
        return false;
    *number = (uint32_t)map->count;
    id_map_put(map, hash, map->count);
    return true;
}

static uint32_t write_frame(struct stall_writer *writer, const struct frame *frame)
{
    uint32_t number;

    if (assign_number(&writer->frame_by_hash, frame->hash, &number))
        ADD_NOTE(writer->notes, frame, .number = number, .function_id = frame->function_id,
                 .flags = frame->flags, .language = frame->language, .line = frame->line,
                 .offset = frame->offset, .function = text_field(frame->function),
                 .file = text_field(frame->file), .module = text_field(frame->module),
                 .build_id = text_field(frame->build_id));
    return number;
}

static uint64_t write_stack(struct stall_writer *writer, const struct stack *stack)
{
    if (stack == NULL)
        return 0;

    const struct stack *whole = whole_stack(stack);
    const uint32_t form[] = {stack->varying, stack->flags};
    uint32_t number;

    if (assign_number(&writer->stack_by_hash, hash_bytes(whole->hash, form, sizeof form),
                      &number)) {
        struct kymo_stack_note note = {.number = number,
                                       .flags = stack->flags,
                                       .varying = stack->varying,
                                       .frames_count = whole->count};

        for (size_t i = 0; i < whole->count; i++)
            note.frames[i] = write_frame(writer, whole->frames[i]);
        ADD_STRUCT(writer->notes, stack, &note);
    }
    return (uint64_t)number + 1;
}

static void write_samples(struct stall_writer *writer, const struct stall *stall)
{
    const struct wait *wait = &stall->waiting_for;

    if (wait->kind != WAIT_NONE || stall->task != NULL || stall->test != NULL)
        ADD_NOTE(writer->notes, stall_names, .stall_duration_ns = stall->run.duration_ns,
                 .wait_kind = wait->kind, .wait_stack = write_stack(writer, wait->stack),
                 .wait_name = text_field(wait->name), .task = text_field(stall->task),
                 .test = text_field(stall->test));
    for (size_t i = 0; i < stall->samples.count; i++) {
        const struct sample *sample = &stall->samples.items[i];

        ADD_NOTE(writer->notes, sample, .stall_duration_ns = stall->run.duration_ns,
                 .weight_ns = sample->weight_ns, .state = sample->state,
                 .stack = write_stack(writer, sample->stack),
                 .call = text_field(sample->call.text));
    }
}

/* A stall's note and a sum's have these fields in common. */
#define CAUSE_FIELDS(writer, stall)                                                                \
    .node = (stall)->run.task, .sample_count = (stall)->sample_count, .cause = (stall)->cause,     \
    .stack = write_stack(writer, (stall)->stack), .call = text_field((stall)->call.text),          \
    .computing_ns = (stall)->cause_ns[CAUSE_COMPUTING],                                            \
    .blocked_ns = (stall)->cause_ns[CAUSE_BLOCKED],                                                \
    .descheduled_ns = (stall)->cause_ns[CAUSE_DESCHEDULED]

#define STALL_OF(metadata, note)                                                                   \
    ((struct stall){                                                                               \
        .run.task = (note)->node,                                                                  \
        .sample_count = (uint32_t)(note)->sample_count,                                            \
        .cause = cause_of((note)->cause),                                                          \
        .stack = find_stack(metadata, (note)->stack),                                              \
        .call = call_of((note)->call),                                                             \
        .cause_ns = {0, (note)->computing_ns, (note)->blocked_ns, (note)->descheduled_ns}})

static void write_table(struct stall_writer *writer, const struct stall_table *table)
{
    for (size_t i = 0; i < table->stalls.count; i++) {
        const struct stall *stall = &table->stalls.items[i];

        ADD_NOTE(writer->notes, stall, .executor = stall->run.executor,
                 .start_ns = stall->run.start_ns, .duration_ns = stall->run.duration_ns,
                 .flags = (stall->run.is_open ? STALL_IS_OPEN : 0) |
                          (stall->is_between_runs ? STALL_IS_BETWEEN_RUNS : 0) |
                          (stall->is_unbilled ? STALL_IS_UNBILLED : 0),
                 CAUSE_FIELDS(writer, stall));
        write_samples(writer, stall);
    }
    for (size_t i = 0; i < table->groups.count; i++) {
        const struct stall_group *group = &table->groups.items[i];

        ADD_NOTE(writer->notes, stall_sum, .count = group->count, .total_ns = group->total_ns,
                 .longest_ns = group->longest.run.duration_ns,
                 CAUSE_FIELDS(writer, &group->longest));
        write_samples(writer, &group->longest);
    }
    for (size_t i = 0; i < table->dropped.count; i++) {
        const struct dropped_stalls *dropped = &table->dropped.items[i];
        const struct stall *kind = &dropped->kind;

        ADD_NOTE(writer->notes, dropped_stalls, .node = kind->run.task, .count = dropped->count,
                 .longest_ns = kind->run.duration_ns, .own_ns = dropped->own_ns,
                 .off_trunk_ns = dropped->off_trunk_ns, .cause = kind->cause,
                 .stack = write_stack(writer, kind->stack), .call = text_field(kind->call.text));
    }
}

void write_stall_tables(const struct stall_table *tables, size_t count, struct note_list *notes)
{
    struct stall_writer writer = {.notes = notes};
    uint32_t problems = 0;

    for (size_t i = 0; i < count; i++)
        problems |= tables[i].stack_problems;
    ADD_NOTE(notes, watcher, .threshold_ns = tables[0].threshold_ns, .stack_problems = problems);
    for (size_t i = 0; i < count; i++)
        write_table(&writer, &tables[i]);
    id_map_free(&writer.frame_by_hash);
    id_map_free(&writer.stack_by_hash);
}

bool take_watcher_note(struct metadata *metadata, const struct kymo_watcher_note *note)
{
    metadata->sampled.was_watched = true;
    metadata->sampled.threshold_ns = note->threshold_ns;
    metadata->sampled.stack_problems = (uint32_t)note->stack_problems;
    return true;
}

static void keep_frame(struct metadata *metadata, uint32_t number, struct frame frame)
{
    LIST_EXTEND(metadata->frames, number + 1);
    if (metadata->frames.items[number] == NULL)
        metadata->frames.items[number] = frame_make(frame);
}

bool take_frame_note(struct metadata *metadata, const struct kymo_frame_note *note)
{
    char *texts[] = {note_text(note->function), note_text(note->file), note_text(note->module),
                     note_text(note->build_id)};

    keep_frame(
        metadata, note->number,
        (struct frame){texts[0], texts[1], (uint32_t)note->line, texts[2], texts[3], note->offset,
                       note->language < LANGUAGES ? (enum language)note->language : LANGUAGES,
                       (uint32_t)note->flags, .function_id = (uint32_t)note->function_id});
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    return true;
}

/* Where the text ends in the marker and then only digits, this cuts both off. Otherwise NULL. */
static const char *cut_number(char *text, const char *marker, const char *digits)
{
    char *found = strrchr(text, marker[0]);
    char *number = found != NULL && strncmp(found, marker, strlen(marker)) == 0
                       ? found + strlen(marker)
                       : NULL;

    if (number == NULL || found == text || number[0] == '\0' ||
        number[strspn(number, digits)] != '\0')
        return NULL;
    *found = '\0';
    return number;
}

/* The text is "FUNCTION at FILE:LINE", "FILE:LINE", "MODULE+0xOFFSET" or "FUNCTION". */
bool take_text_frame_note(struct metadata *metadata, const struct kymo_text_frame_note *note)
{
    char *text = note_text(note->text);
    const char *line = cut_number(text, ":", "0123456789");
    const char *offset = line == NULL ? cut_number(text, "+0x", "0123456789abcdef") : NULL;
    char *at = line != NULL ? strstr(text, " at ") : NULL;
    struct frame frame = {.flags = note->flags & FRAME_IS_RUNTIME,
                          .function_id = (uint32_t)note->function_id};

    if (at != NULL)
        *at = '\0';
    if (offset != NULL) {
        frame.module = text;
        frame.offset = strtoull(offset, NULL, 16);
    } else if (line != NULL) {
        frame.function = at != NULL ? text : NULL;
        frame.file = at != NULL ? at + strlen(" at ") : text;
        frame.line = (uint32_t)strtoul(line, NULL, 10);
    } else {
        frame.function = text;
    }
    keep_frame(metadata, note->number, frame);
    free(text);
    return true;
}

bool take_stack_note(struct metadata *metadata, const struct kymo_stack_note *note)
{
    const frame_list *known = &metadata->frames;
    frame_list frames = {0};
    uint32_t flags = note->flags & (STACK_IS_TRUNCATED | STACK_IS_UNCERTAIN);

    LIST_EXTEND(metadata->stacks, note->number + 1);
    if (metadata->stacks.items[note->number] != NULL)
        return true;
    for (size_t i = 0; i < note->frames_count; i++) {
        /* Damage may have taken a frame's note. */
        if (note->frames[i] >= known->count || known->items[note->frames[i]] == NULL) {
            flags |= STACK_IS_TRUNCATED;
            break;
        }
        *LIST_ADD(frames) = frame_retain(known->items[note->frames[i]]);
    }
    metadata->stacks.items[note->number] = stack_make(frames, flags, note->varying);
    return true;
}

/* The caller releases the result, which may be NULL. */
static const struct stack *find_stack(const struct metadata *metadata, uint64_t field)
{
    return field - 1 < metadata->stacks.count ? stack_retain(metadata->stacks.items[field - 1])
                                              : NULL;
}

static enum cause cause_of(uint64_t field)
{
    return field < CAUSES ? (enum cause)field : CAUSE_UNKNOWN;
}

static struct call_name call_of(struct kymo_text_field field)
{
    struct call_name call = {""};
    char *text = note_text(field);

    memcpy(call.text, text, text_prefix_size(text, sizeof call.text - 1));
    free(text);
    return call;
}

bool take_stall_note(struct metadata *metadata, const struct kymo_stall_note *note)
{
    if (metadata->sampled.stalls.count == STALLS_MAX)
        return true;

    struct stall *stall = metadata->latest_stall = LIST_ADD(metadata->sampled.stalls);

    *stall = STALL_OF(metadata, note);
    stall->run = (struct run){note->node,        note->executor,
                              note->start_ns,    note->start_ns + note->duration_ns,
                              note->duration_ns, .is_open = note->flags & STALL_IS_OPEN};
    stall->is_between_runs = note->flags & STALL_IS_BETWEEN_RUNS;
    stall->is_unbilled = note->flags & STALL_IS_UNBILLED;
    return true;
}

bool take_stall_sum_note(struct metadata *metadata, const struct kymo_stall_sum_note *note)
{
    if (metadata->sampled.groups.count == STALLS_MAX)
        return true;

    struct stall_group *group = LIST_ADD(metadata->sampled.groups);

    *group = (struct stall_group){note->count, note->total_ns, STALL_OF(metadata, note)};
    group->longest.run.duration_ns = note->longest_ns;
    metadata->latest_stall = &group->longest;
    return true;
}

bool take_dropped_stalls_note(struct metadata *metadata,
                              const struct kymo_dropped_stalls_note *note)
{
    if (metadata->sampled.dropped.count < STALLS_MAX)
        *LIST_ADD(metadata->sampled.dropped) =
            (struct dropped_stalls){note->count,
                                    note->own_ns,
                                    note->off_trunk_ns,
                                    {.run = {.task = note->node, .duration_ns = note->longest_ns},
                                     .cause = cause_of(note->cause),
                                     .call = call_of(note->call),
                                     .stack = find_stack(metadata, note->stack)}};
    return true;
}

bool take_sample_note(struct metadata *metadata, const struct kymo_sample_note *note)
{
    struct stall *stall = metadata->latest_stall;
    /* Damage may have taken the note of its stall or of its stack. */
    const struct stack *stack = stall != NULL && stall->run.duration_ns == note->stall_duration_ns
                                    ? find_stack(metadata, note->stack)
                                    : NULL;

    if (stack != NULL)
        stall_add_sample(stall, (struct sample){note->weight_ns, cause_of(note->state),
                                                call_of(note->call), stack});
    return true;
}

static char *optional_text(struct kymo_text_field field)
{
    return field.size != 0 ? note_text(field) : NULL;
}

bool take_stall_names_note(struct metadata *metadata, const struct kymo_stall_names_note *note)
{
    struct stall *stall = metadata->latest_stall;

    if (stall == NULL || stall->run.duration_ns != note->stall_duration_ns ||
        stall->waiting_for.kind != WAIT_NONE || stall->task != NULL || stall->test != NULL)
        return true;
    if (note->wait_kind - 1 < WAIT_KINDS - 1)
        stall->waiting_for =
            (struct wait){(enum wait_kind)note->wait_kind, optional_text(note->wait_name),
                          find_stack(metadata, note->wait_stack)};
    stall->task = optional_text(note->task);
    stall->test = optional_text(note->test);
    return true;
}
