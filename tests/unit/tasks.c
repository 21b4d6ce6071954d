#include "core/tasks.h"

#include "core/catalog.h"
#include "simulation.h"
#include "suites.h"

#include <errno.h>
#include <string.h>

#define TASKS 120u

static void adoptions_agree_with_an_array_and_leave_nothing(void **state)
{
    uint32_t expected[TASKS] = {0};
    uint64_t seed = 2;

    (void)state;
    simulation_start(simulated_capacity(64));
    for (uint32_t step = 0; step < 100000; step++) {
        uintptr_t index = next_random(&seed) % TASKS;
        kymo_node *node = kymo_node_open((char[]){(char)('a' + next_random(&seed) % 8), 0});

        assert_int_equal(kymo_find_task(kymo_running(), 0, index * 4096).node, expected[index]);
        expected[index] = step % 3 == 0 ? KYMO_NODE_UNNAMED : kymo_handle_index(node);
        if (step % 3 == 0)
            kymo_on_task_delete(index * 4096);
        else
            assert_int_equal(kymo_node_adopt(node, index * 4096), 0);
    }
    for (uintptr_t index = 0; index < TASKS; index++)
        kymo_on_task_delete(index * 4096);
    for (uint32_t i = 0; i <= kymo_running()->task_mask; i++) {
        assert_int_equal(kymo_running()->tasks[i].owner, KYMO_SLOT_FREE);
        assert_int_equal(kymo_running()->tasks[i].passed, 0);
    }
}

static void a_full_table_refuses_and_counts(void **state)
{
    uintptr_t task = 0;

    (void)state;
    simulation_start(simulated_capacity(64));

    const struct kymo_region_view *view = &kymo_running()->view;
    kymo_node *node = kymo_node_open("node");

    while (kymo_node_adopt(node, task) == 0)
        task++;
    assert_in_range(task, kymo_running()->task_mask / 2, kymo_running()->task_mask + 1);
    assert_int_equal(kymo_node_adopt(node, task), -ENOSPC);
    assert_int_equal(view->header->shortfalls[KYMO_SHORT_OF_TASKS], 2);
}

static void long_names_that_differ_late_are_two_nodes(void **state)
{
    char name[400] = {0};

    (void)state;
    simulation_start(simulated_capacity(64));
    memset(name, 'x', sizeof name - 1);

    kymo_node *first = kymo_node_open(name);

    assert_ptr_equal(kymo_node_open(name), first);
    name[390] = 'y';
    assert_ptr_not_equal(kymo_node_open(name), first);
}

int test_tasks(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adoptions_agree_with_an_array_and_leave_nothing),
        cmocka_unit_test(a_full_table_refuses_and_counts),
        cmocka_unit_test(long_names_that_differ_late_are_two_nodes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
