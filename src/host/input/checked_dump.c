#include "host/input/checked_dump.h"

#include <inttypes.h>

#define FIRST_BIT (8 * (uint64_t)KYMO_STREAM_PREFIX_SIZE)
#define HEADER_ITEMS_MAX 24u

static bool is_sync_at(const struct plain_dump *dump, uint64_t bit)
{
    struct item item = item_at_bit(dump, bit);

    return item.data == KYMO_SYNC_MAGIC && kymo_word_event(item.word) == KYMO_OWN_SYNC;
}

bool is_checked_dump(const struct plain_dump *dump)
{
    for (uint64_t i = 0; i < HEADER_ITEMS_MAX; i++) {
        if (is_sync_at(dump, FIRST_BIT + i * dump->item_bits))
            return true;
    }
    return false;
}

/* The end of the block that begins at `bit`, or 0 unless that is whole. */
static uint64_t check_block(const struct plain_dump *dump, uint64_t bit)
{
    uint32_t check = KYMO_CHECK_START;

    for (unsigned i = 0; i < KYMO_BLOCK_ITEMS && bit + dump->item_bits <= dump->bits; i++) {
        struct item item = item_at_bit(dump, bit);

        bit += dump->item_bits;
        if (kymo_word_event(item.word) == KYMO_OWN_SYNC_CHECK)
            return item.data == check ? bit : 0;
        check = kymo_check_item(check, item.word, item.data);
    }
    return 0;
}

/* The end of the next sync record, or 0. Digits have six bits, so it begins at an even one. */
static uint64_t find_next_block(const struct plain_dump *dump, uint64_t bit)
{
    for (; bit + KYMO_SYNC_ITEMS * dump->item_bits <= dump->bits; bit += 2) {
        if (is_sync_at(dump, bit))
            return bit + KYMO_SYNC_ITEMS * dump->item_bits;
    }
    return 0;
}

static void copy_items(const struct plain_dump *dump, uint64_t bit, uint64_t end,
                       struct blob_writer *out)
{
    uint8_t bytes[ITEM_SIZE_MAX];

    for (; bit + dump->item_bits <= end; bit += dump->item_bits) {
        put_item(dump->format, bytes, item_at_bit(dump, bit));
        blob_write(out, bytes, dump->format.size);
    }
}

static uint64_t line_at(const struct plain_dump *dump, uint64_t bit)
{
    return mark_at(dump, find_mark(dump, bit)).line;
}

bool copy_whole_blocks(const struct plain_dump *dump, struct blob_writer *out)
{
    uint64_t bit = FIRST_BIT;

    while (bit + dump->item_bits <= dump->bits && out->diagnostics->error == NULL) {
        uint64_t end = check_block(dump, bit);

        if (end != 0) {
            copy_items(dump, bit, end, out);
            bit = end;
            continue;
        }
        end = find_next_block(dump, bit);
        /* The decoder says that a cut block is unchecked, and refuses a header that is damaged. */
        if ((end == 0 && !dump->reaches_end) || bit == FIRST_BIT) {
            copy_items(dump, bit, dump->bits, out);
            return false;
        }
        warn_damage(out->diagnostics,
                    "line %" PRIu64 ": the dump is damaged between here and line %" PRIu64
                    ", and that part is left out",
                    line_at(dump, bit), line_at(dump, (end != 0 ? end : dump->bits) - 1));
        if (end == 0)
            return false;
        bit = end;
    }
    return true;
}
