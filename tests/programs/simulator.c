/*
 * simulator RING_ITEMS: runs the core on the simulated port by a script on standard input, and
 * writes what it fetches or saves to standard output. Each line is a word, two numbers and a name.
 */
#include "core/dump.h"
#include "expect.h"
#include "format/region_read.h"
#include "format/region_stream.h"
#include "simulation.h"

#include <kymo/kymo.h>

#include <inttypes.h>

void __cyg_profile_func_enter(void *function, void *return_address);
void __cyg_profile_func_exit(void *function, void *return_address);

static kymo_executor *executors[8];
static kymo_set *set;
static uint64_t cursor_memory[KYMO_CURSOR_SIZE_MAX / 8];
static uint8_t buffer[KYMO_FETCH_MIN];

static void interrupt(void)
{
    kymo_on_interrupt_entry(9);
    simulation.ticks += 1000;
    kymo_record(KYMO_USER(9), 0);
    kymo_on_interrupt_exit(9);
}

static void fetch(size_t size, uint64_t calls)
{
    static kymo_cursor *cursor;
    ptrdiff_t filled = 0;

    if (cursor == NULL)
        cursor = kymo_cursor_init(cursor_memory, sizeof cursor_memory);
    while (calls-- > 0 && (filled = kymo_fetch(cursor, buffer, size)) > 0)
        fwrite(buffer, 1, (size_t)filled, stdout);
    EXPECT(filled >= 0);
    fprintf(stderr, "missed %" PRIu64 "\n", kymo_cursor_missed(cursor));
}

static void save(void)
{
    const struct kymo_region_view *live = &kymo_running()->view;
    struct kymo_cursor *cursor = (struct kymo_cursor *)cursor_memory;
    struct kymo_region_view frozen;
    void *memory = calloc(live->size, 1);

    EXPECT(memory != NULL && kymo_region_freeze(live, memory, &frozen, &simulated_save));
    kymo_region_cursor_init(&frozen, cursor);
    for (ptrdiff_t size; (size = kymo_region_stream(&frozen, cursor, buffer, sizeof buffer)) > 0;)
        fwrite(buffer, 1, (size_t)size, stdout);
    free(memory);
}

static int write_line(void *file, const char *line, size_t size)
{
    return fwrite(line, 1, size, file) == size ? 0 : -1;
}

/* In place and through a small buffer, as firmware does. */
static void dump(bool is_zlib, uint64_t most_items)
{
    static struct kymo_deflater deflater;
    struct kymo_dumper dumper = {
        .view = &kymo_running()->view,
        .cursor = (struct kymo_cursor *)cursor_memory,
        .buffer = buffer,
        .buffer_size = 512,
        .deflater = is_zlib ? &deflater : NULL,
        .write = write_line,
        .context = stdout,
    };

    kymo_region_cursor_init(dumper.view, dumper.cursor);
    kymo_region_cursor_bound(dumper.view, dumper.cursor, most_items);
    dumper.cursor->now = kymo_port_clock();
    EXPECT(kymo_write_dump(&dumper) == 0);
}

static void record_batch(uint64_t count, uintptr_t first)
{
    struct kymo_item items[64];

    for (size_t i = 0; i < count; i++)
        items[i] = (struct kymo_item){KYMO_USER(0), first + i};
    kymo_record_n(items, count);
}

static void live_a_life(kymo_node *node, uintptr_t task)
{
    kymo_on_task_create(node, task);
    kymo_on_task_start(task);
    kymo_on_task_begin(task);
    kymo_on_task_restart(task);
    kymo_on_task_exit(task);
    kymo_on_task_terminate(task);
    kymo_on_task_delete(task);
}

/* Begins anew, with firmware's identity and without histograms. */
static void become_firmware(void)
{
    struct kymo_capacity capacity = simulated_capacity(kymo_running()->view.shape.ring_items);

    capacity.region.histograms = 0;
    simulation_start(capacity);
    simulation.first_thread = 1;
    strcpy(kymo_running()->view.header->process.platform, "firmware");
}

