/* The report's part on kymo run --events. It has only the classes that were on. */
#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROCESSES_SHOWN 10u

enum column_form {
    AS_COUNT,
    AS_SIZE,
    AS_RATE,
    AS_SIZE_RATE
};

struct usage_column {
    const char *heading;
    /* NULL if only the text has it. */
    const char *key;
    unsigned count;
    enum column_form form;
};

/* For each class that only counts. Processes are ranked by the first column. */
static const struct section {
    enum kymo_event_class event_class;
    const char *title;
    const char *key;
    const char *alignments;
    struct usage_column columns[6];
} sections[] = {
    {KYMO_HEAP_EVENTS,
     "Heap",
     "heap",
     "lrrrrrr",
     {{"allocations", "allocations", KYMO_ALLOCATIONS, AS_COUNT},
      {"a second", "allocations_per_second", KYMO_ALLOCATIONS, AS_RATE},
      {"allocated", "allocated_bytes", KYMO_ALLOCATED_BYTES, AS_SIZE},
      {"a second", NULL, KYMO_ALLOCATED_BYTES, AS_SIZE_RATE},
      {"frees", "frees", KYMO_FREES, AS_COUNT}}},
    {KYMO_SOCKET_EVENTS,
     "Sockets",
     "sockets",
     "lrrrrr",
     {{"reads", "reads", KYMO_READS, AS_COUNT},
      {"in", "bytes_in", KYMO_BYTES_IN, AS_SIZE},
      {"writes", "writes", KYMO_WRITES, AS_COUNT},
      {"out", "bytes_out", KYMO_BYTES_OUT, AS_SIZE}}},
    {KYMO_THREAD_EVENTS,
     "Threads",
     "thread_counts",
     "lrrr",
     {{"created", "created", KYMO_THREADS_CREATED, AS_COUNT},
      {"exited", "exited", KYMO_THREADS_EXITED, AS_COUNT}}},
};

static bool was_on(const struct profile *first, enum kymo_event_class event_class)
{
    while (first != NULL && !first->process.has_class[event_class])
        first = first->next;
    return first != NULL;
}

static uint64_t value_of(const struct process *process, const struct section *section,
                         const struct usage_column *column)
{
    uint64_t count = process->class_counts[section->event_class][column->count];

    if (column->form != AS_RATE && column->form != AS_SIZE_RATE)
        return count;
    if (process->end_ns <= process->start_ns)
        return 0;

    __uint128_t rate = (__uint128_t)count * 1000000000u / (process->end_ns - process->start_ns);

    return rate < UINT64_MAX ? (uint64_t)rate : UINT64_MAX;
}

static row_list rank_processes(const struct profile *first, const struct section *section)
{
    row_list rows = {0};

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        if (profile->process.has_class[section->event_class])
            *LIST_ADD(rows) =
                (struct row){profile, 0, value_of(&profile->process, section, section->columns)};
    }
    sort_rows(&rows);
    return rows;
}

static void add_row(struct table *table, const struct process *process,
                    const struct section *section)
{
    char *pid = format_text("%" PRIu64, process->pid);

    table_add(table, process->name != NULL ? process->name : "-");
    table_add(table, pid);
    for (const struct usage_column *column = section->columns; column->heading != NULL; column++) {
        uint64_t value = value_of(process, section, column);
        bool is_size = column->form == AS_SIZE || column->form == AS_SIZE_RATE;

        table_add(table, (is_size ? bytes_text : count_text)(value).text);
    }
    free(pid);
}

static void print_section(const struct profile *first, const struct section *section, FILE *out)
{
    struct table table = {.alignments = section->alignments};
    row_list rows = rank_processes(first, section);

    print_line(out, "%s", section->title);
    table_add_headings(&table, "process|pid");
    for (const struct usage_column *column = section->columns; column->heading != NULL; column++)
        table_add(&table, column->heading);
    for (size_t i = 0; i < rows.count && i < PROCESSES_SHOWN; i++)
        add_row(&table, &rows.items[i].profile->process, section);
    table_print(&table, out);
    print_rest(out, rows.count, PROCESSES_SHOWN);
    fputc('\n', out);
    free(rows.items);
}

void print_usage(const struct profile *first, FILE *out)
{
    if (was_on(first, KYMO_LOCK_EVENTS))
        print_locks(first, out);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (was_on(first, sections[i].event_class))
            print_section(first, &sections[i], out);
    }
}

static void write_section(const struct profile *first, const struct section *section,
                          struct json_document *out)
{
    row_list rows = rank_processes(first, section);

    json_begin_rows(out, section->key);
    for (size_t i = 0; i < rows.count; i++) {
        const struct profile *profile = rows.items[i].profile;
        json_object *row = json_new();

        for (const struct usage_column *column = section->columns; column->heading != NULL;
             column++) {
            if (column->key != NULL)
                json_set(row, column->key,
                         json_number(value_of(&profile->process, section, column)));
        }
        json_write_row(out, with_pid(profile, row));
    }
    json_end_rows(out);
    free(rows.items);
}

void write_usage_members(const struct profile *first, struct json_document *out)
{
    if (was_on(first, KYMO_LOCK_EVENTS)) {
        write_rows(first, "locks", LOCK_ROWS, SIZE_MAX, lock_object, out);
        write_rows(first, "conditions", CONDITION_ROWS, SIZE_MAX, lock_object, out);
    }
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (was_on(first, sections[i].event_class))
            write_section(first, &sections[i], out);
    }
}
