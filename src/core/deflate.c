/* Finds the matches, and frames the stream. Each byte costs a bounded number of comparisons. */
#include "core/deflate.h"

/* Deflate, no dictionary, and the check bits. Readers know a zlib stream by this start. */
#define METHOD_BYTE 0x78u
#define FLAGS_BYTE 0x01u
#define ADLER_MODULUS 65521u

/* Holds a longest match from the next byte on, and the words read past its end. */
#define LOOKAHEAD (KYMO_DEFLATE_MATCH_MAX + KYMO_DEFLATE_KEY_SIZE)
#define DISTANCE_MAX (KYMO_DEFLATE_WINDOW - LOOKAHEAD)
/* No better match is sought after one this long. */
#define GOOD_LENGTH 32u

struct match {
    uint32_t length;
    uint32_t distance;
};

/* Little-endian, so that every machine gives the same output. */
static inline uint32_t word_at(const struct kymo_deflater *deflater, uint32_t position)
{
    const uint8_t *bytes = deflater->window + position % KYMO_DEFLATE_WINDOW;

    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static uint32_t slot_of(uint32_t key)
{
    return (key * 0x9e3779b1u >> 16) * KYMO_DEFLATE_SLOTS >> 16;
}

/* Notes the position in the slot, and gives the distance to the one that was there. */
static uint32_t exchange(uint16_t *slot, uint32_t position)
{
    uint16_t distance = (uint16_t)(position - *slot);

    *slot = (uint16_t)position;
    return distance;
}

/* Counting trailing zeros would need one more helper from libgcc. */
static inline uint32_t low_zero_bytes(uint32_t word)
{
    return word == 0 ? 4 : (31 - (uint32_t)__builtin_clz(word & -word)) / 8;
}

/* A hash slot may be stale or shared, so the bytes themselves are compared. */
static inline void try_distance(const struct kymo_deflater *deflater, uint32_t ahead,
                                uint32_t distance, struct match *best)
{
    uint32_t position = deflater->position + ahead;
    uint32_t limit = deflater->waiting - ahead;
    uint32_t length = 0;
    uint32_t difference;

    if (distance == 0 || distance > deflater->history || distance == best->distance)
        return;
    if (limit > KYMO_DEFLATE_MATCH_MAX)
        limit = KYMO_DEFLATE_MATCH_MAX;
    do {
        difference =
            word_at(deflater, position + length) ^ word_at(deflater, position + length - distance);
        length += low_zero_bytes(difference);
    } while (difference == 0 && length < limit);
    if (length > limit)
        length = limit;
    if (length > best->length && length >= KYMO_DEFLATE_MATCH_MIN)
        *best = (struct match){length, distance};
}

static struct match find_match(struct kymo_deflater *deflater, uint32_t ahead)
{
    uint32_t position = deflater->position + ahead;
    uint32_t first = word_at(deflater, position);
    uint32_t key = first * 0x2545f491u + word_at(deflater, position + 4);
    uint16_t *short_slot = &deflater->by_short_hash[slot_of(first & 0xffffff)];
    uint16_t *long_slot = &deflater->by_long_hash[slot_of(key)];
    struct match best = {0, 0};

    /* The first wins a tie, and a repeated distance tends to have a short code. */
    try_distance(deflater, ahead, deflater->last_distance, &best);
    try_distance(deflater, ahead, exchange(short_slot, position), &best);
    try_distance(deflater, ahead, exchange(long_slot, position), &best);
    return best;
}

static void encode_next(struct kymo_deflater *deflater)
{
    struct match match = {deflater->held_length, deflater->held_distance};
    struct match next = {0, 0};
    uint32_t taken = 1;

    if (match.length == 0)
        match = find_match(deflater, 0);
    if (match.length > 0 && match.length < GOOD_LENGTH)
        next = find_match(deflater, 1);
    if (match.length > 0 && next.length <= match.length) {
        kymo_blocks_put_match(&deflater->blocks, match.length, match.distance);
        deflater->last_distance = match.distance;
        taken = match.length;
        next.length = 0;
    } else {
        kymo_blocks_put_literal(&deflater->blocks, (uint8_t)word_at(deflater, deflater->position));
    }
    deflater->held_length = next.length;
    deflater->held_distance = next.distance;
    deflater->position += taken;
    deflater->waiting -= taken;
    deflater->history += taken;
    if (deflater->history > DISTANCE_MAX)
        deflater->history = DISTANCE_MAX;
}

/*
 * Reduces a sum to under 2^20 and keeps its remainder. It avoids a division, which a Cortex-M0
 * lacks.
 */
static uint32_t fold(uint32_t sum)
{
    return (sum & 0xffff) + (sum >> 16) * (0x10000 - ADLER_MODULUS);
}

/* `size` is at most a window, so the checksum's sums cannot overflow. */
static void take_in(struct kymo_deflater *deflater, const uint8_t *bytes, uint32_t size)
{
    uint32_t end = deflater->position + deflater->waiting;
    uint32_t low = deflater->adler_low;
    uint32_t high = deflater->adler_high;

    for (uint32_t i = 0; i < size; i++) {
        uint32_t place = (end + i) % KYMO_DEFLATE_WINDOW;
        uint8_t byte = bytes[i];

        deflater->window[place] = byte;
        if (place < KYMO_DEFLATE_KEY_SIZE)
            deflater->window[KYMO_DEFLATE_WINDOW + place] = byte;
        low += byte;
        high += low;
    }
    deflater->adler_low = fold(low);
    deflater->adler_high = fold(high);
    deflater->waiting += size;
}

/* Encodes the first window only to count its symbols, so that a short stream has good codes too. */
static void start_writing(struct kymo_deflater *deflater)
{
    kymo_blocks_dry_run(&deflater->blocks);
    while (deflater->waiting > 0)
        encode_next(deflater);
    deflater->waiting = deflater->position;
    deflater->position = deflater->history = deflater->last_distance = 0;
    __builtin_memset(deflater->by_short_hash, 0, sizeof deflater->by_short_hash);
    __builtin_memset(deflater->by_long_hash, 0, sizeof deflater->by_long_hash);

    deflater->sink(deflater->context, METHOD_BYTE);
    deflater->sink(deflater->context, FLAGS_BYTE);
    kymo_blocks_begin(&deflater->blocks, deflater->sink, deflater->context);
    deflater->writing = true;
}

void kymo_deflate_begin(struct kymo_deflater *deflater, kymo_deflate_sink *sink, void *context)
{
    __builtin_memset(deflater, 0, sizeof *deflater);
    deflater->sink = sink;
    deflater->context = context;
    deflater->adler_low = 1;
}

void kymo_deflate_add(struct kymo_deflater *deflater, const uint8_t *bytes, size_t size)
{
    while (size > 0) {
        uint32_t room = (deflater->writing ? LOOKAHEAD : KYMO_DEFLATE_WINDOW) - deflater->waiting;
        uint32_t part = size < room ? (uint32_t)size : room;

        take_in(deflater, bytes, part);
        bytes += part;
        size -= part;
        if (deflater->waiting == KYMO_DEFLATE_WINDOW)
            start_writing(deflater);
        while (deflater->writing && deflater->waiting >= LOOKAHEAD)
            encode_next(deflater);
    }
}

void kymo_deflate_end(struct kymo_deflater *deflater)
{
    uint32_t adler =
        deflater->adler_high % ADLER_MODULUS << 16 | deflater->adler_low % ADLER_MODULUS;

    if (!deflater->writing)
        start_writing(deflater);
    while (deflater->waiting > 0)
        encode_next(deflater);
    kymo_blocks_end(&deflater->blocks);
    for (int shift = 24; shift >= 0; shift -= 8)
        deflater->sink(deflater->context, (uint8_t)(adler >> shift));
}
