#include "host/decode/notes.h"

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

static void parse_numbered_name(struct notes *notes, name_list *names, uint32_t limit,
                                struct kymo_note_parser *parser)
{
    uint32_t number = parse_index(parser, limit);
    struct noted_name name = {NULL, parse_index(parser, UINT16_MAX)};

    parse_name(parser, &name.text);
    if (parser->failed)
        return;
    if (names != &notes->set_names && name.set < notes->set_names.count &&
        notes->set_names.items[name.set].text != NULL) {
        char *plain = name.text;

        name.text = format_text("%s/%s", notes->set_names.items[name.set].text, plain);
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

static void parse_stream(struct notes *notes, struct kymo_note_parser *parser)
{
    uint64_t flags = kymo_note_number(parser);

    notes->has_identity = true;
    notes->expects_totals = flags & KYMO_STREAM_HAS_END;
    notes->was_joined |= (flags & KYMO_STREAM_WAS_JOINED) != 0;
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

static bool parse_note(struct notes *notes, const uint8_t *bytes, size_t size)
{
    struct kymo_note_parser parser = {bytes, bytes + size, false};
    uint64_t kind = kymo_note_number(&parser);
    uint64_t number;

    switch (kind) {
    case KYMO_NOTE_STREAM:
        parse_stream(notes, &parser);
        break;
    case KYMO_NOTE_NODE:
        parse_numbered_name(notes, &notes->node_names, NOTED_NODES_MAX, &parser);
        break;
    case KYMO_NOTE_EXECUTOR:
        parse_numbered_name(notes, &notes->executor_names, NOTED_EXECUTORS_MAX, &parser);
        break;
    case KYMO_NOTE_SET:
        parse_numbered_name(notes, &notes->set_names, KYMO_SET_OF_SELF, &parser);
        break;
    case KYMO_NOTE_EVENT_NAME:
        number = parse_index(&parser, KYMO_EVENT_COUNT);
        /* Events have no set. */
        kymo_note_number(&parser);
        parse_name(&parser, &notes->event_names[number]);
        break;
    case KYMO_NOTE_MODULE:
        parse_module(notes, &parser);
        break;
    case KYMO_NOTE_MODULE_GONE:
        parse_module_gone(notes, &parser);
        break;
    case KYMO_NOTE_CRASH:
        parse_crash(&notes->crash, &parser);
        break;
    case KYMO_NOTE_CRASH_WORDS:
        parse_crash_words(&notes->crash, &parser);
        break;
    case KYMO_NOTE_GROUP:
    case KYMO_NOTE_STACK_POOL:
    case KYMO_NOTE_FIBER_FATAL:
        parse_fibers(&notes->fibers, kind, &parser);
        break;
    case KYMO_NOTE_WATCHER:
    case KYMO_NOTE_STALL_FRAME:
    case KYMO_NOTE_STALL_STACK:
    case KYMO_NOTE_STALL:
    case KYMO_NOTE_STALL_SUM:
        parse_stalls(&notes->stalls, kind, &parser);
        break;
    case KYMO_NOTE_USAGE:
    case KYMO_NOTE_LOCK:
    case KYMO_NOTE_LOCK_WAITS:
        parse_usage(&notes->usage, kind, &parser);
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
    case KYMO_NOTE_EXIT:
    case KYMO_NOTE_REMARK:
    case KYMO_NOTE_LEFT_OUT:
    case KYMO_NOTE_UNWATCHED:
        parse_launch(&notes->launch, kind, &parser);
        break;
    case KYMO_NOTE_END:
        notes->end_ns = parse_moment(&parser);
        number = kymo_note_number(&parser);
        notes->ending = number < KYMO_ENDINGS ? (enum kymo_ending)number : KYMO_ENDINGS;
        notes->has_totals = !parser.failed;
        break;
    default:
        parse_figures(&notes->figures, kind, &parser);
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
    free_names(&notes->node_names);
    free_names(&notes->executor_names);
    free_names(&notes->set_names);
    for (size_t i = 0; i < KYMO_EVENT_COUNT; i++)
        free(notes->event_names[i]);
    for (size_t i = 0; i < notes->modules.count; i++)
        free(notes->modules.items[i].path);
    noted_launch_free(&notes->launch);
    free(notes->process_name);
    free(notes->modules.items);
    free(notes->crash.words.items);
    noted_figures_free(&notes->figures);
    noted_fibers_free(&notes->fibers);
    noted_stalls_free(&notes->stalls);
    noted_usage_free(&notes->usage);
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
