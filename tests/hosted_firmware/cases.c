/* hosted_firmware CASE. What a case dumps or fetches goes to standard output. */
#include "core/recorder.h"

#include <kymo/firmware.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

#define WRAP (UINT64_C(1) << KYMO_COUNTER_BITS)

uint64_t test_ticks;
_Thread_local uint32_t test_core;

static int print_line(void *context, const char *line, size_t size)
{
    (void)context;
    return fwrite(line, 1, size, stdout) == size ? 0 : -1;
}

static int count_bytes(void *context, const char *line, size_t size)
{
    (void)line;
    *(size_t *)context += size;
    return 0;
}

static void spend(uint64_t ticks)
{
    for (; ticks > WRAP / 2; ticks -= WRAP / 2) {
        test_ticks += WRAP / 2;
        kymo_tick();
    }
    test_ticks += ticks;
    kymo_tick();
}

static kymo_executor *run_tasks(const char *name, uint32_t runs)
{
    kymo_executor *executor = kymo_executor_open("loop");

    CHECK(kymo_node_adopt(kymo_node_open(name), 7) == 0);
    for (uint32_t i = 0; i < runs; i++) {
        kymo_on_run_begin(executor, 7);
        spend(8);
        kymo_on_run_end(executor, 7);
    }
    return executor;
}

/* The counter reads the same before and after each sleep. */
static void sleeps(void)
{
    CHECK(kymo_start(NULL) == 0);
    for (uintptr_t wraps = 0; wraps < 200; wraps = 2 * wraps + 1) {
        spend(wraps * WRAP);
        kymo_record(KYMO_USER(0), (uintptr_t)test_ticks);
    }
    CHECK(kymo_dump(KYMO_DUMP_BASE64, print_line, NULL) == 0);
}

/* The head's low half, which is all that the hot path keeps, wraps at each place in a batch. */
static void head_wraps(void)
{
    const struct kymo_item batch[KYMO_BATCH_MAX] = {
        {KYMO_USER(0), 0}, {KYMO_USER(0), 1}, {KYMO_USER(0), 2}};
    struct kymo_ring *ring = &kymo_region.rings[0];

    CHECK(kymo_start(NULL) == 0);

    kymo_executor *executor = run_tasks("task", 2);

    for (uint64_t short_by = 1; short_by < 40; short_by++) {
        uint64_t head = ring->head = (short_by << 32) - 2 * short_by + (ring->head & 1);

        ring->window.due = 0;
        for (uint32_t i = 0; i < KYMO_RING_ITEMS; i++) {
            kymo_on_run_begin(executor, 7);
            kymo_on_run_end(executor, 7);
            kymo_record_n(batch, short_by % 4);
            CHECK(ring->head > head && ring->head - head < 64);
            head = ring->head;
        }
    }
    /* A pair that ran past the end of the first ring would be here. */
    CHECK(kymo_region.items[1][0] == 0);
}

static void fetch_longest_name(void)
{
    static uint64_t memory[128];
    uint8_t buffer[KYMO_FIRMWARE_FETCH_MIN];
    char name[300] = {0};
    ptrdiff_t size;

    CHECK(kymo_start(NULL) == 0);
    run_tasks(memset(name, 'n', sizeof name - 1), 20);

    kymo_cursor *cursor = kymo_cursor_init(memory, sizeof memory);

    while ((size = kymo_fetch(cursor, buffer, sizeof buffer)) > 0)
        CHECK(print_line(NULL, (const char *)buffer, (size_t)size) == 0);
    CHECK(size == 0);
}

static void restart(void)
{
    struct kymo_node_figures figures;
    kymo_executor *executor = run_tasks("task", 1);
    struct kymo_region_view view;

    CHECK(kymo_start(&(struct kymo_config){0}) == -22);
    CHECK(kymo_dump_previous(KYMO_DUMP_BASE64, print_line, NULL) == -120);
    CHECK(kymo_start(NULL) == 0);
    CHECK(kymo_start(NULL) == -120);
    CHECK(kymo_region_open(&view, &kymo_region, sizeof kymo_region));
    run_tasks("task", 9);
    kymo_on_run_begin(executor, 7);
    kymo_stop();
    CHECK(kymo_dump(KYMO_DUMP_ZLIB, print_line, NULL) == -61);
    CHECK(kymo_start(NULL) == 0);
    kymo_on_run_end(executor, 7);
    kymo_disable(KYMO_CLASS_TASKS);
    for (uint32_t i = 0; i < 5; i++) {
        kymo_on_run_begin(executor, 7);
        spend(16);
        kymo_on_run_end(executor, 7);
    }
    CHECK(kymo_executor_open("one too many") == NULL);
    CHECK(kymo_node_read(kymo_node_open("task"), &figures, sizeof figures) == 0);
    CHECK(figures.runs == 5 && figures.run_ns == UINT64_C(80000000000) / KYMO_COUNTER_HZ);
    CHECK(kymo_dump(KYMO_DUMP_ZLIB, print_line, NULL) == 0);
}

/* Gives the region as a reset would find it. */
static void leave_region(void)
{
    CHECK(kymo_start(NULL) == 0);
    kymo_on_run_begin(run_tasks("hog", 100), 7);
    spend(3 * KYMO_COUNTER_HZ);
    CHECK(print_line(NULL, (const char *)&kymo_region, sizeof kymo_region) == 0);
}

