#include "host/input/block_finder.h"

#define BLOCK_SIZE_MAX ((uint64_t)KYMO_BLOCK_ITEMS * ITEM_SIZE_MAX)

/* The second lowest byte of a SYNC item's data. */
#define SOUGHT_BYTE ((int)(KYMO_SYNC_MAGIC >> 8 & 0xff))

/* The inverse of the factor in kymo_check_step, modulo 2^32. */
#define CHECK_FACTOR_INVERSE 0x0e8b2f51u

enum finding {
    FOUND_NOTHING,
    FOUND_TOO_FEW_BYTES,
    FOUND_BLOCK
};

void add_bytes(byte_list *list, const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return;
    LIST_EXTEND(*list, list->count + size);
    memcpy(list->items + list->count - size, bytes, size);
}

void block_finder_add(struct block_finder *finder, const uint8_t *bytes, size_t size)
{
    uint64_t reach = finder->searched > BLOCK_SIZE_MAX ? finder->searched - BLOCK_SIZE_MAX : 0;
    size_t done = (size_t)((reach > finder->block_end ? reach : finder->block_end) - finder->start);

    /* Old bytes are dropped only once they are half of the buffer, so each byte moves seldom. */
    if (done > finder->bytes.count / 2) {
        finder->bytes.count -= done;
        memmove(finder->bytes.items, finder->bytes.items + done, finder->bytes.count);
        finder->start += done;
    }
    add_bytes(&finder->bytes, bytes, size);
}

static uint32_t undo_step(uint32_t check, uint32_t value)
{
    check = (check * CHECK_FACTOR_INVERSE) ^ value;
    return check >> 13 | check << 19;
}

static uint32_t undo_item(uint32_t check, struct item item)
{
    return undo_step(undo_step(undo_step(check, (uint32_t)(item.data >> 32)), (uint32_t)item.data),
                     item.word);
}

/*
 * Runs the checksum backwards, item by item, until it has its starting value. So a block is found
 * even if the sync record before it is damaged, or other bytes came between. Returns the number of
 * its items, or 0.
 */
static size_t count_items_before(struct item_format format, const uint8_t *sync, size_t most,
                                 uint32_t check)
{
    size_t found = 0;

    check = undo_item(undo_item(check, item_at(format, sync + format.size)), item_at(format, sync));
    for (size_t count = 1; count <= most && count + KYMO_SYNC_ITEMS <= KYMO_BLOCK_ITEMS; count++) {
        struct item item = item_at(format, sync - count * format.size);

        if (is_sync(item))
            break;
        check = undo_item(check, item);
        found = check == KYMO_CHECK_START ? count : found;
    }
    return found;
}

/* Whether the byte at `searched` is in a sync record of this format that ends a whole block. */
static enum finding try_format(struct block_finder *finder, struct item_format format,
                               struct found_block *block)
{
    uint64_t first = finder->block_end > finder->start ? finder->block_end : finder->start;
    uint64_t end = finder->start + finder->bytes.count;
    uint64_t lead = format.big_endian ? format.size - 2 : 5;

    if (finder->searched < first + lead)
        return FOUND_NOTHING;

    uint64_t offset = finder->searched - lead;
    uint64_t record_end = offset + (uint64_t)KYMO_SYNC_ITEMS * format.size;
    const uint8_t *sync = finder->bytes.items + (offset - finder->start);

    if (offset + format.size <= end && !is_sync(item_at(format, sync)))
        return FOUND_NOTHING;
    if (record_end > end)
        return FOUND_TOO_FEW_BYTES;

    uint32_t time = kymo_word_time(item_word(format, sync));
    struct item index = item_at(format, sync + format.size);
    struct item check = item_at(format, sync + 2 * (size_t)format.size);
    size_t items = check.word == kymo_item_word(KYMO_OWN_SYNC_CHECK, time) && check.data >> 32 == 0
                       ? count_items_before(format, sync, (size_t)(offset - first) / format.size,
                                            (uint32_t)check.data)
                       : 0;

    finder->saw_damage = items == 0 && (finder->saw_damage || format.size == finder->item_size);
    if (items == 0)
        return FOUND_NOTHING;
    offset -= items * format.size;
    *block =
        (struct found_block){format, sync - items * format.size, items, (uint32_t)index.data, time,
                             offset, offset - finder->block_end};
    finder->item_size = format.size;
    finder->searched = finder->block_end = record_end;
    return FOUND_BLOCK;
}

bool block_finder_next(struct block_finder *finder, struct found_block *block)
{
    for (size_t at; (at = (size_t)(finder->searched - finder->start)) < finder->bytes.count;
         finder->searched++) {
        const uint8_t *byte =
            memchr(finder->bytes.items + at, SOUGHT_BYTE, finder->bytes.count - at);

        finder->searched = finder->start + (byte != NULL ? (size_t)(byte - finder->bytes.items)
                                                         : finder->bytes.count);
        if (byte == NULL)
            return false;
        /* The shorter items come first, so a block is found as soon as its last byte is there. */
        for (size_t i = 0; i < ITEM_FORMATS; i++) {
            enum finding finding = try_format(finder, item_formats[i], block);

            if (finding != FOUND_NOTHING)
                return finding == FOUND_BLOCK;
        }
    }
    return false;
}

void add_block(byte_list *list, const struct found_block *block, uint32_t index)
{
    struct item record[KYMO_SYNC_ITEMS] = {
        {kymo_item_word(KYMO_OWN_SYNC, block->time), KYMO_SYNC_MAGIC},
        {kymo_item_word(KYMO_OWN_SYNC_INDEX, block->time), index},
        {kymo_item_word(KYMO_OWN_SYNC_CHECK, block->time), 0},
    };
    uint32_t check = KYMO_CHECK_START;

    for (size_t i = 0; i < block->items + 2; i++) {
        struct item item = i < block->items ? block_item(block, i) : record[i - block->items];

        check = kymo_check_item(check, item.word, item.data);
    }
    record[2].data = check;
    add_bytes(list, block->bytes, block->items * block->format.size);
    for (size_t i = 0; i < KYMO_SYNC_ITEMS; i++) {
        uint8_t bytes[ITEM_SIZE_MAX];

        put_item(block->format, bytes, record[i]);
        add_bytes(list, bytes, block->format.size);
    }
}
