/* Calls one set of kymo's functions, so that the linker keeps what they need. It is never run. */
#include <kymo/firmware.h>

#define RECORDER 0
#define ACCOUNTING 1
#define FIGURES 2
#define FETCH 3
#define EVERYTHING 4

#ifndef LEVEL
#define LEVEL EVERYTHING
#endif

static uint64_t memory[128];

static int write_line(void *context, const char *line, size_t size)
{
    (void)context;
    return line[size - 1];
}

static void account(void)
{
    kymo_executor *executor = kymo_executor_open("executor");
    kymo_node *node = kymo_node_open("node");

    kymo_node_adopt(node, 1);
    kymo_on_wake(executor, 1);
    kymo_on_pass(executor);
    kymo_on_run_begin(executor, 1);
    kymo_on_interrupt_entry(15);
    kymo_on_interrupt_exit(15);
    kymo_on_switch(executor, 2);
    kymo_on_run_end(executor, 2);
    kymo_on_task_end(executor, 2);
    kymo_on_idle(executor);
#if LEVEL >= FIGURES
    kymo_node_read(node, (void *)memory, sizeof(struct kymo_node_figures));
    kymo_executor_read(executor, (void *)memory, sizeof(struct kymo_executor_figures));
    kymo_stalled_task(executor, 1, (void *)memory, sizeof(struct kymo_running_task));
#endif
}

int main(void)
{
    if (LEVEL >= EVERYTHING)
        kymo_dump_previous(KYMO_DUMP_ZLIB, write_line, NULL);
    kymo_start(NULL);
    kymo_tick();
    kymo_record(KYMO_USER(0), 1);
    kymo_dump(KYMO_DUMP_BASE64, write_line, NULL);
    if (KYMO_WITH_ACCOUNTING && LEVEL >= ACCOUNTING)
        account();
    if (LEVEL >= FETCH)
        kymo_fetch(kymo_cursor_init(memory, kymo_cursor_size()), memory, sizeof memory);
    if (LEVEL >= EVERYTHING) {
        kymo_on_fatal(1, 2, 3);
        kymo_dump(KYMO_DUMP_ZLIB, write_line, NULL);
        kymo_stop();
    }
    return 0;
}
