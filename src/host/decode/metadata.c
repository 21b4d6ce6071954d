#include "host/decode/metadata.h"

#include "host/decode/note_fields.h"
#include "host/decode/recording.h"

#include <stdlib.h>

#define MODULES_MAX 4096u

static void parse_name(struct kymo_note_parser *parser, char **name)
{
    size_t size;
    const uint8_t *bytes = kymo_note_string(parser, &size);

    if (parser->failed)
        return;
    free(*name);
    *name = text_from_bytes(bytes, size < KYMO_NAME_MAX ? size : KYMO_NAME_MAX);
}

static void parse_numbered_name(struct metadata *metadata, name_list *names, uint32_t limit,
                                struct kymo_note_parser *parser)
{
    uint32_t number = parse_index(parser, limit);
    struct noted_name name = {NULL, parse_index(parser, UINT16_MAX)};

    parse_name(parser, &name.text);
    if (parser->failed)
        return;
    if (names != &metadata->set_names && name.set < metadata->set_names.count &&
        metadata->set_names.items[name.set].text != NULL) {
        char *plain = name.text;

        name.text = format_text("%s/%s", metadata->set_names.items[name.set].text, plain);
        free(plain);
    }
    LIST_EXTEND(*names, number + 1);
    free(names->items[number].text);
    names->items[number] = name;
}

static void free_names(name_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i].text);
    free(names->items);
}

static void parse_stream(struct metadata *metadata, struct kymo_note_parser *parser)
{
    uint64_t flags = kymo_note_number(parser);

    metadata->has_identity = true;
    metadata->expects_totals = flags & KYMO_STREAM_HAS_END;
    metadata->was_joined |= (flags & KYMO_STREAM_WAS_JOINED) != 0;
    /* The number of rings and the frequency, for a reader that missed the header. */
    kymo_note_number(parser);
    kymo_note_number(parser);
    metadata->pid = kymo_note_number(parser);
    metadata->start_ns = parse_moment(parser);
    parse_name(parser, &metadata->process_name);
    if (metadata->process_name != NULL && metadata->process_name[0] == '\0') {
        free(metadata->process_name);
        metadata->process_name = NULL;
    }
}

static void parse_module(struct metadata *metadata, struct kymo_note_parser *parser)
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
    LIST_EXTEND(metadata->modules, index + 1);
    free(metadata->modules.items[index].path);
    metadata->modules.items[index] = module;
}

static void parse_module_gone(struct metadata *metadata, struct kymo_note_parser *parser)
{
    uint32_t index = parse_index(parser, MODULES_MAX);
    uint64_t ns = parse_moment(parser);

    if (!parser->failed && index < metadata->modules.count) {
        metadata->modules.items[index].gone_ns = ns;
        metadata->has_unloads = true;
    }
}

static void parse_crash(struct noted_crash *crash, struct kymo_note_parser *parser)
{
    uint32_t signal = parse_index(parser, UINT32_MAX);

    crash->code = (int32_t)kymo_note_number(parser);
    crash->thread = (uint32_t)kymo_note_number(parser);
    crash->node = parse_index(parser, NOTED_NODES_MAX);
    crash->fault_address = kymo_note_number(parser);
    crash->ns = parse_moment(parser);
    crash->pc = kymo_note_number(parser);
    crash->stack_pointer = kymo_note_number(parser);
    crash->signal = parser->failed ? 0 : signal;
}

static void parse_crash_words(struct noted_crash *crash, struct kymo_note_parser *parser)
{
    while (parser->next < parser->end && !parser->failed && crash->words.count < CRASH_WORDS_MAX) {
        struct kymo_crash_word *word = LIST_ADD(crash->words);

        word->place = kymo_note_number(parser);
        word->value = kymo_note_number(parser);
    }
}

