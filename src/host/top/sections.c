/* Draws the lists that kymo top shows. */
#include "host/top/page.h"

#include "host/export/words.h"
#include "host/model/rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct short_text whole_percent(uint64_t part, uint64_t whole)
{
    struct short_text result = {"-"};

    if (whole != 0)
        snprintf(result.text, sizeof result.text, "%.0f%%", 100.0 * (double)part / (double)whole);
    return result;
}

static uint64_t unnamed_ns(const struct executor *executor)
{
    return executor->unnamed_ns < executor->run_ns ? executor->unnamed_ns : executor->run_ns;
}

/* Time that nothing accounts for stays blank. The caller frees the result. */
static char *draw_bar(const struct executor *executor, size_t width)
{
    const uint64_t parts[] = {executor->run_ns - unnamed_ns(executor), unnamed_ns(executor),
                              executor->interrupt_ns, executor->overhead_ns, executor->idle_ns};
    size_t room = width > 2 ? width - 2 : 0;
    char *bar = format_text("[%*s]", (int)room, "");
    double sum = 0;

    for (size_t i = 0, filled = 0; i < COUNT_OF(parts) && window_of(executor) != 0; i++) {
        sum += (double)parts[i];
        while (filled < room &&
               (double)filled + 0.5 < sum / (double)window_of(executor) * (double)room)
            bar[1 + filled++] = "#?!+."[i];
    }
    return bar;
}

void add_executors(struct page *page, const struct top_rows *rows, size_t first, size_t count)
{
    static const struct column columns[] = {
        {"executor", 'l', 9, 1, 0}, {"", 'l', 12, 2, 1},    {"#run", 'r', 4, 0, 0},
        {"?unnamed", 'r', 8, 0, 5}, {"!irq", 'r', 4, 0, 4}, {"+ovh", 'r', 4, 0, 3},
        {".idle", 'r', 5, 0, 2},    {"now", 'l', 10, 2, 0}, {"for", 'r', 7, 0, 0},
    };
    const struct profile *profile = &rows->figures->profile;
    const struct layout layout = lay_out(columns, COUNT_OF(columns), page->width);

    add_headings(page, &layout, SIZE_MAX);
    for (size_t i = first; i < first + count; i++) {
        const struct executor *executor = rows->executors.items[i];
        uint64_t whole = window_of(executor);
        bool is_running = executor->current != NO_INDEX;
        uint64_t open_ns = is_running ? executor->running_ns : executor->between_runs_ns;
        bool is_held_up = is_too_long(profile, executor, open_ns);
        char *bar = draw_bar(executor, layout.widths[1]);

        add_row(page, is_held_up ? LINE_ALERT : LINE_PLAIN, &layout,
                (const char *[]){executor->name, bar, whole_percent(executor->run_ns, whole).text,
                                 whole_percent(unnamed_ns(executor), whole).text,
                                 whole_percent(executor->interrupt_ns, whole).text,
                                 whole_percent(executor->overhead_ns, whole).text,
                                 whole_percent(executor->idle_ns, whole).text,
                                 is_running   ? profile->tasks.items[executor->current].name
                                 : is_held_up ? "(no run)"
                                 : executor->unknown_ns == whole ? "(not known)"
                                                                 : "-",
                                 is_running || is_held_up ? brief_duration(open_ns).text : ""});

        /* The screen colours the bar. */
        struct line *line = &page->lines.items[page->lines.count - 1];
        const char *drawn = layout.widths[1] != 0 ? strstr(line->text, bar) : NULL;

        line->bar_start = drawn != NULL ? (size_t)(drawn - line->text) : 0;
        line->bar_size = drawn != NULL ? strlen(bar) : 0;
        free(bar);
    }
}

