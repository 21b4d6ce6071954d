#include "host/input/serial_line.h"

#include "format/note_table.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* The most bytes held back for one boot. Firmware repeats its stream note far sooner. */
#define HELD_MAX (64u << 20)

/* A damaged note gives zeros, which are no firmware's. */
static struct kymo_stream_note parse_fields(const struct stream_identity *identity)
{
    struct kymo_note_parser parser = {identity->note + 1, identity->note + identity->size, false};
    struct kymo_stream_note note = {0};

    return kymo_read_stream_note(&parser, &note) ? note : (struct kymo_stream_note){0};
}

/* Returns false if the block has no stream note. */
static bool find_identity(const struct found_block *block, struct stream_identity *identity)
{
    size_t word_size = block->format.size - 4;

    for (size_t i = 0; i + 1 < block->items; i++) {
        struct item item = block_item(block, i);

        if (kymo_word_event(item.word) != KYMO_OWN_NOTE || item.data < 2 ||
            item.data > IDENTITY_SIZE_MAX || item.data > (block->items - i - 1) * word_size ||
            (uint8_t)block_item(block, i + 1).data != KYMO_NOTE_STREAM)
            continue;
        identity->size = (size_t)item.data;
        for (size_t at = 0; at < identity->size; at++)
            identity->note[at] =
                (uint8_t)(block_item(block, i + 1 + at / word_size).data >> 8 * (at % word_size));

        struct kymo_stream_note fields = parse_fields(identity);

        identity->is_firmware = fields.pid == 0 && fields.ring_items != 0;
        identity->flags = fields.flags;
        return true;
    }
    return false;
}

static bool is_same_identity(const struct stream_identity *a, const struct stream_identity *b)
{
    /* The first two bytes are the kind and the flags, which may differ. */
    return a->size == b->size && memcmp(a->note + 2, b->note + 2, a->size - 2) == 0;
}

struct block_builder {
    struct item_format format;
    byte_list bytes;
};

static void put(struct block_builder *builder, kymo_event event, uint64_t data)
{
    uint8_t bytes[ITEM_SIZE_MAX];

    put_item(builder->format, bytes, (struct item){kymo_item_word(event, 0), data});
    add_bytes(&builder->bytes, bytes, builder->format.size);
}

static void put_string(struct block_builder *builder, kymo_event event, const uint8_t *bytes,
                       size_t size)
{
    size_t word_size = builder->format.size - 4;
    uint64_t data = 0;

    for (size_t at = 0; at < size; at++) {
        data |= (uint64_t)bytes[at] << 8 * (at % word_size);
        if ((at + 1) % word_size == 0 || at + 1 == size) {
            put(builder, event, data);
            data = 0;
        }
    }
}

static void finish_block(struct block_builder *builder, byte_list *list, uint32_t index)
{
    add_block(list,
              &(struct found_block){builder->format, builder->bytes.items,
                                    .items = builder->bytes.count / builder->format.size},
              index);
    free(builder->bytes.items);
}

/* Rebuilds block 0, the header, from the stream note. */
static void add_header(byte_list *list, struct item_format format,
                       const struct stream_identity *identity)
{
    static const uint8_t tools[] = KYMO_TOOLS_PREFIX KYMO_RECORDING_VERSION;
    struct kymo_stream_note fields = parse_fields(identity);
    struct block_builder builder = {.format = format};

    put(&builder, KYMO_EVENT_VERSION, KYMO_STREAM_VERSION);
    put(&builder, KYMO_EVENT_PROCESSOR_MAXIMUM, fields.rings - 1);
    put(&builder, KYMO_EVENT_PER_CPU_COUNT, fields.ring_items);
    put(&builder, KYMO_EVENT_FREQUENCY, fields.frequency);
    put_string(&builder, KYMO_EVENT_ARCH, fields.architecture.bytes, fields.architecture.size);
    put_string(&builder, KYMO_EVENT_BSP, fields.platform.bytes, fields.platform.size);
    put_string(&builder, KYMO_EVENT_TOOLS, tools, sizeof tools - 1);
    finish_block(&builder, list, 0);
}

