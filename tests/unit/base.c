#include "host/util/id_map.h"
#include "host/util/text.h"
#include "suites.h"

#include <stdlib.h>
#include <string.h>

#define IDS 3000u

static void id_map_agrees_with_an_array(void **state)
{
    static uint32_t expected[IDS];
    struct id_map map = {0};
    uint64_t seed = 1;

    (void)state;
    memset(expected, 0xff, sizeof expected);
    for (uint32_t step = 0; step < 200000; step++) {
        uint64_t id = next_random(&seed) % IDS;

        assert_int_equal(id_map_get(&map, id * id << 20), expected[id]);
        expected[id] = next_random(&seed) % 3 == 0 ? NO_INDEX : step;
        if (expected[id] == NO_INDEX)
            id_map_remove(&map, id * id << 20);
        else
            id_map_put(&map, id * id << 20, step);
    }
    id_map_free(&map);
}

static void assert_and_free(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static void any_bytes_become_valid_utf_8(void **state)
{
    (void)state;
    assert_and_free(text_from_bytes("né\0x", 5), "né");
    assert_and_free(text_from_bytes("né", 2), "n\uFFFD");
    assert_and_free(text_from_bytes("\xc0\xaf", 2), "\uFFFD\uFFFD");
    assert_and_free(text_from_bytes("\xed\xa0\x80", 3), "\uFFFD\uFFFD\uFFFD");
    assert_and_free(text_from_bytes("\xf4\x90\x80\x80", 4), "\uFFFD\uFFFD\uFFFD\uFFFD");
    assert_int_equal(text_prefix_size("aéb", 2), 1);
}

static void nothing_printable_steers_a_terminal(void **state)
{
    (void)state;
    assert_and_free(printable_text("é\x1b[2J\n\x7f"), "é\\x1b[2J\\x0a\\x7f");
    assert_and_free(printable_text("\xc2\x9b"), "\\xc2\\x9b");
    assert_and_free(printable_json("\"\xc2\x9b\""), "\"\\u009b\"");
}

static void numbers_read_well(void **state)
{
    (void)state;
    assert_string_equal(duration_text(999).text, "999 ns");
    assert_string_equal(duration_text(999999).text, "999.999 us");
    assert_string_equal(duration_text(6728499).text, "6.728 ms");
    assert_string_equal(duration_text(999999500).text, "1.000 s");
    assert_string_equal(duration_text(UINT64_MAX).text, "18446744073.710 s");
    assert_string_equal(count_text(999).text, "999");
    assert_string_equal(count_text(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int test_base(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(id_map_agrees_with_an_array),
        cmocka_unit_test(any_bytes_become_valid_utf_8),
        cmocka_unit_test(nothing_printable_steers_a_terminal),
        cmocka_unit_test(numbers_read_well),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
