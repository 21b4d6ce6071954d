/* Feeds the model of idleness as an observer outside a process would: with waits and times alone.
 */
#include "idle/model.h"
#include "suites.h"

#include <string.h>

#define EPOLL 5
#define STACK_TOP 0x100000u

/* The port keeps only each executor's longest run, in the clock's milliseconds. */
struct kymo_executor {
    uint64_t since;
    uint64_t runs;
    uint64_t longest;
    bool is_idle;
    bool is_doubted;
};

static struct kymo_executor executors[4];
static size_t executor_count;
static uint64_t now;
static struct kymo_idle_process process;

uint64_t kymo_loop_time(void)
{
    return now;
}

bool kymo_is_longer(uint64_t from, uint64_t to, uint32_t ms)
{
    return to - from > ms;
}

enum kymo_socket_role kymo_role_of(int descriptor)
{
    (void)descriptor;
    return KYMO_NO_ROLE;
}

bool kymo_lend_executor(struct kymo_idle_thread *thread, bool is_needed, bool is_first_try,
                        kymo_executor **executor)
{
    (void)thread, (void)is_needed, (void)is_first_try;
    assert_in_range(executor_count, 0, 3);
    *executor = &executors[executor_count++];
    return true;
}

void kymo_take_executor_back(kymo_executor *executor)
{
    (void)executor;
}

void kymo_begin_tentative_iteration(kymo_executor *executor, uint64_t mark)
{
    (void)mark;
    executor->since = now;
    executor->is_idle = false;
}

void kymo_begin_iteration(kymo_executor *executor, kymo_node *node)
{
    (void)node;
    kymo_begin_tentative_iteration(executor, 0);
}

void kymo_set_idle(kymo_executor *executor, uint64_t mark)
{
    (void)mark;
    executor->is_idle = true;
}

void kymo_make_tentative(kymo_executor *executor, uint64_t mark)
{
    (void)executor, (void)mark;
}

void kymo_bill_iteration(kymo_executor *executor, kymo_node *node)
{
    (void)node;
    assert_false(executor->is_idle);
    executor->runs++;
    executor->is_idle = true;
    if (now - executor->since > executor->longest)
        executor->longest = now - executor->since;
}

bool kymo_handles_children(void)
{
    return false;
}

bool kymo_is_idle(const kymo_executor *executor)
{
    return executor != NULL && executor->is_idle;
}

bool kymo_is_in_iteration(const kymo_executor *executor)
{
    return executor != NULL && !executor->is_idle;
}

void kymo_doubt_turns(kymo_executor *executor)
{
    executor->is_doubted = true;
}

uint64_t kymo_iterations_billed(const kymo_executor *executor)
{
    return executor->runs;
}

uint64_t kymo_iteration_start(const kymo_executor *executor)
{
    return executor->since;
}

static int reset(void **state)
{
    (void)state;
    memset(executors, 0, sizeof executors);
    memset(&process, 0, sizeof process);
    executor_count = 0;
    now = 1;
    return 0;
}

static struct kymo_idle_thread make_thread(uint32_t id)
{
    return (struct kymo_idle_thread){&process,           id,
                                     .is_main = id == 1, .origin = id != 1,
                                     .started_at = now,  .stack_top = STACK_TOP};
}

static void wait_then_work(struct kymo_idle_thread *thread, uintptr_t depth, uint64_t work_ms)
{
    struct kymo_loop *loop = kymo_idle_before_wait(
        thread, &(struct kymo_wait){
                    .site = 1, .depth = STACK_TOP - depth, .descriptor = EPOLL, .may_block = true});

    now += 1000;
    kymo_idle_after_wait(thread, loop, 1);
    now += work_ms;
}

static void park_then_work(struct kymo_idle_thread *thread, uintptr_t depth, uint64_t work_ms)
{
    const struct kymo_wait park = {
        .site = 2, .depth = STACK_TOP - depth, .kind = KYMO_PARK, .may_block = true};
    bool is_followed = kymo_idle_before_pause(thread, &park);

    now += 1000;
    if (is_followed)
        kymo_idle_after_pause(thread, &park);
    now += work_ms;
}

static void any_depth_of_one_epoll_is_idle(void **state)
{
    struct kymo_idle_thread thread = make_thread(1);
    uint64_t seed = 1;

    (void)state;
    for (unsigned turn = 0; turn < 1000; turn++)
        wait_then_work(&thread, next_random(&seed) % 4096, turn == 500 ? 70 : 1);
    assert_int_equal(executor_count, 1);
    assert_int_equal(executors[0].longest, 70);
}

static void a_worker_rests_only_where_its_pool_does(void **state)
{
    struct kymo_idle_thread other = make_thread(1);
    struct kymo_idle_thread worker = make_thread(2);

    (void)state;
    kymo_idle_open_epoll(&other, EPOLL);
    wait_then_work(&other, 600, 0);
    for (unsigned turn = 0; turn < 100; turn++) {
        park_then_work(&worker, 500, 2);
        wait_then_work(&worker, 600, 2);
    }
    assert_int_equal(executors[1].longest, 2);
    park_then_work(&worker, 900, 2);
    wait_then_work(&worker, 600, 2);
    assert_int_equal(executors[1].longest, 1004);
    assert_false(executors[1].is_doubted);
}

static void turns_with_no_park_between_them_are_doubted(void **state)
{
    struct kymo_idle_thread creator = make_thread(1);
    struct kymo_idle_thread workers[] = {make_thread(2), make_thread(3)};

    (void)state;
    kymo_idle_open_epoll(&creator, EPOLL);
    wait_then_work(&workers[0], 600, 2);
    assert_false(executors[0].is_doubted);
    wait_then_work(&workers[1], 600, 2);
    assert_true(executors[0].is_doubted && executors[1].is_doubted);
}

int test_idle(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(any_depth_of_one_epoll_is_idle, reset),
        cmocka_unit_test_setup(a_worker_rests_only_where_its_pool_does, reset),
        cmocka_unit_test_setup(turns_with_no_park_between_them_are_doubted, reset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
