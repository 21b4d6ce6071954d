/* Sorts notes by kind, and takes those that describe the process. */
#include "host/decode/metadata.h"

#include "host/decode/recording.h"
#include "host/util/time_range.h"

#include <stdlib.h>

/* kymo writes fewer than these, so only a made-up stream loses any. */
#define CLOCKS_MAX 256u
#define CRASH_WORDS_MAX 65536u
#define REMARKS_MAX 64u
#define LOCKS_MAX 4096u
#define LOCK_WAITS_MAX 16384u

bool take_note(struct metadata *metadata, const uint8_t *bytes, size_t size)
{
    struct kymo_note_parser parser = {bytes, bytes + size, false};

    switch (kymo_note_number(&parser)) {
#define ALIAS(number, KIND, name)                                                                  \
    case number: {                                                                                 \
        struct kymo_##name##_note note = {.kind = (number)};                                       \
                                                                                                   \
        return kymo_read_##name##_note(&parser, &note) && take_##name##_note(metadata, &note);     \
    }
#define NOTE(number, KIND, name, fields) ALIAS(number, KIND, name)
#include "format/notes.def"
    default:
        return !parser.failed;
    }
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
    return assembly->left > 0 || take_note(metadata, assembly->bytes, assembly->size);
}

static void replace_text(char **place, struct kymo_text_field text)
{
    free(*place);
    *place = note_text(text);
}

bool take_stream_note(struct metadata *metadata, const struct kymo_stream_note *note)
{
    metadata->has_identity = true;
    metadata->expects_totals = note->flags & KYMO_STREAM_HAS_END;
    metadata->was_joined |= (note->flags & KYMO_STREAM_WAS_JOINED) != 0;
    metadata->is_lean = note->flags & KYMO_STREAM_IS_LEAN;
    metadata->process.pid = note->pid;
    metadata->process.start_ns = note->start_ns;
    if (note->name.size != 0)
        replace_text(&metadata->process.name, note->name);
    return true;
}

bool take_name_note(struct metadata *metadata, const struct kymo_name_note *note)
{
    const name_list *sets = &metadata->set_names;
    name_list *names = note->kind == KYMO_NOTE_NODE       ? &metadata->node_names
                       : note->kind == KYMO_NOTE_EXECUTOR ? &metadata->executor_names
                                                          : &metadata->set_names;

    if (note->number >= (note->kind == KYMO_NOTE_EVENT_NAME ? KYMO_EVENT_COUNT
                         : note->kind == KYMO_NOTE_EXECUTOR ? KYMO_EXECUTOR_LIMIT
                         : note->kind == KYMO_NOTE_SET      ? KYMO_SET_OF_SELF
                                                            : KYMO_NODE_LIMIT))
        return false;
    if (note->kind == KYMO_NOTE_EVENT_NAME) {
        replace_text(&metadata->event_names[note->number], note->name);
        return true;
    }

    const char *set = names != sets && note->set < sets->count ? sets->items[note->set].text : NULL;
    char *plain = note_text(note->name);

    LIST_EXTEND(*names, note->number + 1);
    free(names->items[note->number].text);
    names->items[note->number] = (struct scoped_name){
        set != NULL ? format_text("%s/%s", set, plain) : copy_text(plain), note->set};
    free(plain);
    return true;
}

bool take_module_note(struct metadata *metadata, const struct kymo_module_note *note)
{
    LIST_EXTEND(metadata->modules, note->number + 1);

    struct loaded_module *module = &metadata->modules.items[note->number];

    free(module->path);
    *module =
        (struct loaded_module){note->start,
                               note->end,
                               note->bias,
                               UINT64_MAX,
                               note->file_size,
                               note->file_time_ns,
                               .path = require_memory(strndup(note->path.bytes, note->path.size))};
    write_hex(module->build_id, note->build_id.bytes, note->build_id.size);
    return true;
}

