#include "core/deflate_blocks.h"

#include "core/huffman.h"

#include <stdbool.h>

#define END_OF_BLOCK 256u
#define FIRST_LENGTH 257u
#define LONGEST_MATCH 285u
/* The fixed code has two more, which never occur. */
#define LITERALS_AND_LENGTHS 286u
#define FIRST_DISTANCE 288u
#define DISTANCES (KYMO_DEFLATE_SYMBOLS - FIRST_DISTANCE)

#define LAST_BLOCK 1u
#define FIXED_BLOCK 2u
#define DYNAMIC_BLOCK 4u

/* The alphabet in which a header gives the code lengths. */
#define HEADER_SYMBOLS 19u
#define HEADER_LENGTH_MAX 7u
#define REPEAT 16u
#define REPEAT_MIN 3u
#define REPEAT_MAX 6u
#define USUAL_HEADER_BITS 700
#define REVIEW_BITS 16384

/* A symbol takes at least a bit, and each review halves the counts. */
_Static_assert(2 * (REVIEW_BITS + 2) + KYMO_DEFLATE_SYMBOLS <= UINT16_MAX, "counts overflow");

static void put_bits(struct kymo_block_writer *writer, uint32_t value, unsigned count)
{
    writer->bits |= value << writer->bit_count;
    writer->until_review -= (int32_t)count;
    for (writer->bit_count += count; writer->bit_count >= 8; writer->bit_count -= 8) {
        writer->sink(writer->context, (uint8_t)writer->bits);
        writer->bits >>= 8;
    }
}

static void put_symbol(struct kymo_block_writer *writer, unsigned symbol)
{
    writer->counts[symbol]++;
    put_bits(writer, writer->codes[symbol], writer->lengths[symbol]);
}

static void make_codes(struct kymo_block_writer *writer)
{
    unsigned used = writer->lengths[LITERALS_AND_LENGTHS] ? FIRST_DISTANCE : LITERALS_AND_LENGTHS;

    kymo_huffman_codes(writer->lengths, used, writer->codes);
    kymo_huffman_codes(writer->lengths + FIRST_DISTANCE, DISTANCES, writer->codes + FIRST_DISTANCE);
}

/* How many lengths from `symbol` on one REPEAT stands for, or 0. */
static unsigned repeats_at(const uint8_t *lengths, unsigned symbol)
{
    unsigned run = 0;

    while (symbol > 0 && run < REPEAT_MAX && symbol + run < KYMO_DEFLATE_SYMBOLS &&
           lengths[symbol + run] == lengths[symbol - 1])
        run++;
    return run >= REPEAT_MIN ? run : 0;
}

static unsigned next_in_header(unsigned symbol, unsigned repeats)
{
    symbol += repeats > 0 ? repeats : 1;
    return symbol == LITERALS_AND_LENGTHS ? FIRST_DISTANCE : symbol;
}

/* Writes a block's header. It uses the writer's codes as scratch memory. */
static void begin_proposed_block(struct kymo_block_writer *writer)
{
    static const uint8_t order[HEADER_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                  11, 4,  12, 3, 13, 2, 14, 1, 15};
    uint16_t *codes = writer->codes;
    uint16_t *counts = codes + HEADER_SYMBOLS;
    uint8_t lengths[HEADER_SYMBOLS];

    __builtin_memcpy(writer->lengths, writer->proposed_lengths, KYMO_DEFLATE_SYMBOLS);
    __builtin_memset(counts, 0, HEADER_SYMBOLS * sizeof *counts);
    for (unsigned i = 0, repeats; i < KYMO_DEFLATE_SYMBOLS; i = next_in_header(i, repeats)) {
        repeats = repeats_at(writer->lengths, i);
        counts[repeats > 0 ? REPEAT : writer->lengths[i]]++;
    }
    kymo_huffman_lengths(counts, HEADER_SYMBOLS, HEADER_LENGTH_MAX, lengths, codes);
    kymo_huffman_codes(lengths, HEADER_SYMBOLS, codes);

    put_bits(writer, DYNAMIC_BLOCK, 3);
    put_bits(writer, LITERALS_AND_LENGTHS - FIRST_LENGTH, 5);
    put_bits(writer, DISTANCES - 1, 5);
    put_bits(writer, HEADER_SYMBOLS - 4, 4);
    for (unsigned i = 0; i < HEADER_SYMBOLS; i++)
        put_bits(writer, lengths[order[i]], 3);
    for (unsigned i = 0, repeats; i < KYMO_DEFLATE_SYMBOLS; i = next_in_header(i, repeats)) {
        repeats = repeats_at(writer->lengths, i);

        unsigned symbol = repeats > 0 ? REPEAT : writer->lengths[i];

        put_bits(writer, codes[symbol], lengths[symbol]);
        if (repeats > 0)
            put_bits(writer, repeats - REPEAT_MIN, 2);
    }
}

