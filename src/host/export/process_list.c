#include "host/export/process_list.h"

#include "host/export/json.h"
#include "host/profile/session.h"
#include "host/region/region_files.h"
#include "host/util/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct row {
    const struct watch *watch;
    const char *state;
    uint64_t recorded_ns;
    uint64_t stalls;
    /* The run that has been open longest, if any. */
    const char *task;
    uint64_t running_ns;
    /* The time of the end is unknown, so that run may have been longer, even a stall. */
    bool is_lower_bound;
    bool may_have_more_stalls;
    /* The source argument that names it in other commands. */
    char *source;
};

/* Returns "pid:N", or the path if that pid would find another region. */
static char *source_of(const struct watch *watch)
{
    char *pid = format_text("%" PRIu64, watch->process.pid);
    struct diagnostics ignored = {0};
    struct watch found;
    bool is_same = watch_process(&found, pid, &ignored) &&
                   found.view.header->started.uptime == watch->view.header->started.uptime;
    char *source = is_same ? format_text(PID_SCHEME "%s", pid) : format_text("%s", watch->path);

    watch_close(&found);
    diagnostics_free(&ignored);
    free(pid);
    return source;
}

static struct row describe(const struct watch *watch, const struct snapshot *snapshot)
{
    const struct profile *profile = snapshot->profile;
    const struct process *process = &profile->process;
    struct row row = {
        .watch = watch,
        .state = process_state(profile),
        .recorded_ns =
            process->end_ns > process->start_ns ? process->end_ns - process->start_ns : 0,
        .stalls = profile->stall_count,
        .is_lower_bound = is_end_undated(profile),
        .source = source_of(watch),
    };

    for (size_t i = 0; i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        row.may_have_more_stalls |= may_have_hung(profile, i);
        if (executor->current != NO_INDEX && !executor->is_hidden &&
            executor->running_ns >= row.running_ns) {
            row.task = profile->tasks.items[executor->current].name;
            row.running_ns = executor->running_ns;
        }
    }
    return row;
}

static void add_text_row(struct table *table, const struct row *row)
{
    char *pid = format_text("%" PRIu64, row->watch->process.pid);
    char *run = row->task != NULL
                    ? format_text("%s, for %s%s", row->task, row->is_lower_bound ? "at least " : "",
                                  duration_text(row->running_ns).text)
                    : format_text("-");
    char *stalls = format_text("%s%s", count_text(row->stalls).text,
                               row->may_have_more_stalls ? " or more" : "");

    if (table->cells.count == 0)
        table_add_headings(table, "pid|name|state|recorded|stalls|in a run of|source");
    table_add(table, pid);
    table_add(table, row->watch->process.name);
    table_add(table, row->state);
    table_add(table, duration_text(row->recorded_ns).text);
    table_add(table, stalls);
    table_add(table, run);
    table_add(table, row->source);
    free(stalls);
    free(run);
    free(pid);
}

static json_object *json_row(const struct row *row)
{
    json_object *object = json_new();
    json_object *current = row->task != NULL ? json_new() : NULL;

    if (current != NULL) {
        json_set(current, "task", json_text(row->task));
        json_set(current, "running_ns", json_number(row->running_ns));
        json_set(current, "at_least", json_flag(row->is_lower_bound));
    }
    json_set(object, "pid", json_number(row->watch->process.pid));
    json_set(object, "name", json_text(row->watch->process.name));
    json_set(object, "state", json_text(row->state));
    json_set(object, "recorded_ns", json_number(row->recorded_ns));
    json_set(object, "stall_count", json_number(row->stalls));
    json_set(object, "current", current);
    json_set(object, "source", json_text(row->source));
    json_set(object, "path", json_text(row->watch->path));
    return object;
}

static void say_none(void)
{
    char *folder = region_folder();

    print_line(stderr, "kymo: no program has a region in %s", folder);
    free(folder);
}

void write_process_list(bool as_json, FILE *out, struct diagnostics *diagnostics)
{
    path_list paths = list_regions(false);
    struct table table = {.alignments = "rllrrll"};
    json_object *list = json_new_list();

    for (size_t i = 0; i < paths.count; i++) {
        struct diagnostics problems = {0};
        struct snapshot snapshot = {0};
        struct watch watch;

        if (watch_listed_file(&watch, paths.items[i], &problems) &&
            take_snapshot(&snapshot, &watch, DEFAULT_STALL_NS, &problems)) {
            struct row row = describe(&watch, &snapshot);

            if (as_json)
                json_append(list, json_row(&row));
            else
                add_text_row(&table, &row);
            free(row.source);
        } else if (problems.is_out_of_space) {
            fail_with(diagnostics, "%s: %s", paths.items[i], problems.error);
        } else if (access(paths.items[i], F_OK) == 0) {
            warn_user(diagnostics, "%s: %s", paths.items[i], problems.error);
        }
        snapshot_free(&snapshot);
        watch_close(&watch);
        diagnostics_free(&problems);
    }
    if (as_json) {
        json_write(list, out);
        fputc('\n', out);
    } else {
        json_object_put(list);
        if (table.cells.count == 0 && diagnostics->error == NULL)
            say_none();
    }
    table_print(&table, out);
    path_list_free(&paths);
}
