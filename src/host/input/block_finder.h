/* Finds the whole blocks of kymo's streams among any other bytes, as they arrive. */
#ifndef KYMO_HOST_INPUT_BLOCK_FINDER_H
#define KYMO_HOST_INPUT_BLOCK_FINDER_H

#include "host/region/item_format.h"
#include "host/util/memory.h"

typedef LIST(uint8_t) byte_list;

void add_bytes(byte_list *list, const uint8_t *bytes, size_t size);

struct found_block {
    struct item_format format;
    /* Its items, without the sync record. They are valid until more bytes are added. */
    const uint8_t *bytes;
    size_t items;
    uint32_t index;
    /* The time field of its sync record. */
    uint32_t time;
    /* Where it is in the input, and how many bytes lie between the block before and it. */
    uint64_t offset;
    uint64_t skipped;
};

/* It starts as zeros, and free(bytes.items) ends it. */
struct block_finder {
    byte_list bytes;
    /* These are offsets in the input: of the first byte kept, and of the next to look at. */
    uint64_t start;
    uint64_t searched;
    /* The latest block's end and size of item, and whether such a sync record has failed since. */
    uint64_t block_end;
    uint32_t item_size;
    bool saw_damage;
};

void block_finder_add(struct block_finder *finder, const uint8_t *bytes, size_t size);

/* Returns false when it needs more bytes. */
bool block_finder_next(struct block_finder *finder, struct found_block *block);

static inline struct item block_item(const struct found_block *block, size_t number)
{
    return item_at(block->format, block->bytes + number * block->format.size);
}

/* Adds the block's items, and a sync record that gives it this number. */
void add_block(byte_list *list, const struct found_block *block, uint32_t index);

#endif
