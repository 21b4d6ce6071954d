/*
 * A zlib encoder (RFC 1950) in 8 KiB. The calls touch only the deflater and its sink, so they are
 * safe in any thread, signal handler or interrupt, with one caller at a time for each deflater.
 */
#ifndef KYMO_CORE_DEFLATE_H
#define KYMO_CORE_DEFLATE_H

#include "core/deflate_blocks.h"

#include <stdbool.h>
#include <stddef.h>

#define KYMO_DEFLATE_SLOTS 384u
#define KYMO_DEFLATE_KEY_SIZE 8u
/* In an optimised build, without the sink's own. */
#define KYMO_DEFLATE_STACK_MAX 512u

struct kymo_deflater {
    kymo_deflate_sink *sink;
    void *context;
    /* False until the window has filled once. */
    bool writing;
    /* The position of the next byte to encode. It wraps. */
    uint32_t position;
    /* How many bytes in the window are yet to be encoded. */
    uint32_t waiting;
    /* How many bytes before `position` a match may use. */
    uint32_t history;
    uint32_t last_distance;
    /* A match at `position`, held back in case the next byte starts a better one. */
    uint32_t held_length;
    uint32_t held_distance;
    uint32_t adler_low;
    uint32_t adler_high;
    struct kymo_block_writer blocks;
    /* The latest position for each hash of three bytes, and of a whole key. */
    uint16_t by_short_hash[KYMO_DEFLATE_SLOTS];
    uint16_t by_long_hash[KYMO_DEFLATE_SLOTS];
    /* A ring. Its start is repeated after its end, so that a key never wraps. */
    uint8_t window[KYMO_DEFLATE_WINDOW + KYMO_DEFLATE_KEY_SIZE];
};

_Static_assert(sizeof(struct kymo_deflater) + KYMO_DEFLATE_STACK_MAX <= 8192, "over 8 KiB");

/* The deflater's memory may hold anything before. */
void kymo_deflate_begin(struct kymo_deflater *deflater, kymo_deflate_sink *sink, void *context);

/* The output does not depend on how the input is split among calls. */
void kymo_deflate_add(struct kymo_deflater *deflater, const uint8_t *bytes, size_t size);

/* Writes what was held back, and the Adler-32. */
void kymo_deflate_end(struct kymo_deflater *deflater);

#endif
