/* Reading the fiber runtime's figures, in the states in which a writer can leave them. */
#include "format/fiber_read.h"
#include "host/region/watch.h"
#include "suites.h"

#include <stdlib.h>

#define SECOND UINT64_C(1000000000)

static struct kymo_region_view region_with_one_group(void)
{
    const struct kymo_region_shape shape = {
        .word_size = 8, .rings = 1, .ring_items = 64, .threads = 1, .snapshots = 1};
    struct kymo_region_view view;

    assert_true(kymo_region_format(&view, calloc(1, kymo_region_size(&shape)), &shape));
    view.header->frequency = 1000;
    view.header->started = (struct kymo_anchor){1000, kymo_ns_to_uptime(SECOND)};
    view.header->has_fibers = 1;
    view.fibers->groups[0].words[KYMO_GROUP_THREAD_STATE] = KYMO_THREAD_RUNNING + 1;
    view.fibers->groups[0].words[KYMO_GROUP_STARTED_NS] = 2 * SECOND;
    return view;
}

static void the_later_whole_copy_is_in_force(void **state)
{
    static const uint32_t cases[][3] = {
        {4, 2, 0}, {4, 6, 1}, {4, 5, 0}, {7, 6, 1}, {0, UINT32_MAX - 1, 0}, {UINT32_MAX - 3, 2, 1},
    };
    struct kymo_group_entry entry = {.copies = {{.running = 0}, {.running = 1}}};
    struct kymo_group_gauges gauges;

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        entry.copies[0].version = cases[i][0];
        entry.copies[1].version = cases[i][1];
        assert_true(kymo_read_gauges(&entry, &gauges));
        assert_int_equal(gauges.running, cases[i][2]);
    }
    entry.copies[0].version = entry.copies[1].version = 1;
    assert_false(kymo_read_gauges(&entry, &gauges));
}

static void a_groups_moments_are_signs_of_life(void **state)
{
    const struct watch watch = {.view = region_with_one_group()};
    uint64_t *words = watch.view.fibers->groups[0].words;

    (void)state;
    assert_int_equal(kymo_uptime_to_ns(watch_clock(&watch, KYMO_ENDING_DEAD).uptime), 2 * SECOND);
    words[KYMO_GROUP_IDLE_TIME] = 2 * (3 * SECOND);
    assert_int_equal(watch_clock(&watch, KYMO_ENDING_DEAD).counter, 5000);
    words[KYMO_GROUP_STOPPED_NS] = 7 * SECOND;
    assert_int_equal(watch_clock(&watch, KYMO_ENDING_DEAD).counter, 7000);
    free(watch.view.header);
}

static bool puts_group(const struct kymo_region_view *view, uint64_t seconds, uint32_t *sent)
{
    uint8_t buffer[1024];
    struct kymo_stream_writer writer = {
        .next = buffer, .end = buffer + sizeof buffer, .word_size = 8};

    assert_true(kymo_put_fiber_part(&writer, view, 0, seconds << 32, sent));
    return writer.next != buffer;
}

static void a_live_stream_has_a_group_again_only_once_it_has_changed(void **state)
{
    struct kymo_region_view view = region_with_one_group();
    uint32_t sent = 0;

    (void)state;
    assert_true(puts_group(&view, 3, &sent));
    assert_false(puts_group(&view, 4, &sent));
    view.fibers->groups[0].copies[0].waiting++;
    assert_true(puts_group(&view, 5, &sent));
    assert_true(puts_group(&view, 5, NULL));
    free(view.header);
}

int test_fiber_figures(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_later_whole_copy_is_in_force),
        cmocka_unit_test(a_groups_moments_are_signs_of_life),
        cmocka_unit_test(a_live_stream_has_a_group_again_only_once_it_has_changed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
