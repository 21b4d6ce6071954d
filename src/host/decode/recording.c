#include "host/decode/recording.h"

#include "host/decode/framing.h"
#include "host/decode/header.h"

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
    if (recording->events == 0 && !recording->metadata.process.has_totals)
        fail_with(diagnostics, "%s: the stream ends without any event",
                  source_place(&recording->source, recording->source.stream.size).text);
    return diagnostics->error == NULL;
}

struct recording *recording_open(struct source *source, struct diagnostics *diagnostics)
{
    return recording_open_with(source, &(struct extent_spill){.descriptor = -1}, diagnostics);
}

struct recording *recording_open_with(struct source *source, struct extent_spill *spill,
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

struct thread_listing *open_listing(struct recording *recording, uint64_t id)
{
    uint32_t index = id_map_get(&recording->listing_by_id, id);

    if (index != NO_INDEX)
        return &recording->listings.items[index];
    if (recording->listings.count == THREADS_MAX)
        return NULL;
    id_map_put(&recording->listing_by_id, id, recording->listings.count);
    return LIST_ADD(recording->listings);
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
