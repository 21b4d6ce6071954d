/* Firmware's stream note, which has all that a reader needs to make the header that it missed. */
#ifndef KYMO_HOST_INPUT_STREAM_IDENTITY_H
#define KYMO_HOST_INPUT_STREAM_IDENTITY_H

#include "host/input/block_finder.h"

#define IDENTITY_SIZE_MAX 512u

struct stream_identity {
    /* False for Linux, whose note has too little. */
    bool is_firmware;
    uint64_t flags;
    size_t size;
    uint8_t note[IDENTITY_SIZE_MAX];
};

/* False if the block has no stream note. */
bool find_identity(const struct found_block *block, struct stream_identity *identity);

/* Whether they are of one recording, as far as they tell. */
bool is_same_identity(const struct stream_identity *a, const struct stream_identity *b);

/* Adds block 0, without the prefix. */
void add_header(byte_list *list, struct item_format format, const struct stream_identity *identity);

/* Adds block 1: the note, which now says that the stream was joined. */
void add_joined_identity(byte_list *list, struct item_format format,
                         const struct stream_identity *identity);

#endif