static bool parse_note(struct metadata *metadata, const uint8_t *bytes, size_t size)
{
    struct kymo_note_parser parser = {bytes, bytes + size, false};
    uint64_t kind = kymo_note_number(&parser);
    uint64_t number;

    switch (kind) {
    case KYMO_NOTE_STREAM:
        parse_stream(metadata, &parser);
        break;
    case KYMO_NOTE_NODE:
        parse_numbered_name(metadata, &metadata->node_names, NOTED_NODES_MAX, &parser);
        break;
    case KYMO_NOTE_EXECUTOR:
        parse_numbered_name(metadata, &metadata->executor_names, NOTED_EXECUTORS_MAX, &parser);
        break;
    case KYMO_NOTE_SET:
        parse_numbered_name(metadata, &metadata->set_names, KYMO_SET_OF_SELF, &parser);
        break;
    case KYMO_NOTE_EVENT_NAME:
        number = parse_index(&parser, KYMO_EVENT_COUNT);
        /* Events have no set. */
        kymo_note_number(&parser);
        parse_name(&parser, &metadata->event_names[number]);
        break;
    case KYMO_NOTE_MODULE:
        parse_module(metadata, &parser);
        break;
    case KYMO_NOTE_MODULE_GONE:
        parse_module_gone(metadata, &parser);
        break;
    case KYMO_NOTE_CRASH:
        parse_crash(&metadata->crash, &parser);
        break;
    case KYMO_NOTE_CRASH_WORDS:
        parse_crash_words(&metadata->crash, &parser);
        break;
    case KYMO_NOTE_GROUP:
    case KYMO_NOTE_STACK_POOL:
    case KYMO_NOTE_FIBER_FATAL:
        parse_fibers(&metadata->fibers, kind, &parser);
        break;
    case KYMO_NOTE_WATCHER:
    case KYMO_NOTE_STALL_FRAME:
    case KYMO_NOTE_STALL_STACK:
    case KYMO_NOTE_STALL:
    case KYMO_NOTE_STALL_SUM:
        parse_stalls(&metadata->stalls, kind, &parser);
        break;
    case KYMO_NOTE_USAGE:
    case KYMO_NOTE_LOCK:
    case KYMO_NOTE_LOCK_WAITS:
        parse_usage(&metadata->usage, kind, &parser);
        break;
    case KYMO_NOTE_LIVE_THREAD:
        number = kymo_note_number(&parser);
        if (metadata->live_threads.count < THREADS_MAX)
            id_map_put(&metadata->live_threads, number, 0);
        break;
    case KYMO_NOTE_SHORTFALL:
        number = kymo_note_number(&parser);
        if (number < KYMO_SHORTFALL_KINDS)
            metadata->shortfalls[number] = kymo_note_number(&parser);
        break;
    case KYMO_NOTE_EXIT:
    case KYMO_NOTE_REMARK:
    case KYMO_NOTE_LEFT_OUT:
    case KYMO_NOTE_UNWATCHED:
        parse_launch(&metadata->launch, kind, &parser);
        break;
    case KYMO_NOTE_END:
        metadata->end_ns = parse_moment(&parser);
        number = kymo_note_number(&parser);
        metadata->ending = number < KYMO_ENDINGS ? (enum kymo_ending)number : KYMO_ENDINGS;
        metadata->has_totals = !parser.failed;
        break;
    default:
        parse_figures(&metadata->figures, kind, &parser);
        break;
    }
    return !parser.failed;
}

bool assemble_note(struct metadata *metadata, struct note_assembly *assembly,
                   struct item_format format, bool begins, uint64_t data)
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
    return assembly->left > 0 || parse_note(metadata, assembly->bytes, assembly->size);
}

void metadata_free(struct metadata *metadata)
{
    free_names(&metadata->node_names);
    free_names(&metadata->executor_names);
    free_names(&metadata->set_names);
    for (size_t i = 0; i < KYMO_EVENT_COUNT; i++)
        free(metadata->event_names[i]);
    for (size_t i = 0; i < metadata->modules.count; i++)
        free(metadata->modules.items[i].path);
    noted_launch_free(&metadata->launch);
    free(metadata->process_name);
    free(metadata->modules.items);
    free(metadata->crash.words.items);
    noted_figures_free(&metadata->figures);
    noted_fibers_free(&metadata->fibers);
    noted_stalls_free(&metadata->stalls);
    noted_usage_free(&metadata->usage);
    id_map_free(&metadata->live_threads);
}

uint32_t module_at(const struct metadata *metadata, uint64_t address, uint64_t ns)
{
    /* Modules are numbered as they were found, so the first that was still there is the one. */
    for (size_t i = 0; i < metadata->modules.count; i++) {
        const struct module *module = &metadata->modules.items[i];

        if (address >= module->start && address < module->end && ns < module->gone_ns)
            return (uint32_t)i;
    }
    return UINT32_MAX;
}