/* Rebuilds block 1: the stream note, marked to say that the start of the stream was missed. */
static void add_joined_identity(byte_list *list, struct item_format format,
                                const struct stream_identity *identity)
{
    struct stream_identity joined = *identity;
    struct block_builder builder = {.format = format};

    joined.note[1] |= KYMO_STREAM_WAS_JOINED;
    put(&builder, KYMO_OWN_NOTE, joined.size);
    put_string(&builder, KYMO_OWN_NOTE_DATA, joined.note, joined.size);
    finish_block(&builder, list, 1);
}

static bool is_wanted(const struct serial_line *line)
{
    return line->wanted == 0 || line->wanted == line->boots + !line->boot.is_released;
}

static bool begins_with(const struct found_block *block, kymo_event event)
{
    return kymo_word_event(block_item(block, 0).word) == event;
}

/* Block 1 has the identity, so only a boot that is first seen after that has missed anything. */
static bool was_joined(const struct line_boot *boot)
{
    return !boot->has_header && boot->first_index != 1;
}

static void deliver(struct serial_line *line, byte_list *bytes)
{
    line->take(line->context, bytes->items, bytes->count);
    bytes->count = 0;
}

static void release_boot(struct serial_line *line)
{
    struct line_boot *boot = &line->boot;
    uint8_t prefix[KYMO_STREAM_PREFIX_SIZE];
    byte_list start = {0};

    put_prefix(boot->format, prefix);
    add_bytes(&start, prefix, sizeof prefix);
    if (!boot->has_header)
        add_header(&start, boot->format, &boot->identity);
    if (was_joined(boot))
        add_joined_identity(&start, boot->format, &boot->identity);
    boot->is_released = true;
    line->boots++;
    deliver(line, &start);
    deliver(line, &boot->held);
    free(start.items);
    if (is_wanted(line) && (was_joined(boot) || (boot->identity.flags & KYMO_STREAM_WAS_JOINED)))
        warn_user(line->diagnostics,
                  "the stream was joined while it ran, so the figures begin there");
}

static void end_boot(struct serial_line *line)
{
    struct line_boot *boot = &line->boot;

    if (boot->has_identity && !boot->is_released)
        release_boot(line);
    else if (boot->is_open && !boot->has_identity)
        (line->boots != 0 ? warn_damage : warn_user)(
            line->diagnostics,
            "byte %" PRIu64 ": the blocks of another boot are left out, as they end before "
            "its names come",
            boot->offset);
    free(boot->held.items);
    *boot = (struct line_boot){0};
}

/* Notes the block's anchors, and tells whether one is before the ring's latest. */
static bool time_goes_back(struct line_boot *boot, const struct found_block *block)
{
    uint64_t ring = block_item(block, 0).data;
    bool goes_back = false;

    if (!begins_with(block, KYMO_EVENT_PROCESSOR) || ring >= COUNT_OF(boot->uptimes))
        return false;
    for (size_t i = 1; i + 1 < block->items; i++) {
        struct item low = block_item(block, i);
        struct item high = block_item(block, i + 1);
        uint64_t uptime = high.data << 32 | (uint32_t)low.data;

        if (kymo_word_event(low.word) == KYMO_EVENT_UPTIME_LOW &&
            kymo_word_event(high.word) == KYMO_EVENT_UPTIME_HIGH) {
            goes_back |= uptime < boot->uptimes[ring];
            boot->uptimes[ring] = uptime;
        }
    }
    return goes_back;
}

/* No block is sent twice, so a lower number means a restart, even if the new header was lost. */
static bool is_same_boot(struct line_boot *boot, const struct found_block *block,
                         const struct stream_identity *identity)
{
    uint32_t missing = block->index - boot->last_index - 1;

    boot->had_gap |= missing != 0;
    return boot->is_open && missing <= UINT32_MAX / 2 && block->format.size == boot->format.size &&
           block->format.big_endian == boot->format.big_endian &&
           !begins_with(block, KYMO_EVENT_VERSION) &&
           !(time_goes_back(boot, block) && boot->had_gap) &&
           (identity == NULL || !boot->has_identity || is_same_identity(identity, &boot->identity));
}