static void record_fatal(uintptr_t pc, uintptr_t call)
{
    struct kymo_item items[] = {{KYMO_EVENT_FATAL_SOURCE, 9},
                                {KYMO_EVENT_FATAL_CODE, 3},
                                {KYMO_EVENT_LINE, pc},
                                {KYMO_EVENT_CALLER, call}};

    kymo_record_n(items, sizeof items / sizeof items[0]);
}

#define COMMAND(name, action)                                                                      \
    if (strcmp(word, name) == 0) {                                                                 \
        action;                                                                                    \
        return;                                                                                    \
    }

static void obey(const char *word, uint64_t a, uint64_t b, const char *name)
{
    COMMAND("tick", simulation.ticks += a)
    COMMAND("on", (simulation.thread = (uint32_t)a, simulation.ring = (uint32_t)b))
    COMMAND("interrupt_commit", simulation.commits_to_interrupt = (uint32_t)a)
    COMMAND("record", kymo_record((kymo_event)a, b))
    COMMAND("pair", kymo_record_2((kymo_event)a, 1, (kymo_event)b, 2))
    COMMAND("batch", record_batch(a, b))
    COMMAND("entry", KYMO_RECORD_ENTRY(a, b, b + 1))
    COMMAND("exit", KYMO_RECORD_EXIT(a, b))
    COMMAND("call", __cyg_profile_func_enter((void *)a, (void *)b))
    COMMAND("return", __cyg_profile_func_exit((void *)a, NULL))
    COMMAND("enable", kymo_enable((uint32_t)a))
    COMMAND("disable", kymo_disable((uint32_t)a))
    COMMAND("name_event", kymo_name_event((kymo_event)a, name))
    COMMAND("name_thread", kymo_name_thread(name))
    COMMAND("executor", executors[a] = kymo_executor_open(name))
    COMMAND("adopt", kymo_node_adopt(kymo_node_open(name), a))
    COMMAND("life", live_a_life(kymo_node_open(name), a))
    COMMAND("pass", kymo_on_pass(executors[a]))
    COMMAND("begin", kymo_on_run_begin(executors[a], b))
    COMMAND("end", kymo_on_run_end(executors[a], b))
    COMMAND("switch", kymo_on_switch(executors[a], b))
    COMMAND("idle", kymo_on_idle(executors[a]))
    COMMAND("wake", kymo_on_wake(executors[a], b))
    COMMAND("adopt_current", kymo_node_adopt_current(kymo_node_open(name)))
    COMMAND("set", set = kymo_set_open(name))
    COMMAND("set_executor", executors[a] = kymo_set_executor_open(set, name))
    COMMAND("set_adopt", kymo_node_adopt(kymo_set_node_open(set, name), a))
    COMMAND("task_end", kymo_on_task_end(executors[a], b))
    COMMAND("irq_entry", kymo_on_interrupt_entry(a))
    COMMAND("irq_exit", kymo_on_interrupt_exit(a))
    COMMAND("fetch", fetch(a, b))
    COMMAND("dump", dump(a != 0, b))
    COMMAND("save", save())
    COMMAND("firmware", become_firmware())
    COMMAND("fatal", record_fatal(a, b))
    COMMAND("reset", kymo_running()->view.header->ending = KYMO_ENDING_DEAD)
    COMMAND("memory", fwrite(kymo_running()->view.header, 1, kymo_running()->view.size, stdout))
    expect(false, __FILE__, __LINE__, "a known command");
}

int main(int argc, char **argv)
{
    char line[1024];

    EXPECT(argc == 2);
    simulation_start(simulated_capacity((uint32_t)strtoul(argv[1], NULL, 10)));
    simulation.interrupt = interrupt;
    while (fgets(line, sizeof line, stdin) != NULL) {
        char *rest = line;
        const char *word = strsep(&rest, " ");
        uint64_t a = strtoull(strsep(&rest, " "), NULL, 10);
        uint64_t b = strtoull(strsep(&rest, " "), NULL, 10);

        obey(word, a, b, strsep(&rest, "\n"));
    }

    const struct kymo_ring *rings = kymo_running()->view.rings;

    fprintf(stderr, "written %" PRIu64 "\n", kymo_ring_end(&rings[0]) + kymo_ring_end(&rings[1]));
    return 0;
}