/*
 * True if codes made for the recent symbols would have saved more than a header costs. It uses the
 * writer's codes as scratch memory.
 */
static bool propose_lengths(struct kymo_block_writer *writer)
{
    uint8_t *proposed = writer->proposed_lengths;
    int32_t saved_bits = 0;

    kymo_huffman_lengths(writer->counts, LITERALS_AND_LENGTHS, KYMO_HUFFMAN_LENGTH_MAX, proposed,
                         writer->codes);
    kymo_huffman_lengths(writer->counts + FIRST_DISTANCE, DISTANCES, KYMO_HUFFMAN_LENGTH_MAX,
                         proposed + FIRST_DISTANCE, writer->codes);
    for (unsigned i = 0; i < KYMO_DEFLATE_SYMBOLS; i++) {
        saved_bits += writer->counts[i] * (writer->lengths[i] - proposed[i]);
        writer->counts[i] /= 2;
    }
    return saved_bits > USUAL_HEADER_BITS;
}

static void review_codes(struct kymo_block_writer *writer)
{
    uint16_t end_code = writer->codes[END_OF_BLOCK];

    if (propose_lengths(writer)) {
        put_bits(writer, end_code, writer->lengths[END_OF_BLOCK]);
        begin_proposed_block(writer);
    }
    make_codes(writer);
    writer->until_review = REVIEW_BITS;
}

static void discard(void *context, uint8_t byte)
{
    (void)context;
    (void)byte;
}

void kymo_blocks_dry_run(struct kymo_block_writer *writer)
{
    __builtin_memset(writer, 0, sizeof *writer);
    writer->sink = discard;
    writer->until_review = INT32_MAX;

    /* The fixed codes, from section 3.2.6. */
    __builtin_memset(writer->lengths, 8, FIRST_DISTANCE);
    __builtin_memset(writer->lengths + 144, 9, 256 - 144);
    __builtin_memset(writer->lengths + 256, 7, 280 - 256);
    __builtin_memset(writer->lengths + FIRST_DISTANCE, 5, DISTANCES);
}

void kymo_blocks_begin(struct kymo_block_writer *writer, kymo_deflate_sink *sink, void *context)
{
    writer->sink = sink;
    writer->context = context;
    writer->bits = writer->bit_count = 0;
    if (propose_lengths(writer))
        begin_proposed_block(writer);
    else
        put_bits(writer, FIXED_BLOCK, 3);
    make_codes(writer);
    writer->until_review = REVIEW_BITS;
}

void kymo_blocks_put_literal(struct kymo_block_writer *writer, uint8_t byte)
{
    put_symbol(writer, byte);
    if (writer->until_review <= 0)
        review_codes(writer);
}

/* The symbol gives the value's top bit and the `precision` bits after it. The rest follow plain. */
static void put_ranged(struct kymo_block_writer *writer, unsigned first_symbol, unsigned value,
                       unsigned precision)
{
    unsigned plain = 31 - (unsigned)__builtin_clz(value | 1u << precision) - precision;

    put_symbol(writer, first_symbol + (plain << precision) + (value >> plain));
    put_bits(writer, value & ((1u << plain) - 1), plain);
}

void kymo_blocks_put_match(struct kymo_block_writer *writer, unsigned length, unsigned distance)
{
    if (length == KYMO_DEFLATE_MATCH_MAX)
        put_symbol(writer, LONGEST_MATCH);
    else
        put_ranged(writer, FIRST_LENGTH, length - KYMO_DEFLATE_MATCH_MIN, 2);
    put_ranged(writer, FIRST_DISTANCE, distance - 1, 1);
    /*
     * Long matches count extra, or a stream that compresses very well would keep poor codes for
     * long.
     */
    writer->until_review -= (int32_t)(length / 8);
    if (writer->until_review <= 0)
        review_codes(writer);
}

void kymo_blocks_end(struct kymo_block_writer *writer)
{
    /*
     * A block's header cannot know that it is the last, so an empty last block follows. Its end
     * code is seven zeros.
     */
    put_symbol(writer, END_OF_BLOCK);
    put_bits(writer, LAST_BLOCK | FIXED_BLOCK, 3 + 7);
    put_bits(writer, 0, -writer->bit_count % 8);
}