static void begin_boot(struct serial_line *line, const struct found_block *block)
{
    struct line_boot *boot = &line->boot;

    end_boot(line);
    boot->is_open = true;
    boot->has_header = block->index == 0 && begins_with(block, KYMO_EVENT_VERSION);
    boot->format = block->format;
    boot->offset = block->offset;
    boot->first_index = block->index;
    time_goes_back(boot, block);
}

static void warn_of_gap(const struct serial_line *line, const struct found_block *block)
{
    uint32_t missing = block->index - line->boot.last_index - 1;
    uint64_t offset = block->offset - block->skipped;

    if (!is_wanted(line))
        return;
    if (missing != 0)
        warn_damage(line->diagnostics, "byte %" PRIu64 ": %" PRIu32 " block%s damaged or missing",
                    offset, missing, missing == 1 ? " is" : "s are");
    else if (block->skipped != 0)
        warn_user(line->diagnostics,
                  "byte %" PRIu64 ": other output between two blocks is left out (%" PRIu64
                  " byte%s)",
                  offset, block->skipped, plural(block->skipped));
}

static void take_block(struct serial_line *line, const struct found_block *block)
{
    struct line_boot *boot = &line->boot;
    struct stream_identity identity;
    bool has_identity = find_identity(block, &identity);

    line->has_blocks = true;
    if (has_identity && !identity.is_firmware && line->boots == 0 && !boot->has_identity) {
        line->is_foreign = true;
        return;
    }
    if (boot->held.count < HELD_MAX && is_same_boot(boot, block, has_identity ? &identity : NULL))
        warn_of_gap(line, block);
    else
        begin_boot(line, block);
    boot->last_index = block->index;
    /* The numbers keep their gaps, so that a saved file still shows the damage. */
    add_block(&boot->held, block, block->index - (was_joined(boot) ? boot->first_index - 2 : 0));
    if (boot->is_released) {
        deliver(line, &boot->held);
    } else if (boot->has_identity && (has_identity || begins_with(block, KYMO_EVENT_PROCESSOR))) {
        /* The names directly follow the stream note, so by now they have all come. */
        release_boot(line);
    } else if (has_identity && identity.is_firmware) {
        boot->identity = identity;
        boot->has_identity = true;
    }
}

void serial_line_add(struct serial_line *line, const uint8_t *bytes, size_t size)
{
    if (line->is_foreign)
        return;
    block_finder_add(&line->finder, bytes, size);
    for (struct found_block block; !line->is_foreign && block_finder_next(&line->finder, &block);)
        take_block(line, &block);
}

void serial_line_end(struct serial_line *line, bool was_stopped)
{
    const struct block_finder *finder = &line->finder;
    uint64_t left = finder->start + finder->bytes.count - finder->block_end;

    if (line->is_foreign || (line->boots == 0 && !line->boot.has_identity))
        return;
    if (is_wanted(line) && finder->saw_damage)
        warn_damage(line->diagnostics, "byte %" PRIu64 ": %" PRIu64 " damaged bytes are left out",
                    finder->block_end, left);
    else if (is_wanted(line) && left != 0 && !was_stopped)
        warn_user(line->diagnostics,
                  "byte %" PRIu64 ": what follows the last whole block is left out (%" PRIu64
                  " byte%s)",
                  finder->block_end, left, plural(left));
    end_boot(line);
}

void refuse_nameless_line(struct diagnostics *diagnostics)
{
    fail_with(diagnostics,
              "it is the middle of a stream, and ends before the target's clock rate and "
              "names come; firmware repeats them about once a second, so capture for "
              "longer");
}

void serial_line_free(struct serial_line *line)
{
    free(line->finder.bytes.items);
    free(line->boot.held.items);
}
