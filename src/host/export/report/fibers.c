/* The report's part on fiber groups and their stacks. */
#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define GROUPS_SHOWN 20u

static void add_group(struct table *table, const struct kymo_group_snapshot *group)
{
    const uint64_t counts[] = {group->members, group->ready, group->waiting, group->finished,
                               group->dispatches};
    char *migrations = format_text("%s/%s", count_text(group->migrations_in).text,
                                   count_text(group->migrations_out).text);

    table_add(table, count_text(group->group).text);
    table_add(table, thread_state_word(group->thread_state));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        table_add(table, count_text(counts[i]).text);
    table_add(table, migrations);
    table_add(table, share_text(group->idle_nanoseconds, group->uptime_nanoseconds).text);
    free(migrations);
}

static void print_pool(const struct profile *profile, FILE *out)
{
    char *pool = pool_text(&profile->process.fibers.pool);

    if (profile->is_one_of_several)
        print_line(out, "  %s, in pid %" PRIu64 ".", pool, profile->process.pid);
    else
        print_line(out, "  %s.", pool);
    free(pool);
}

void print_fibers(const struct profile *first, FILE *out)
{
    row_list rows = gather_rows(first, FIBER_GROUP_ROWS);

    if (rows.count == 0)
        return;

    struct table table = table_of_processes(
        first, "rrlrrrrrrr", "group|thread|fibers|ready|waiting|finished|dispatches|in/out|idle");

    print_line(out, "Fiber groups");
    for (size_t i = 0; i < rows.count && i < GROUPS_SHOWN; i++) {
        const struct profile *profile = rows.items[i].profile;

        table_add_pid(&table, profile);
        add_group(&table, &profile->process.fibers.groups.items[rows.items[i].index]);
    }
    table_print(&table, out);
    print_rest(out, rows.count, GROUPS_SHOWN);
    for (size_t i = 0; i < rows.count && i < GROUPS_SHOWN; i++) {
        if (rows.items[i].index == 0)
            print_pool(rows.items[i].profile, out);
    }
    fputc('\n', out);
    free(rows.items);
}

json_object *fiber_group_object(const struct profile *profile, size_t index)
{
    const struct kymo_group_snapshot *group = &profile->process.fibers.groups.items[index];
    json_object *row = json_new();

    json_set(row, "group", json_number(group->group));
    json_set(row, "thread_state", json_text(thread_state_word(group->thread_state)));
    json_set(row, "dedicated", json_flag(group->dedicated != 0));
    json_set(row, "reserved", json_flag(group->reserved != 0));
#define GROUP_FIELD(name) json_set(row, #name, json_number(group->name));
#include "format/fiber_fields.def"
    return with_pid(profile, row);
}

json_object *pool_object(const struct kymo_stack_pool_snapshot *pool)
{
    json_object *object = json_new();

#define POOL_FIELD(name) json_set(object, #name, json_number(pool->name));
#include "format/fiber_fields.def"
    return object;
}

void add_fiber_members(json_object *row, const struct target *target, const struct event *event)
{
    if (reason_word(event) != NULL)
        json_set(row, "reason", json_text(reason_word(event)));
    if (has_task_id(target, event))
        json_set(row, "task_id", json_number(event->data));
    if (is_migration(target, event)) {
        json_set(row, "from_group", json_number(group_left(event)));
        json_set(row, "to_group", json_number(group_entered(event)));
    }
}