bool take_module_gone_note(struct metadata *metadata, const struct kymo_module_gone_note *note)
{
    if (note->number < metadata->modules.count) {
        metadata->modules.items[note->number].gone_ns = note->gone_ns;
        metadata->has_unloads = true;
    }
    return true;
}

uint32_t module_at(const struct metadata *metadata, uint64_t address, uint64_t ns)
{
    /* Modules are numbered as they were found, so the first that was still there is the one. */
    for (uint32_t i = 0; i < metadata->modules.count; i++) {
        const struct loaded_module *module = &metadata->modules.items[i];

        if (address >= module->start && address < module->end && ns < module->gone_ns)
            return i;
    }
    return NO_INDEX;
}

bool take_live_thread_note(struct metadata *metadata, const struct kymo_live_thread_note *note)
{
    if (metadata->live_threads.count < THREADS_MAX)
        id_map_put(&metadata->live_threads, note->thread, 0);
    return true;
}

/* The program's own note comes before that of a command which reads it, perhaps from elsewhere. */
bool take_host_note(struct metadata *metadata, const struct kymo_host_note *note)
{
    if (metadata->process.host == NULL)
        metadata->process.host = note_text(note->name);
    return true;
}

bool take_clock_note(struct metadata *metadata, const struct kymo_clock_note *note)
{
    if (metadata->process.clocks.count < CLOCKS_MAX)
        *LIST_ADD(metadata->process.clocks) = *note;
    return true;
}

bool take_shortfall_note(struct metadata *metadata, const struct kymo_shortfall_note *note)
{
    if (note->shortfall < KYMO_SHORTFALL_KINDS)
        metadata->process.limits_hit[note->shortfall] = note->count;
    return true;
}

bool take_end_note(struct metadata *metadata, const struct kymo_end_note *note)
{
    metadata->process.has_totals = true;
    metadata->process.end_ns = note->end_ns;
    metadata->process.ending = (enum kymo_ending)earlier_of(note->ending, KYMO_ENDINGS);
    return true;
}

bool take_crash_note(struct metadata *metadata, const struct kymo_crash_note *note)
{
    metadata->crash = *note;
    return true;
}

bool take_crash_words_note(struct metadata *metadata, const struct kymo_crash_words_note *note)
{
    for (size_t i = 0; i + 1 < note->pairs_count && metadata->crash_words.count < CRASH_WORDS_MAX;
         i += 2)
        *LIST_ADD(metadata->crash_words) =
            (struct kymo_crash_word){note->pairs[i], note->pairs[i + 1]};
    return note->pairs_count % 2 == 0;
}

bool take_exit_note(struct metadata *metadata, const struct kymo_exit_note *note)
{
    if (note->how == KYMO_EXIT_BY_SIGNAL && note->code == 0)
        return false;
    metadata->process.exit = (struct process_exit){
        .was_seen = (note->flags & KYMO_PROCESS_END_UNSEEN) == 0,
        .kind = note->how < KYMO_EXIT_KINDS ? (enum kymo_exit_kind)note->how : KYMO_EXIT_UNKNOWN,
        .number = note->code,
        .dumped_core = note->dumped_core != 0,
        .parent_pid = note->parent_pid,
        .was_launched = note->flags & KYMO_PROCESS_WAS_LAUNCHED,
        .had_agent = note->flags & KYMO_PROCESS_HAD_AGENT,
    };
    return true;
}

bool take_remark_note(struct metadata *metadata, const struct kymo_remark_note *note)
{
    if (metadata->remarks.count < REMARKS_MAX)
        *LIST_ADD(metadata->remarks) = note_text(note->text);
    return true;
}

bool take_left_out_note(struct metadata *metadata, const struct kymo_left_out_note *note)
{
    struct kymo_left_out_note *sum = &metadata->process.left_out;

    sum->processes += note->processes;
    sum->stalls += note->stalls;
    /* Stalls of unknown length count under any threshold. */
    if (note->stalls != 0 || note->longest_stall_ns != 0)
        sum->longest_stall_ns =
            later_of(sum->longest_stall_ns,
                     note->longest_stall_ns != 0 ? note->longest_stall_ns : UINT64_MAX);
    return true;
}

