#include "host/decode/notes.h"

#include "host/decode/recording.h"

#include <stdlib.h>

#define MODULES_MAX 4096u
#define TOTALS_MAX 65536u

static uint32_t parse_index(struct kymo_note_parser *parser, uint32_t limit)
{
    uint64_t value = kymo_note_number(parser);

    parser->failed |= value >= limit;
    return value < limit ? (uint32_t)value : 0;
}

static uint64_t parse_moment(struct kymo_note_parser *parser)
{
    return uptime_to_ns(kymo_note_number(parser));
}

static void parse_name(struct kymo_note_parser *parser, char **name)
{
    size_t size;
    const uint8_t *bytes = kymo_note_string(parser, &size);

    if (parser->failed)
        return;
    free(*name);
    *name = text_from_bytes(bytes, size < KYMO_NAME_MAX ? size : KYMO_NAME_MAX);
}

static void parse_stream(struct notes *notes, struct kymo_note_parser *parser)
{
    notes->expects_totals = kymo_note_number(parser) & KYMO_STREAM_HAS_END;
    /* The number of rings and the frequency, for a reader that missed the header. */
    kymo_note_number(parser);
    kymo_note_number(parser);
    notes->pid = kymo_note_number(parser);
    notes->start_ns = parse_moment(parser);
    parse_name(parser, &notes->process_name);
    if (notes->process_name != NULL && notes->process_name[0] == '\0') {
        free(notes->process_name);
        notes->process_name = NULL;
    }
}

static void parse_module(struct notes *notes, struct kymo_note_parser *parser)
{
    struct module module = {.gone_ns = UINT64_MAX};
    uint32_t index = parse_index(parser, MODULES_MAX);
    size_t path_size;

    module.start = kymo_note_number(parser);
    module.end = kymo_note_number(parser);
    module.bias = kymo_note_number(parser);
    module.file_size = kymo_note_number(parser);
    module.file_time_ns = kymo_note_number(parser);

    const uint8_t *build_id = kymo_note_string(parser, &module.build_id_size);
    const uint8_t *path = kymo_note_string(parser, &path_size);

    parser->failed |= module.build_id_size > sizeof module.build_id;
    if (parser->failed)
        return;
    memcpy(module.build_id, build_id, module.build_id_size);
    module.path = require_memory(strndup((const char *)path, path_size));
    LIST_EXTEND(notes->modules, index + 1);
    free(notes->modules.items[index].path);
    notes->modules.items[index] = module;
}

static void parse_module_gone(struct notes *notes, struct kymo_note_parser *parser)
{
    uint32_t index = parse_index(parser, MODULES_MAX);
    uint64_t ns = parse_moment(parser);

    if (!parser->failed && index < notes->modules.count) {
        notes->modules.items[index].gone_ns = ns;
        notes->has_unloads = true;
    }
}

static void parse_node_totals(struct notes *notes, struct kymo_note_parser *parser)
{
    struct node_totals totals;

    totals.executor = parse_index(parser, NOTED_EXECUTORS_MAX);
    totals.node = parse_index(parser, NOTED_NODES_MAX);
    totals.runs = kymo_note_number(parser);
    totals.run_ticks = kymo_note_number(parser);
    totals.max_run_ticks = kymo_note_number(parser);
    totals.max_run_end_ns = parse_moment(parser);
    parser->failed |= notes->node_totals.count == TOTALS_MAX;
    if (!parser->failed)
        *LIST_ADD(notes->node_totals) = totals;
}

static void parse_executor_totals(struct notes *notes, struct kymo_note_parser *parser)
{
    struct executor_totals totals;

    totals.executor = parse_index(parser, NOTED_EXECUTORS_MAX);
    totals.idle_ticks = kymo_note_number(parser);
    totals.run_ticks = kymo_note_number(parser);
    totals.interrupt_ticks = kymo_note_number(parser);
    totals.overhead_ticks = kymo_note_number(parser);
    totals.runs = kymo_note_number(parser);
    totals.passes = kymo_note_number(parser);
    totals.stalls = kymo_note_number(parser);
    totals.phase = kymo_note_number(parser);
    totals.node = parse_index(parser, NOTED_NODES_MAX);
    totals.task = kymo_note_number(parser);
    totals.open_ticks = kymo_note_number(parser);
    totals.preempted_ticks = kymo_note_number(parser);
    parser->failed |= notes->executor_totals.count == NOTED_EXECUTORS_MAX ||
                      totals.preempted_ticks > totals.open_ticks;
    if (!parser->failed)
        *LIST_ADD(notes->executor_totals) = totals;
}