/* Reads that region, dumps it with each word in turn ruined, and then as it was. */
static void dump_ruins(void)
{
    const uint32_t ruins[] = {0, UINT32_MAX, 0x7ffffffe};
    kymo_any_word *words = (kymo_any_word *)&kymo_region;
    const size_t histograms = offsetof(struct kymo_static_region, histograms) / 4;
    size_t size = 0;

    CHECK(kymo_dump_previous(KYMO_DUMP_BASE64, count_bytes, &size) == -61 && size == 0);
    CHECK(fread(&kymo_region, sizeof kymo_region, 1, stdin) == 1);
    for (size_t i = 0; i < histograms; i++) {
        uint32_t kept = words[i];

        words[i] = ruins[i % 3] != kept ? ruins[i % 3] : 1;
        size = 0;

        int result = kymo_dump_previous(KYMO_DUMP_BASE64, count_bytes, &size);

        CHECK(result == (4 * i < offsetof(struct kymo_region_header, started) ? -61 : 0));
        CHECK(size < sizeof kymo_region);
        words[i] = kept;
    }
    CHECK(kymo_dump_previous(KYMO_DUMP_ZLIB, print_line, NULL) == 0);
}

/* One run, under the counter's overflow and half-way interrupts, each a little late. */
static void tick_late(void)
{
    CHECK(kymo_start(NULL) == 0);

    kymo_executor *executor = run_tasks("task", 0);

    kymo_on_run_begin(executor, 7);
    for (uint64_t i = 1; i <= 200; i++) {
        test_ticks = i * WRAP / 2 + i * i % 16;
        kymo_on_interrupt_entry(5);
        spend(1);
        test_ticks++;
        kymo_on_interrupt_exit(5);
    }
    kymo_on_run_end(executor, 7);
    CHECK(kymo_dump(KYMO_DUMP_BASE64, print_line, NULL) == 0);
}

/* Each line takes 10 ticks, and interrupts take 90 more. */
static int print_slowly(void *context, const char *line, size_t size)
{
    for (uint32_t i = 0; i < 10; i++) {
        spend(1);
        kymo_on_interrupt_entry(5);
        spend(9);
        kymo_on_interrupt_exit(5);
    }
    return print_line(context, line, size);
}

static void dump_while_running(void)
{
    CHECK(kymo_start(NULL) == 0);
    kymo_on_run_begin(run_tasks("task", 100), 7);
    spend(100);
    CHECK(kymo_dump(KYMO_DUMP_BASE64, print_slowly, NULL) == 0);
}

/* More tasks than slots, then with gaps among them. The other set's task has an id of the first's.
 */
static void crowd_tasks(void)
{
    kymo_set *set = kymo_set_open("set");
    kymo_executor *executors[] = {kymo_executor_open("loop"), kymo_set_executor_open(set, "loop")};
    kymo_node *nodes[] = {kymo_node_open("even"), kymo_node_open("odd"),
                          kymo_set_node_open(set, "lone")};
    bool is_adopted[KYMO_TASK_SLOTS + 8];
    uint64_t runs[3] = {0};

    CHECK(kymo_start(NULL) == 0 && kymo_node_adopt(nodes[2], 5) == 0);
    for (uintptr_t task = 0; task < sizeof is_adopted; task++)
        is_adopted[task] = kymo_node_adopt(nodes[task % 2], task) == 0;
    CHECK(is_adopted[0] && !is_adopted[sizeof is_adopted - 1]);
    for (uintptr_t round = 0; round < 8; round++) {
        for (uintptr_t task = 0; task < sizeof is_adopted; task++) {
            kymo_on_run_begin(executors[round % 2], task);
            spend(1);
            kymo_on_run_end(executors[round % 2], task);
            runs[round % 2 ? 2 : task % 2] += round % 2 ? task == 5 : is_adopted[task];
            if (task % 8 == round) {
                kymo_on_task_end(executors[0], task);
                is_adopted[task] = false;
            }
        }
    }
    for (size_t i = 0; i < 3; i++) {
        struct kymo_node_figures figures;

        CHECK(kymo_node_read(nodes[i], &figures, sizeof figures) == 0 && figures.runs == runs[i]);
    }
}

static void *add_under_lock(void *sum)
{
    static uint32_t cores;

    test_core = __atomic_fetch_add(&cores, 1, __ATOMIC_RELAXED);
    while (kymo_load(&cores) < KYMO_CORES)
        continue;
    for (uint32_t i = 0; i < 100000; i++)
        kymo_port_add(sum, 1);
    return NULL;
}

static void lock(void)
{
    uint32_t sum = 0;
    pthread_t other;

    CHECK(pthread_create(&other, NULL, add_under_lock, &sum) == 0);
    add_under_lock(&sum);
    CHECK(pthread_join(other, NULL) == 0 && sum == 200000);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"sleeps", sleeps},    {"head_wraps", head_wraps}, {"fetch", fetch_longest_name},
        {"restart", restart},  {"leave", leave_region},    {"ruins", dump_ruins},
        {"lock", lock},        {"ticks_late", tick_late},  {"dumps_slowly", dump_while_running},
        {"crowd", crowd_tasks}};

    for (size_t i = 0; count == 2 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(arguments[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
