/* An RTEMS stream has no sync records, so only its end can tell whether it is whole. */
#include "host/decode/framing.h"

static bool is_text(struct item_reader *reader, uint64_t offset)
{
    const uint8_t *bytes;
    bool is_all_text = read_items(reader, offset, &bytes) != 0;

    for (uint32_t i = 0; is_all_text && i < reader->format.size; i++)
        is_all_text = (bytes[i] >= ' ' && bytes[i] <= '~') || bytes[i] == '\r' || bytes[i] == '\n';
    return is_all_text;
}

/* A console's next words, after a raw stream, would otherwise pass for events. */
static uint64_t find_trailing_text(struct item_reader *reader, uint64_t body, uint64_t end)
{
    uint64_t start = end;

    while (start > body && is_text(reader, start - reader->format.size))
        start -= reader->format.size;
    /* One item in some thousands is all text by chance. */
    return end - start > reader->format.size || end != reader->source->stream.size ? start : end;
}

void frame_rtems_stream(struct framing *framing, uint64_t body)
{
    struct recording *recording = framing->recording;
    const struct source *source = &recording->source;
    uint64_t whole = source->stream.size - (source->stream.size - body) % recording->format.size;
    uint64_t end = source->was_stopped ? whole : find_trailing_text(framing->reader, body, whole);

    if (!frame_items(framing, body, end))
        return;
    if (source->was_stopped) {
        recording->whole_size = whole;
        if (framing->processor != NO_INDEX) {
            recording->stopped_in_chunk = framing->processors[framing->processor].owed != 0;
            framing->processors[framing->processor].owed = 0;
        }
    } else if (source->first_line != 0 && framing->diagnostics->damaged) {
        /* The log's own warning has the cause and the line. */
        return;
    } else if (end != source->stream.size) {
        warn_damage(framing->diagnostics, "%s: %s", source_place(source, end).text,
                    end != whole ? "text follows the stream, and is left out"
                                 : "the stream is cut short inside an item");
        return;
    }
    for (uint32_t i = 0; i < recording->processor_count; i++)
        check_chunk_is_whole(framing, i, end);
}