bool take_observer_note(struct metadata *metadata, const struct kymo_observer_note *note)
{
    struct observation *outside = &metadata->process.outside;
    char *reason = note_text(note->reason);

    *outside = (struct observation){note->precision_ns, note->undecided_ns,
                                    note->has_breakpoints != 0, ""};
    snprintf(outside->reason, sizeof outside->reason, "%s", reason);
    metadata->process.exit.had_agent = true;
    free(reason);
    return note->precision_ns != 0;
}

bool take_unwatched_note(struct metadata *metadata, const struct kymo_unwatched_note *note)
{
    metadata->process.unwatched = note->processes;
    return true;
}

/* The contents of a recording are read before its streams, by input/contents.c. */
bool take_part_checks_note(struct metadata *metadata, const struct kymo_part_checks_note *note)
{
    (void)metadata, (void)note;
    return true;
}

bool take_part_note(struct metadata *metadata, const struct kymo_part_note *note)
{
    (void)metadata, (void)note;
    return true;
}

bool take_usage_note(struct metadata *metadata, const struct kymo_usage_note *note)
{
    if (note->event_class < KYMO_EVENT_CLASSES) {
        metadata->process.has_class[note->event_class] = true;
        memcpy(metadata->process.class_counts[note->event_class], note->counts,
               sizeof note->counts);
    }
    return true;
}

bool take_lock_note(struct metadata *metadata, const struct kymo_lock_note *note)
{
    if (note->lock_kind < KYMO_LOCK_KINDS && metadata->locks.count < LOCKS_MAX)
        *LIST_ADD(metadata->locks) = *note;
    return true;
}

bool take_lock_waits_note(struct metadata *metadata, const struct kymo_lock_waits_note *note)
{
    size_t last = metadata->locks.count - 1;

    /* Damage may have taken its lock's note. */
    if (metadata->locks.count != 0 && metadata->locks.items[last].lock_kind == note->lock_kind &&
        metadata->locks.items[last].address == note->address &&
        metadata->lock_waits.count < LOCK_WAITS_MAX)
        *LIST_ADD(metadata->lock_waits) = (struct recorded_waits){
            last, *note, note_text(note->waiter_name), note_text(note->holder_name)};
    return true;
}

static void free_names(name_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i].text);
    free(names->items);
}

static void free_figures(struct recorded_figures *figures)
{
    LIST_FREE_EACH(figures->histograms, free);
    for (size_t kind = 0; kind < COUNT_OF(figures->holdups); kind++)
        free(figures->holdups[kind].list.items);
    free(figures->nodes.items);
    free(figures->executors.items);
    free(figures->open_runs.items);
    free(figures->passes.items);
}

void metadata_free(struct metadata *metadata)
{
    process_free(&metadata->process);
    free_names(&metadata->node_names);
    free_names(&metadata->executor_names);
    free_names(&metadata->set_names);
    for (size_t i = 0; i < KYMO_EVENT_COUNT; i++)
        free(metadata->event_names[i]);
    for (size_t i = 0; i < metadata->modules.count; i++)
        free(metadata->modules.items[i].path);
    free(metadata->modules.items);
    id_map_free(&metadata->live_threads);
    free_figures(&metadata->figures);
    kernel_tables_free(&metadata->kernel);
    free(metadata->crash_words.items);
    LIST_FREE_EACH(metadata->remarks, free);
    free(metadata->locks.items);
    for (size_t i = 0; i < metadata->lock_waits.count; i++) {
        free(metadata->lock_waits.items[i].waiter_name);
        free(metadata->lock_waits.items[i].holder_name);
    }
    free(metadata->lock_waits.items);
    stall_table_free(&metadata->sampled);
    LIST_FREE_EACH(metadata->frames, frame_release);
    LIST_FREE_EACH(metadata->stacks, stack_release);
}
