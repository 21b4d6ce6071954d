#include "format/process_text.h"
#include "format/region_read.h"
#include "format/region_stream.h"
#include "simulation.h"
#include "suites.h"

#include <kymo/kymo.h>

#include <stdlib.h>
#include <string.h>

static const struct kymo_region_view *busy_region(void)
{
    struct kymo_capacity capacity = simulated_capacity(64);

    /* Small, since each of its bytes is damaged in turn. */
    capacity.region.histograms = capacity.region.cells = capacity.region.executors + 1;
    capacity.region.catalog_bytes = 256;
    simulation_start(capacity);

    kymo_executor *executor = kymo_executor_open("loop");

    kymo_node_adopt(kymo_node_open("node"), 1);
    for (uint32_t i = 0; i < 100; i++) {
        simulation.ticks += 200000;
        simulation.ring = i % 2;
        kymo_on_switch(executor, 1);
    }
    return &kymo_running()->view;
}

static void a_region_that_is_cut_is_refused(void **state)
{
    const struct kymo_region_view *live = busy_region();
    struct kymo_region_view view;

    (void)state;
    for (size_t size = 0; size <= live->size; size++)
        assert_int_equal(kymo_region_open(&view, live->header, size), size == live->size);
}

static size_t stream_to_the_end(const struct kymo_region_view *view)
{
    static uint8_t buffer[KYMO_FETCH_MIN];
    struct kymo_cursor *cursor = malloc(kymo_region_cursor_size(view));
    size_t total = 0;

    kymo_region_cursor_init(view, cursor);
    for (ptrdiff_t size; (size = kymo_region_stream(view, cursor, buffer, sizeof buffer)) != 0;) {
        assert_in_range(size, 1, sizeof buffer);
        total += (size_t)size;
        assert_in_range(total, 1, 4 * view->size);
    }
    free(cursor);
    return total;
}

/* The copies have the exact size, so that a sanitizer sees any access beyond them. */
static void a_reader_survives_any_damaged_byte(void **state)
{
    const struct kymo_region_view *live = busy_region();
    uint8_t *damaged = malloc(live->size);
    uint8_t *copy = malloc(live->size);
    size_t refused = 0;

    (void)state;
    for (size_t at = 0; at < live->size; at++) {
        struct kymo_region_view view;
        struct kymo_region_view frozen;

        memcpy(damaged, live->header, live->size);
        damaged[at] ^= 0xff;
        if (!kymo_region_open(&view, damaged, live->size)) {
            refused++;
            continue;
        }
        memset(copy, 0, live->size);
        assert_true(kymo_region_freeze(&view, copy, &frozen, &simulated_save));
        assert_int_not_equal(stream_to_the_end(&frozen), 0);
        assert_int_not_equal(stream_to_the_end(&view), 0);
    }
    /* The magic, the version and every section's place. */
    assert_true(refused >= 16 + KYMO_SECTION_COUNT * sizeof(uint64_t));
    free(damaged);
    free(copy);
}

static void a_writer_that_dies_leaves_the_state_before(void **state)
{
    uint64_t copies[2][3] = {{0}};
    uint64_t seen[3];
    uint32_t version = UINT32_MAX - 1;

    (void)state;
    for (uint64_t value = 1; value < 5; value++) {
        const uint64_t whole[3] = {value, value, value};

        kymo_commit(&version, copies, whole, sizeof whole);
        copies[(version + 1) & 1][0] = 99;
        assert_true(kymo_read_committed(&version, copies, seen, sizeof seen));
        assert_memory_equal(seen, whole, sizeof whole);
    }
}

static void what_proc_says_is_read_whatever_the_name(void **state)
{
    (void)state;

    const char *stat = "7 (a) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 900 23";
    struct kymo_clock_offsets offsets =
        kymo_parse_clock_offsets("monotonic      -12         5\nboottime 7 0\n");

    assert_int_equal(offsets.monotonic, -11999999995);
    assert_int_equal(kymo_start_time(stat, offsets), 200);
    assert_int_equal(kymo_start_time(stat, kymo_parse_clock_offsets("")), 900);
    assert_int_equal(kymo_start_time("", offsets), 0);
    assert_int_equal(kymo_stat_number("7 (a) 1 (b) S 42 9", 4), 42);
    assert_int_equal(*kymo_stat_field("7 (a) 1 (b) S 42 9", KYMO_STAT_STATE), 'S');
}

int test_region(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_proc_says_is_read_whatever_the_name),
        cmocka_unit_test(a_region_that_is_cut_is_refused),
        cmocka_unit_test(a_reader_survives_any_damaged_byte),
        cmocka_unit_test(a_writer_that_dies_leaves_the_state_before),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