static void parse_run(struct notes *notes, struct kymo_note_parser *parser, bool is_open)
{
    struct long_run run;

    run.executor = parse_index(parser, NOTED_EXECUTORS_MAX);
    run.node = parse_index(parser, NOTED_NODES_MAX);
    run.task = kymo_note_number(parser);
    run.run_ticks = kymo_note_number(parser);
    run.preempted_ticks = kymo_note_number(parser);
    run.end_ns = parse_moment(parser);
    parser->failed |= notes->long_runs.count == TOTALS_MAX;
    if (parser->failed)
        return;
    if (is_open) {
        LIST_EXTEND(notes->open_runs, run.executor + 1);
        notes->open_runs.items[run.executor] = run;
    } else {
        *LIST_ADD(notes->long_runs) = run;
    }
}

static bool parse_note(struct notes *notes, const uint8_t *bytes, size_t size)
{
    struct kymo_note_parser parser = {bytes, bytes + size, false};
    uint64_t number;

    switch (kymo_note_number(&parser)) {
    case KYMO_NOTE_STREAM:
        parse_stream(notes, &parser);
        break;
    case KYMO_NOTE_NODE:
        number = parse_index(&parser, NOTED_NODES_MAX);
        LIST_EXTEND(notes->node_names, number + 1);
        parse_name(&parser, &notes->node_names.items[number]);
        break;
    case KYMO_NOTE_EXECUTOR:
        number = parse_index(&parser, NOTED_EXECUTORS_MAX);
        LIST_EXTEND(notes->executor_names, number + 1);
        parse_name(&parser, &notes->executor_names.items[number]);
        break;
    case KYMO_NOTE_EVENT_NAME:
        number = parse_index(&parser, KYMO_EVENT_COUNT);
        parse_name(&parser, &notes->event_names[number]);
        break;
    case KYMO_NOTE_MODULE:
        parse_module(notes, &parser);
        break;
    case KYMO_NOTE_MODULE_GONE:
        parse_module_gone(notes, &parser);
        break;
    case KYMO_NOTE_NODE_TOTALS:
        parse_node_totals(notes, &parser);
        break;
    case KYMO_NOTE_EXECUTOR_TOTALS:
        parse_executor_totals(notes, &parser);
        break;
    case KYMO_NOTE_LONG_RUN:
        parse_run(notes, &parser, false);
        break;
    case KYMO_NOTE_OPEN_RUN:
        parse_run(notes, &parser, true);
        break;
    case KYMO_NOTE_LIVE_THREAD:
        number = kymo_note_number(&parser);
        if (notes->live_threads.count < THREADS_MAX)
            id_map_put(&notes->live_threads, number, 0);
        break;
    case KYMO_NOTE_SHORTFALL:
        number = kymo_note_number(&parser);
        if (number < KYMO_SHORTFALL_KINDS)
            notes->shortfalls[number] = kymo_note_number(&parser);
        break;
    case KYMO_NOTE_END:
        notes->end_ns = parse_moment(&parser);
        notes->long_run_floor = kymo_note_number(&parser);
        notes->has_totals = !parser.failed;
        break;
    default:
        break;
    }
    return !parser.failed;
}

bool assemble_note(struct notes *notes, struct note_assembly *assembly, struct item_format format,
                   bool begins, uint64_t data)
{
    if (begins) {
        assembly->size = 0;
        assembly->left = data <= KYMO_NOTE_MAX ? (size_t)data : 0;
        return assembly->left != 0;
    }
    if (assembly->left == 0)
        return true;
    for (uint32_t i = 4; i < format.size && assembly->left > 0; i++, assembly->left--, data >>= 8)
        assembly->bytes[assembly->size++] = (uint8_t)data;
    return assembly->left > 0 || parse_note(notes, assembly->bytes, assembly->size);
}

void notes_free(struct notes *notes)
{
    for (size_t i = 0; i < notes->node_names.count; i++)
        free(notes->node_names.items[i]);
    for (size_t i = 0; i < notes->executor_names.count; i++)
        free(notes->executor_names.items[i]);
    for (size_t i = 0; i < KYMO_EVENT_COUNT; i++)
        free(notes->event_names[i]);
    for (size_t i = 0; i < notes->modules.count; i++)
        free(notes->modules.items[i].path);
    free(notes->process_name);
    free(notes->node_names.items);
    free(notes->executor_names.items);
    free(notes->modules.items);
    free(notes->node_totals.items);
    free(notes->executor_totals.items);
    free(notes->long_runs.items);
    free(notes->open_runs.items);
    id_map_free(&notes->live_threads);
}

uint32_t module_at(const struct notes *notes, uint64_t address, uint64_t ns)
{
    /* Modules are numbered as they were found, so the first that was still there is the one. */
    for (size_t i = 0; i < notes->modules.count; i++) {
        const struct module *module = &notes->modules.items[i];

        if (address >= module->start && address < module->end && ns < module->gone_ns)
            return (uint32_t)i;
    }
    return UINT32_MAX;
}
