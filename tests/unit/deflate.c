#include "core/deflate.h"

#include "core/huffman.h"
#include "suites.h"

#include <string.h>
#include <zlib.h>

#define INPUT_MAX 300000u
#define WINDOW KYMO_DEFLATE_WINDOW

struct packed {
    size_t size;
    uint8_t bytes[2 * INPUT_MAX];
};

static uint8_t input[INPUT_MAX];
static struct packed whole;
static struct kymo_deflater deflater;

static void append(void *context, uint8_t byte)
{
    struct packed *packed = context;

    assert_true(packed->size < sizeof packed->bytes);
    packed->bytes[packed->size++] = byte;
}

/* Adds `first` bytes, then `step` at a time. */
static void pack(struct packed *packed, size_t size, size_t first, size_t step)
{
    packed->size = 0;
    memset(&deflater, (int)(first + step), sizeof deflater);
    kymo_deflate_begin(&deflater, append, packed);
    kymo_deflate_add(&deflater, input, first);
    for (size_t done = first; done < size; done += step)
        kymo_deflate_add(&deflater, input + done, size - done < step ? size - done : step);
    kymo_deflate_end(&deflater);
}

/* Gives the compressed size. */
static size_t round_trip(size_t size)
{
    static uint8_t unpacked[INPUT_MAX];
    uLongf unpacked_size = sizeof unpacked;

    pack(&whole, size, size, 1);

    uLong used = whole.size;

    assert_int_equal(uncompress2(unpacked, &unpacked_size, whole.bytes, &used), Z_OK);
    assert_int_equal(used, whole.size);
    assert_int_equal(unpacked_size, size);
    assert_true(memcmp(unpacked, input, size) == 0);
    return whole.size;
}

static void fill_randomly(size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size; i++)
        input[i] = (uint8_t)next_random(&seed);
}

/* Copies of any length and distance, among literals whose alphabet keeps changing. */
static void fill_with_copies(size_t size, uint64_t seed)
{
    uint32_t longest = 2u << next_random(&seed) % 9;

    for (size_t i = 0; i < size;) {
        size_t distance = 1 + next_random(&seed) % (2u << next_random(&seed) % 13);
        size_t end = i + next_random(&seed) % longest;
        uint32_t alphabet = 256u >> i / 5000 % 8;

        for (; distance <= i && i < end && i < size - 1; i++)
            input[i] = input[i - distance];
        input[i++] = (uint8_t)(next_random(&seed) % alphabet * 37);
    }
}

static void mixed_input_comes_back(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        size_t size = INPUT_MAX >> seed % 6;

        fill_with_copies(size, seed);
        round_trip(size);
    }
}

static void sizes_around_each_boundary_come_back(void **state)
{
    (void)state;
    for (size_t boundary = 0; boundary <= 1u << 16; boundary = boundary ? 4 * boundary : WINDOW) {
        size_t reach = boundary <= WINDOW ? 2 * KYMO_DEFLATE_MATCH_MAX + 20 : 10;

        for (size_t size = boundary ? boundary - reach : 0; size <= boundary + reach; size++) {
            fill_with_copies(size, size);
            round_trip(size);
            /* The largest sums for the Adler-32, and what the unused window holds. */
            memset(input, size % 2 ? 0xff : 0, size);
            round_trip(size);
        }
    }
}

static void every_period_comes_back(void **state)
{
    (void)state;
    for (size_t period = 1; period <= WINDOW + 8; period++) {
        size_t size = period + 3 + period % 300;

        /* Zeros between leave the slots alone, so even the farthest match is found. */
        memset(input, 0, period);
        fill_randomly(period < 300 ? period : 300, period);
        for (size_t i = period; i < size; i++)
            input[i] = input[i - period];
        assert_in_range(round_trip(size), 8, period < WINDOW - 300 ? 500 : 700);
    }
}

static void every_split_gives_the_same_bytes(void **state)
{
    static struct packed split;
    const size_t size = WINDOW + 900;

    (void)state;
    fill_with_copies(size, 3);
    round_trip(size);
    for (size_t first = 0; first <= size; first++) {
        pack(&split, size, first, first % 2 ? size : 1 + first / 2 % 300);
        assert_int_equal(split.size, whole.size);
        assert_true(memcmp(split.bytes, whole.bytes, whole.size) == 0);
    }
}

static void runs_shrink_and_noise_hardly_grows(void **state)
{
    (void)state;
    assert_int_equal(round_trip(0), 9);
    memset(input, 0xff, INPUT_MAX);
    assert_in_range(round_trip(INPUT_MAX), 1, INPUT_MAX / 300);
    fill_randomly(INPUT_MAX, 1);
    assert_in_range(round_trip(INPUT_MAX), INPUT_MAX, INPUT_MAX + INPUT_MAX / 50);
}

static void rare_symbols_come_back_in_long_codes(void **state)
{
    const size_t skewed = INPUT_MAX - 1000;
    uint64_t seed = 1;

    (void)state;
    /* Runs of which each is half as likely as the last, then noise in the codes made for them. */
    fill_randomly(skewed + 1000, 1);
    for (size_t i = 0; i < skewed;) {
        unsigned rank = (unsigned)__builtin_ctz(next_random(&seed) | 1u << 12);

        for (size_t end = i + 2 + 2 * rank; i < end; i++)
            input[i] = (uint8_t)rank;
    }
    round_trip(skewed + 1000);
    pack(&whole, skewed, 0, skewed);
    assert_in_range(deflater.blocks.lengths[255], 11, KYMO_HUFFMAN_LENGTH_MAX);
}

static void skewed_counts_give_a_full_code_within_the_limit(void **state)
{
    uint16_t counts[286];
    uint16_t scratch[286];
    uint8_t lengths[286];

    (void)state;
    for (unsigned round = 0; round < 2 * 267; round++) {
        unsigned limit = round % 2 ? 7 : KYMO_HUFFMAN_LENGTH_MAX;
        unsigned symbols = 20 + round / 2 % (round % 2 ? 109 : 267);
        uint32_t space = 0;
        unsigned longest = 0;

        /* Fibonacci's numbers make the deepest tree. */
        memset(counts, 0, sizeof counts);
        for (unsigned i = 1; i < 20; i++)
            counts[i] = (uint16_t)(i < 3 ? i : counts[i - 1] + counts[i - 2] + 1u);
        kymo_huffman_lengths(counts, symbols, limit, lengths, scratch);
        for (unsigned i = 0; i < symbols; i++) {
            assert_in_range(lengths[i], 1, i > 0 && i < 20 ? lengths[i - 1] : limit);
            space += 1u << (limit - lengths[i]);
            longest = lengths[i] > longest ? lengths[i] : longest;
        }
        assert_int_equal(space, 1u << limit);
        /* More symbols of count 0 flatten the tree. */
        if (symbols == 20)
            assert_int_equal(longest, limit);
    }
}

int test_deflate(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mixed_input_comes_back),
        cmocka_unit_test(sizes_around_each_boundary_come_back),
        cmocka_unit_test(every_period_comes_back),
        cmocka_unit_test(every_split_gives_the_same_bytes),
        cmocka_unit_test(runs_shrink_and_noise_hardly_grows),
        cmocka_unit_test(rare_symbols_come_back_in_long_codes),
        cmocka_unit_test(skewed_counts_give_a_full_code_within_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