void add_groups(struct page *page, const struct top_rows *rows, size_t first, size_t count)
{
    static const struct column columns[] = {
        {"group", 'l', 5, 0, 0}, {"thread", 'l', 8, 1, 3},  {"fibers", 'r', 7, 1, 0},
        {"ready", 'r', 7, 1, 0}, {"waiting", 'r', 7, 1, 1}, {"timer", 'r', 7, 1, 5},
        {"fd", 'r', 7, 1, 4},    {"file", 'r', 7, 1, 6},    {"finished", 'r', 8, 1, 2},
    };
    const struct layout layout = lay_out(columns, COUNT_OF(columns), page->width);

    add_headings(page, &layout, SIZE_MAX);
    for (size_t i = first; i < first + count; i++) {
        const struct kymo_group_snapshot *group = rows->groups.items[i];

        add_row(
            page, group->thread_state == KYMO_THREAD_FAILED ? LINE_ALERT : LINE_PLAIN, &layout,
            (const char *[]){count_text(group->group).text, thread_state_word(group->thread_state),
                             brief_count(group->members).text, brief_count(group->ready).text,
                             brief_count(group->waiting).text, brief_count(group->timer_waits).text,
                             brief_count(group->descriptor_waits).text,
                             brief_count(group->file_waits + group->pending_file_submissions).text,
                             brief_count(group->finished).text});
    }
}

void add_tasks(struct page *page, const struct top_rows *rows, size_t first, size_t count)
{
    static const struct column columns[TASK_ORDERS] = {
        [BY_NAME] = {"task", 'l', 12, 3, 0},    [BY_SHARE] = {"share", 'r', 7, 0, 0},
        [BY_RUNS] = {"runs", 'r', 8, 0, 4},     [BY_P50] = {"p50", 'r', 8, 0, 5},
        [BY_P99] = {"p99", 'r', 8, 0, 2},       [BY_LONGEST] = {"longest", 'r', 8, 0, 1},
        [BY_WAKE] = {"wake p99", 'r', 9, 0, 3},
    };
    const struct layout layout = lay_out(columns, TASK_ORDERS, page->width);

    add_headings(page, &layout, rows->order);
    for (size_t i = first; i < first + count; i++) {
        const uint64_t *values = rows->tasks.items[i].values;

        add_row(page, LINE_PLAIN, &layout,
                (const char *[]){
                    rows->tasks.items[i].task->name,
                    share_text(values[BY_SHARE], rows->length_ns).text,
                    brief_count(values[BY_RUNS]).text, brief_duration(values[BY_P50]).text,
                    brief_duration(values[BY_P99]).text, brief_duration(values[BY_LONGEST]).text,
                    brief_duration(values[BY_WAKE]).text});
    }
}

void add_delays(struct page *page, const struct top_rows *rows, size_t first, size_t count)
{
    const struct profile *profile = &rows->figures->profile;
    char *heading =
        format_text("%s stall%s over %s", brief_count(profile->stall_count).text,
                    plural(profile->stall_count), brief_duration(profile->stall_ns).text);
    const struct column columns[] = {
        {heading, 'l', 27, 0, 2}, {"task", 'l', 10, 2, 0},  {"executor", 'l', 9, 1, 3},
        {"length", 'r', 8, 0, 0}, {"ended", 'r', 11, 0, 1},
    };
    const struct layout layout = lay_out(columns, COUNT_OF(columns), page->width);

    if (rows->delays.count == 0)
        add_line(page, LINE_HEADING, "%s", heading);
    else
        add_headings(page, &layout, SIZE_MAX);
    for (size_t i = first; i < first + count; i++) {
        const struct delay_row *row = &rows->delays.items[i];

        if (row->kind == NULL) {
            char *summary = stall_summary(row->stall);

            add_line(page, LINE_PLAIN, "  %s", summary);
            free(summary);
            continue;
        }

        char *ago = format_text(
            "%s ago", brief_duration(earlier_by(rows->figures->now_ns, row->end_ns)).text);

        const char *open = is_end_undated(profile) ? "not seen" : "not yet";

        add_row(page, row->is_open ? LINE_ALERT : LINE_PLAIN, &layout,
                (const char *[]){row->kind,
                                 row->stall != NULL      ? stall_task_name(profile, row->stall)
                                 : row->task != NO_INDEX ? profile->tasks.items[row->task].name
                                                         : "-",
                                 profile->executors.items[row->executor].name,
                                 brief_duration(row->duration_ns).text, row->is_open ? open : ago});
        free(ago);
    }
    free(heading);
}
