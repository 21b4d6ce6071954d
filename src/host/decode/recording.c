#include "host/decode/recording.h"
#include "host/decode/lean_events.h"

#include "host/decode/framing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static bool index_stream(struct recording *recording, struct diagnostics *diagnostics)
{
    struct item_reader reader;
    uint64_t body;

    if (!read_prefix(recording, diagnostics))
        return false;
    item_reader_init(&reader, &recording->source, recording->format, 1, diagnostics);
    if (read_header(recording, &reader, &body))
        frame_stream(recording, &reader, body);
    item_reader_free(&reader);
    settle_figures(&recording->metadata.figures);
    settle_lean_figures(recording);
    if (recording->events == 0 && !recording->metadata.process.has_totals)
        fail_with(diagnostics, "%s: the stream ends without any event",
                  source_place(&recording->source, recording->source.stream.size).text);
    return diagnostics->error == NULL;
}

/* All processes of a source share `spill`. */
static struct recording *open_with_spill(struct source *source, struct extent_spill *spill,
                                         struct diagnostics *diagnostics)
{
    struct recording *recording = allocate(1, sizeof *recording);

    recording->source = *source;
    recording->whole_size = source->stream.size;
    recording->spill = *spill;

    bool is_open = index_stream(recording, diagnostics);

    *spill = recording->spill;
    if (is_open)
        return recording;
    recording_close(recording);
    return NULL;
}

struct recording *recording_open(struct source *source, struct diagnostics *diagnostics)
{
    return open_with_spill(source, &(struct extent_spill){.descriptor = -1}, diagnostics);
}

void recording_close(struct recording *recording)
{
    if (recording == NULL)
        return;
    source_close(&recording->source);
    if (recording->spill.descriptor >= 0 && recording->source.part == NULL)
        close(recording->spill.descriptor);
    for (uint32_t i = 0; recording->processors != NULL && i < recording->processor_count; i++)
        free(recording->processors[i].extents.last_page);
    for (size_t i = 0; i < recording->listings.count; i++)
        free(recording->listings.items[i].name);
    id_map_free(&recording->listing_by_id);
    metadata_free(&recording->metadata);
    free(recording->listings.items);
    free(recording->listed_ids.items);
    free(recording->processors);
    free(recording->header_items.items);
    free(recording->architecture);
    free(recording->platform);
    free(recording);
}

bool is_firmware(const struct recording *recording)
{
    return recording->is_kymo && recording->metadata.process.pid == 0 &&
           recording->platform != NULL && strcmp(recording->platform, "firmware") == 0;
}

const struct thread_listing *find_listing(const struct recording *recording, uint64_t id)
{
    uint32_t index = id_map_get(&recording->listing_by_id, id);

    return index != NO_INDEX ? &recording->listings.items[index] : NULL;
}

const char *event_name(const struct recording *recording, unsigned number)
{
    const char *given = recording->metadata.event_names[number];

    return given != NULL ? given : recording->dialect.names[number];
}

uint64_t ticks_to_ns(const struct recording *recording, uint64_t ticks)
{
    return ticks / recording->frequency * 1000000000u +
           ticks % recording->frequency * 1000000000u / recording->frequency;
}

static void copy_warnings(const struct recording *recording, const struct diagnostics *own,
                          struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < own->warnings.count; i++) {
        char *text = warning_text(&own->warnings.items[i]);

        warn_user(diagnostics, "pid %" PRIu64 ": %s", recording->metadata.process.pid, text);
        free(text);
    }
    diagnostics->damaged |= own->damaged;
}

static void open_part(struct recording_set *set, const struct part *part,
                      struct diagnostics *diagnostics)
{
    struct source source = {.stream = {set->source.stream.descriptor, part->size}, .part = part};
    struct diagnostics own = {0};
    struct recording *recording = open_with_spill(&source, &set->spill, &own);

    if (recording != NULL && recording->is_kymo && recording->metadata.has_identity) {
        recording->whole_size = set->source.stream.size;
        *LIST_ADD(set->list) = recording;
        copy_warnings(recording, &own, diagnostics);
    } else {
        warn_damage(diagnostics, "the process at %s is left out: %s", source_place(&source, 0).text,
                    own.error != NULL && !own.damaged ? own.error : "its start is damaged");
        recording_close(recording);
    }
    diagnostics_free(&own);
}

static int earliest_first(const void *left, const void *right)
{
    const struct recording *a = *(const struct recording *const *)left;
    const struct recording *b = *(const struct recording *const *)right;

    return a->metadata.process.start_ns != b->metadata.process.start_ns
               ? RISING(a->metadata.process.start_ns, b->metadata.process.start_ns)
               : RISING(a->source.part->offset, b->source.part->offset);
}

static void open_parts(struct recording_set *set, struct diagnostics *diagnostics)
{
    set->spill.descriptor = -1;
    set->parts = find_parts(set->source.stream, diagnostics);
    for (size_t i = 0; i < set->parts.count; i++)
        open_part(set, &set->parts.items[i], diagnostics);
    sort_items(set->list.items, set->list.count, sizeof(struct recording *), earliest_first);
    if (set->list.count == 0)
        fail_with(diagnostics, "none of its processes can be read");
}

struct recording_set *recording_set_open(struct source *source, struct diagnostics *diagnostics)
{
    struct recording_set *set = allocate(1, sizeof *set);

    set->is_joined = has_contents(source->stream);
    if (set->is_joined) {
        set->source = *source;
        open_parts(set, diagnostics);
    } else {
        *LIST_ADD(set->list) = recording_open(source, diagnostics);
    }
    if (diagnostics->error == NULL)
        return set;
    recording_set_close(set);
    return NULL;
}

void recording_set_close(struct recording_set *set)
{
    if (set == NULL)
        return;
    for (size_t i = 0; i < set->list.count; i++)
        recording_close(set->list.items[i]);
    if (set->is_joined)
        source_close(&set->source);
    if (set->is_joined && set->spill.descriptor >= 0)
        close(set->spill.descriptor);
    part_list_free(&set->parts);
    free(set->list.items);
    free(set);
}
