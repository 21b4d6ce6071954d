#include "host/input/stream_identity.h"

#include "format/note.h"

#include <stdlib.h>

struct identity_fields {
    bool is_firmware;
    uint64_t flags;
    uint64_t rings;
    uint64_t frequency;
    uint64_t ring_items;
    const uint8_t *architecture;
    size_t architecture_size;
    const uint8_t *platform;
    size_t platform_size;
};

static struct identity_fields parse_fields(const struct stream_identity *identity)
{
    struct kymo_note_parser parser = {identity->note + 1, identity->note + identity->size, false};
    struct identity_fields fields;

    fields.flags = kymo_note_number(&parser);
    fields.rings = kymo_note_number(&parser);
    fields.frequency = kymo_note_number(&parser);

    uint64_t pid = kymo_note_number(&parser);

    /* Its start and its name. */
    kymo_note_number(&parser);
    kymo_note_text(&parser, 0);
    fields.ring_items = kymo_note_number(&parser);
    struct kymo_text_field architecture = kymo_note_text(&parser, 255);
    fields.architecture = architecture.bytes;
    fields.architecture_size = architecture.size;
    struct kymo_text_field platform = kymo_note_text(&parser, 255);
    fields.platform = platform.bytes;
    fields.platform_size = platform.size;
    fields.is_firmware = pid == 0 && !parser.failed;
    return fields;
}

bool find_identity(const struct found_block *block, struct stream_identity *identity)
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

        struct identity_fields fields = parse_fields(identity);

        identity->is_firmware = fields.is_firmware;
        identity->flags = fields.flags;
        return true;
    }
    return false;
}

bool is_same_identity(const struct stream_identity *a, const struct stream_identity *b)
{
    /* After the kind and the flags. */
    return a->size == b->size && memcmp(a->note + 2, b->note + 2, a->size - 2) == 0;
}

struct block_maker {
    struct item_format format;
    byte_list bytes;
};

static void put(struct block_maker *maker, kymo_event event, uint64_t data)
{
    uint8_t bytes[ITEM_SIZE_MAX];

    put_item(maker->format, bytes, (struct item){kymo_item_word(event, 0), data});
    add_bytes(&maker->bytes, bytes, maker->format.size);
}

static void put_string(struct block_maker *maker, kymo_event event, const uint8_t *bytes,
                       size_t size)
{
    size_t word_size = maker->format.size - 4;
    uint64_t data = 0;

    for (size_t at = 0; at < size; at++) {
        data |= (uint64_t)bytes[at] << 8 * (at % word_size);
        if ((at + 1) % word_size == 0 || at + 1 == size) {
            put(maker, event, data);
            data = 0;
        }
    }
}

static void finish_block(struct block_maker *maker, byte_list *list, uint32_t index)
{
    add_block(list,
              &(struct found_block){maker->format, maker->bytes.items,
                                    .items = maker->bytes.count / maker->format.size},
              index);
    free(maker->bytes.items);
}

void add_header(byte_list *list, struct item_format format, const struct stream_identity *identity)
{
    static const uint8_t tools[] = KYMO_TOOLS_PREFIX KYMO_RECORDING_VERSION;
    struct identity_fields fields = parse_fields(identity);
    struct block_maker maker = {.format = format};

    put(&maker, KYMO_EVENT_VERSION, KYMO_STREAM_VERSION);
    put(&maker, KYMO_EVENT_PROCESSOR_MAXIMUM, fields.rings - 1);
    put(&maker, KYMO_EVENT_PER_CPU_COUNT, fields.ring_items);
    put(&maker, KYMO_EVENT_FREQUENCY, fields.frequency);
    put_string(&maker, KYMO_EVENT_ARCH, fields.architecture, fields.architecture_size);
    put_string(&maker, KYMO_EVENT_BSP, fields.platform, fields.platform_size);
    put_string(&maker, KYMO_EVENT_TOOLS, tools, sizeof tools - 1);
    finish_block(&maker, list, 0);
}

void add_joined_identity(byte_list *list, struct item_format format,
                         const struct stream_identity *identity)
{
    struct stream_identity joined = *identity;
    struct block_maker maker = {.format = format};

    joined.note[1] |= KYMO_STREAM_WAS_JOINED;
    put(&maker, KYMO_OWN_NOTE, joined.size);
    put_string(&maker, KYMO_OWN_NOTE_DATA, joined.note, joined.size);
    finish_block(&maker, list, 1);
}
