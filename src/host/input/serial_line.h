/*
 * Rebuilds a complete stream for each boot from firmware's serial output. The bytes may begin
 * anywhere, and have damage and other output among them.
 *
 * A reader needs no header to find a block. A sync record shows the word size and byte order, and
 * undoing the check item by item, until it is 1 again, shows where the block begins. The stream
 * that the reader makes has a header from the stream note, then that note with flag 2 as block 1,
 * then the blocks that it found, numbered on from 2. Damaged bytes are left out, and leave a gap in
 * the numbers.
 *
 * A new boot begins at a header, at a block number that goes back, at a different stream note, or,
 * after a gap, at an anchor that goes back. A saved file has the boots' streams one after another.
 */
#ifndef KYMO_HOST_INPUT_SERIAL_LINE_H
#define KYMO_HOST_INPUT_SERIAL_LINE_H

#include "format/region.h"
#include "host/input/block_finder.h"
#include "host/util/diagnostics.h"

#define IDENTITY_SIZE_MAX 512u

/* The stream note, which firmware repeats so that a reader can rebuild a header that it missed. */
struct stream_identity {
    /* False for Linux, whose note lacks some of the header's fields. */
    bool is_firmware;
    uint64_t flags;
    size_t size;
    uint8_t note[IDENTITY_SIZE_MAX];
};

/* A boot's bytes are held until its identity and its names have come. */
struct line_boot {
    bool is_open;
    bool has_header;
    bool has_identity;
    bool is_released;
    bool had_gap;
    struct item_format format;
    /* Where it began in the input, and the numbers of its first and latest blocks there. */
    uint64_t offset;
    uint32_t first_index;
    uint32_t last_index;
    struct stream_identity identity;
    byte_list held;
    /* The uptime of each ring's latest anchor. */
    uint64_t uptimes[KYMO_RINGS_MAX];
};

/* Set the first four members, and leave the rest zero. */
struct serial_line {
    /* Gets each boot's stream in pieces. `boots` is then that boot's number, from 1. */
    void (*take)(void *context, const uint8_t *bytes, size_t size);
    void *context;
    /* The boot whose faults are warned of, or 0 for all. */
    uint64_t wanted;
    struct diagnostics *diagnostics;

    uint64_t boots;
    /* Whether any intact block came, and whether the blocks turned out not to be firmware's. */
    bool has_blocks;
    bool is_foreign;
    struct block_finder finder;
    struct line_boot boot;
};

void serial_line_add(struct serial_line *line, const uint8_t *bytes, size_t size);

/* Call this after the last byte. `was_stopped` says that the user ended the input. */
void serial_line_end(struct serial_line *line, bool was_stopped);

/* Sets the error for input that has blocks, but no stream note to rebuild a header from. */
void refuse_nameless_line(struct diagnostics *diagnostics);

void serial_line_free(struct serial_line *line);

#endif
