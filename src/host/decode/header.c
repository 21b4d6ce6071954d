/* Reads the start of a stream: its byte format, version and target. */
#include "host/decode/framing.h"

#include <inttypes.h>
#include <stdlib.h>

#define HEADER_ITEMS_MAX 4096u
#define RING_ITEMS_MAX (UINT64_C(1) << 31)

struct header_strings {
    struct item_string architecture;
    struct item_string platform;
    struct item_string tools;
};

bool read_prefix(struct recording *recording, struct diagnostics *diagnostics)
{
    const struct source *source = &recording->source;
    uint8_t prefix[KYMO_STREAM_PREFIX_SIZE] = {0};

    if (source->stream.size < sizeof prefix || read_stream(source, prefix, sizeof prefix, 0) < 0)
        return fail_with(diagnostics, "%s: the stream ends before its header",
                         source_place(source, source->stream.size).text);
    return find_format(prefix, &recording->format) ||
           fail_with(diagnostics, "%s: not a record stream: its magic number is wrong",
                     source_place(source, 0).text);
}

static bool read_version(struct recording *recording, struct item_reader *reader)
{
    struct place_text place = source_place(&recording->source, KYMO_STREAM_PREFIX_SIZE);
    struct item item;

    if (!read_item(reader, KYMO_STREAM_PREFIX_SIZE, &item) ||
        kymo_word_event(item.word) != KYMO_EVENT_VERSION)
        return fail_with(reader->diagnostics, "%s: the header does not begin with VERSION",
                         place.text);
    if (item.data != 9 && item.data != 10)
        return fail_with(reader->diagnostics,
                         "%s: record format version %" PRIu64 "; kymo reads versions 9 and 10",
                         place.text, item.data);
    recording->version = (unsigned)item.data;
    dialect_init(&recording->dialect, recording->version, false);
    return true;
}

static bool check_range(const struct item_reader *reader, uint64_t offset, const char *name,
                        uint64_t value, uint64_t least, uint64_t most)
{
    return (value >= least && value <= most) ||
           fail_with(reader->diagnostics,
                     "%s: %s is %" PRIu64 "; kymo reads from %" PRIu64 " to %" PRIu64,
                     source_place(reader->source, offset).text, name, value, least, most);
}

/* False at the first item that is not part of the header, and at an error. */
static bool read_header_item(struct recording *recording, const struct item_reader *reader,
                             uint64_t offset, struct item item, struct header_strings *strings)
{
    switch (recording->dialect.in_version_10[kymo_word_event(item.word)]) {
    case KYMO_EVENT_PROCESSOR_MAXIMUM:
        recording->processor_count = (uint32_t)item.data + 1;
        return check_range(reader, offset, "PROCESSOR_MAXIMUM", item.data, 0, PROCESSORS_MAX - 1);
    case KYMO_EVENT_PER_CPU_COUNT:
        recording->ring_items = item.data;
        if (!check_range(reader, offset, "PER_CPU_COUNT", item.data, 1, RING_ITEMS_MAX))
            return false;
        break;
    case KYMO_EVENT_FREQUENCY:
        recording->frequency = (uint32_t)item.data;
        if (!check_range(reader, offset, "FREQUENCY", item.data, 1, UINT32_MAX))
            return false;
        break;
    case KYMO_EVENT_ARCH:
        item_string_add(&strings->architecture, recording->format, item.data);
        break;
    case KYMO_EVENT_BSP:
        item_string_add(&strings->platform, recording->format, item.data);
        break;
    case KYMO_EVENT_TOOLS:
        item_string_add(&strings->tools, recording->format, item.data);
        break;
    case KYMO_EVENT_MULTILIB:
    case KYMO_EVENT_VERSION_CONTROL_KEY:
        break;
    default:
        return false;
    }
    if (recording->header_items.count < HEADER_ITEMS_MAX)
        *LIST_ADD(recording->header_items) = item;
    return true;
}

static bool read_tools_string(struct recording *recording, const struct item_reader *reader,
                              struct item_string *tools_string)
{
    char *tools = item_string_take(tools_string);
    size_t prefix = strlen(KYMO_TOOLS_PREFIX);

    recording->is_kymo =
        recording->version == KYMO_STREAM_VERSION && strncmp(tools, KYMO_TOOLS_PREFIX, prefix) == 0;

    bool is_known = !recording->is_kymo || strcmp(tools + prefix, KYMO_RECORDING_VERSION) == 0 ||
                    fail_with(reader->diagnostics,
                              "the header's TOOLS gives recording version %s, and this kymo reads "
                              "version " KYMO_RECORDING_VERSION "; a newer kymo may read it",
                              tools + prefix);

    if (recording->is_kymo)
        dialect_init(&recording->dialect, recording->version, true);
    free(tools);
    return is_known;
}

bool read_header(struct recording *recording, struct item_reader *reader, uint64_t *body)
{
    struct header_strings strings = {0};
    struct item item;

    if (!read_version(recording, reader))
        return false;
    *body = KYMO_STREAM_PREFIX_SIZE + recording->format.size;
    while (read_item(reader, *body, &item) &&
           read_header_item(recording, reader, *body, item, &strings))
        *body += recording->format.size;

    const char *missing = recording->processor_count == 0 ? "PROCESSOR_MAXIMUM"
                          : recording->ring_items == 0    ? "PER_CPU_COUNT"
                          : recording->frequency == 0     ? "FREQUENCY"
                                                          : NULL;

    if (missing != NULL)
        fail_with(reader->diagnostics, "%s: the header ends without %s",
                  source_place(&recording->source, *body).text, missing);
    if (reader->diagnostics->error != NULL)
        return false;
    if (strings.architecture.size != 0)
        recording->architecture = item_string_take(&strings.architecture);
    if (strings.platform.size != 0)
        recording->platform = item_string_take(&strings.platform);
    recording->processors = allocate(recording->processor_count, sizeof *recording->processors);
    return read_tools_string(recording, reader, &strings.tools);
}
