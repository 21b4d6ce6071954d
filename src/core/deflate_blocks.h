/*
 * Writes literals and matches as the blocks of RFC 1951. There is no memory to hold a block back
 * and count its symbols, so a block's codes are made from the symbols that came before it.
 */
#ifndef KYMO_CORE_DEFLATE_BLOCKS_H
#define KYMO_CORE_DEFLATE_BLOCKS_H

#include <stdint.h>

#define KYMO_DEFLATE_WINDOW 4096u
#define KYMO_DEFLATE_MATCH_MIN 3u
#define KYMO_DEFLATE_MATCH_MAX 258u
/* 288 for literals and lengths, then the 24 for the distances in the window. */
#define KYMO_DEFLATE_SYMBOLS 312u

typedef void kymo_deflate_sink(void *context, uint8_t byte);

struct kymo_block_writer {
    kymo_deflate_sink *sink;
    void *context;
    uint32_t bits;
    uint32_t bit_count;
    /* Roughly the bits of output until new codes are considered. */
    int32_t until_review;
    uint16_t counts[KYMO_DEFLATE_SYMBOLS];
    uint16_t codes[KYMO_DEFLATE_SYMBOLS];
    uint8_t lengths[KYMO_DEFLATE_SYMBOLS];
    uint8_t proposed_lengths[KYMO_DEFLATE_SYMBOLS];
};

/* Begins a dry run. Up to a window of symbols is then only counted, to choose the first codes. */
void kymo_blocks_dry_run(struct kymo_block_writer *writer);

/* Ends the dry run, and begins the first block. */
void kymo_blocks_begin(struct kymo_block_writer *writer, kymo_deflate_sink *sink, void *context);

void kymo_blocks_put_literal(struct kymo_block_writer *writer, uint8_t byte);
void kymo_blocks_put_match(struct kymo_block_writer *writer, unsigned length, unsigned distance);

/* Ends on a whole byte. */
void kymo_blocks_end(struct kymo_block_writer *writer);

#endif
