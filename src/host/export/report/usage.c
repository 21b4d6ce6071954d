#include "host/export/report/usage.h"

#include "host/export/report/locks.h"
#include "host/util/table.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROCESSES_SHOWN 10u

enum column_form {
    AS_COUNT,
    AS_SIZE,
    AS_RATE,
    AS_SIZE_RATE
};

struct column {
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
    struct column columns[6];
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

static bool was_on(const struct session *first, enum kymo_event_class event_class)
{
    while (first != NULL && !first->recording->metadata.usage.was_on[event_class])
        first = first->next;
    return first != NULL;
}

static uint64_t value_of(const struct metadata *metadata, const struct section *section,
                         const struct column *column)
{
    uint64_t count = metadata->usage.counts[section->event_class][column->count];

    if (column->form != AS_RATE && column->form != AS_SIZE_RATE)
        return count;
    if (metadata->end_ns <= metadata->start_ns)
        return 0;

    __uint128_t rate = (__uint128_t)count * 1000000000u / (metadata->end_ns - metadata->start_ns);

    return rate < UINT64_MAX ? (uint64_t)rate : UINT64_MAX;
}

struct process_row {
    const struct metadata *metadata;
    uint64_t rank;
};

typedef LIST(struct process_row) process_rows;

static int busiest_first(const void *left, const void *right)
{
    const struct process_row *a = left;
    const struct process_row *b = right;

    return a->rank != b->rank ? RISING(b->rank, a->rank)
                              : RISING(a->metadata->start_ns, b->metadata->start_ns);
}

static process_rows rank_processes(const struct session *first, const struct section *section)
{
    process_rows rows = {0};

    for (const struct session *session = first; session != NULL; session = session->next) {
        const struct metadata *metadata = &session->recording->metadata;

        if (metadata->usage.was_on[section->event_class])
            *LIST_ADD(rows) =
                (struct process_row){metadata, value_of(metadata, section, section->columns)};
    }
    sort_items(rows.items, rows.count, sizeof *rows.items, busiest_first);
    return rows;
}

static void add_row(struct table *table, const struct metadata *metadata,
                    const struct section *section)
{
    char *pid = format_text("%" PRIu64, metadata->pid);

    table_add(table, metadata->process_name != NULL ? metadata->process_name : "-");
    table_add(table, pid);
    for (const struct column *column = section->columns; column->heading != NULL; column++) {
        uint64_t value = value_of(metadata, section, column);
        bool is_size = column->form == AS_SIZE || column->form == AS_SIZE_RATE;

        table_add(table, (is_size ? bytes_text : count_text)(value).text);
    }
    free(pid);
}

static void print_section(const struct session *first, const struct section *section, FILE *out)
{
    struct table table = {.alignments = section->alignments};
    process_rows rows = rank_processes(first, section);

    print_line(out, "%s", section->title);
    table_add_headings(&table, "process|pid");
    for (const struct column *column = section->columns; column->heading != NULL; column++)
        table_add(&table, column->heading);
    for (size_t i = 0; i < rows.count && i < PROCESSES_SHOWN; i++)
        add_row(&table, rows.items[i].metadata, section);
    table_print(&table, out);
    print_rest(out, rows.count, PROCESSES_SHOWN);
    fputc('\n', out);
    free(rows.items);
}

void print_usage(const struct session *first, FILE *out)
{
    if (was_on(first, KYMO_LOCK_EVENTS))
        print_locks(first, out);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (was_on(first, sections[i].event_class))
            print_section(first, &sections[i], out);
    }
}

static json_object *section_rows(const struct session *first, const struct section *section)
{
    process_rows rows = rank_processes(first, section);
    json_object *list = json_new_list();

    for (size_t i = 0; i < rows.count; i++) {
        const struct metadata *metadata = rows.items[i].metadata;
        json_object *row = json_new();

        for (const struct column *column = section->columns; column->heading != NULL; column++) {
            if (column->key != NULL)
                json_set(row, column->key, json_number(value_of(metadata, section, column)));
        }
        json_set(row, "pid", json_number(metadata->pid));
        json_append(list, row);
    }
    free(rows.items);
    return list;
}

/* Frees the list. */
static void write_list(const char *key, json_object *list, struct json_document *out)
{
    size_t count = json_object_array_length(list);

    json_begin_rows(out, key);
    for (size_t i = 0; i < count; i++)
        json_write_row(out, json_object_get(json_object_array_get_idx(list, i)));
    json_end_rows(out);
    json_object_put(list);
}

void write_usage_members(const struct session *first, struct json_document *out)
{
    if (was_on(first, KYMO_LOCK_EVENTS)) {
        write_list("locks", lock_rows(first, true), out);
        write_list("conditions", lock_rows(first, false), out);
    }
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (was_on(first, sections[i].event_class))
            write_list(sections[i].key, section_rows(first, &sections[i]), out);
    }
}

bool has_usage(const struct session *process)
{
    return memchr(process->recording->metadata.usage.was_on, true, KYMO_EVENT_CLASSES) != NULL;
}
