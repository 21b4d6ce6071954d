#include "host/top/page.h"

#include "host/export/words.h"

#include <stdlib.h>
#include <string.h>

/* Below the first height there are no blank lines, and below the second no line of keys. */
#define ROOMY_HEIGHT 20u
#define KEYS_HEIGHT 8u

#define NOTICES_SHOWN 3u
#define DELAYS_SHOWN 5u

static const char *const help[] = {
    "q          quit",
    "p, space   pause the screen, or go on",
    "s, S       sort by the next or the previous column, which has a *",
    "Tab        everything, executors, any fiber groups, stalls, warnings",
    "arrows     scroll, as do PgUp, PgDn, Home and End",
    "h, ?       show or leave this help",
    "",
    "# run      inside tasks, the unnamed ones included",
    "? unnamed  inside tasks that belong to no node",
    "! irq      in interrupts, or preempted by another executor",
    "+ ovh      overhead: between runs, and not idle",
    ". idle     waiting for work; a blank is time that is not known",
    "",
    "share      of one executor's time, in the stretch that the top line gives",
    "p50, p99   the length of a run in that stretch, estimated from a histogram",
    "longest    the longest run since the start",
    "wake p99   the delay from a wake-up to the run",
    "long pass  one pass was over the threshold, and this task had most of it",
    "wake delay this task waited for longer than the threshold",
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The state comes first, so that a narrow terminal cuts the title instead. */
static void add_title(struct page *page, const struct top_rows *rows, bool is_paused)
{
    const struct top_figures *figures = rows->figures;
    char *status = format_text("%s%s", is_paused ? "PAUSED, " : "", figures->state);
    char *stretch = format_text("%s %s", figures->is_recent ? "last" : "all",
                                brief_duration(rows->length_ns).text);
    const struct column columns[] = {{"", 'l', (uint8_t)least(shown_width(status) + 1, 99), 0, 0},
                                     {"", 'l', 10, 16, 2},
                                     {"", 'r', 12, 0, 1}};
    const struct layout layout = lay_out(columns, COUNT_OF(columns), page->width);

    add_row(page, LINE_TITLE, &layout,
            (const char *[]){status, figures->title, rows->length_ns != 0 ? stretch : ""});
    free(status);
    free(stretch);
}

/* If rows do not fit in `room` lines, the last line says so. `scroll` is NULL for a fixed list. */
static void add_section(struct page *page, const struct top_rows *rows, section_writer *write,
                        size_t count, size_t room, size_t *scroll)
{
    if (room == 0)
        return;

    bool tells_rest = count >= room && room > 2;
    size_t shown = least(count, room - 1 - tells_rest);
    size_t first = scroll != NULL ? *scroll = least(*scroll, count - shown) : 0;

    write(page, rows, first, shown);
    if (tells_rest)
        add_line(page, LINE_PLAIN, "(%zu to %zu of %zu; %s)", first + 1, first + shown, count,
                 scroll != NULL ? "the arrows scroll" : "Tab shows the rest");
}

/* The pool has the last line, unless that would leave none for a group. */
static void add_fibers(struct page *page, const struct top_rows *rows, size_t room, size_t *scroll)
{
    size_t count = rows->groups.count;
    bool has_pool = room > 2;
    char *pool = pool_text(&rows->figures->profile.process.fibers.pool);

    add_section(page, rows, add_groups, count, room - has_pool, scroll);
    if (has_pool)
        add_line(page, LINE_PLAIN, "%s", pool);
    free(pool);
}

static void add_notices(struct page *page, const struct top_rows *rows, size_t room)
{
    size_t count = rows->notices.count;

    for (size_t i = 0; i < room; i++) {
        if (i + 1 == room && count > room)
            add_line(page, LINE_ALERT, "(%zu more; Tab) %s", count - room, rows->notices.items[i]);
        else
            add_line(page, LINE_ALERT, "%s", rows->notices.items[i]);
    }
}

static void add_overview(struct page *page, struct top_rows *rows, size_t room, size_t *scroll)
{
    enum {
        EXECUTORS,
        TASKS,
        NOTICES,
        DELAYS,
        GROUPS,
        PARTS
    };
    bool is_unlimited = room > UNLIMITED_HEIGHT / 2;
    bool has_blanks = room >= ROOMY_HEIGHT;
    bool has_groups = rows->groups.count != 0;
    const size_t needs[PARTS] = {1 + rows->executors.count, 1 + rows->tasks.count,
                                 rows->notices.count, 1 + rows->delays.count,
                                 has_groups ? 2 + rows->groups.count : 0};
    /* Each round grows every part up to the given number of lines, until none are left. */
    const size_t rounds[][PARTS] = {
        {2, 2, 1, 0, 0},
        {2, 4, 1, 2, 3},
        {has_groups ? room / 4 : 0, has_groups ? room / 3 : 0, 0, 0, room / 4},
        {room / 3, room / 3, NOTICES_SHOWN, 1 + DELAYS_SHOWN, 0},
        {0, room, 0, 0, 0},
        {room, room, room, is_unlimited ? 1 + 2 * RECENT_STALLS_KEPT : room, room},
    };
    size_t given[PARTS] = {0};

    room -= has_blanks ? 2u + has_groups : 0;
    for (size_t round = 0; round < COUNT_OF(rounds); round++) {
        for (size_t part = 0; part < PARTS; part++) {
            size_t wanted = least(needs[part], rounds[round][part]);
            size_t more = wanted > given[part] ? least(wanted - given[part], room) : 0;

            given[part] += more;
            room -= more;
        }
    }
    if (given[EXECUTORS] < needs[EXECUTORS])
        put_busiest_executors_first(rows);
    if (given[GROUPS] < needs[GROUPS])
        put_fullest_groups_first(rows);
    add_notices(page, rows, given[NOTICES]);
    add_section(page, rows, add_executors, rows->executors.count, given[EXECUTORS], NULL);
    if (has_blanks)
        add_line(page, LINE_PLAIN, "%s", "");
    add_fibers(page, rows, given[GROUPS], NULL);
    if (has_blanks && has_groups)
        add_line(page, LINE_PLAIN, "%s", "");
    add_section(page, rows, add_tasks, rows->tasks.count, given[TASKS], scroll);
    if (has_blanks)
        add_line(page, LINE_PLAIN, "%s", "");
    if (is_unlimited)
        add_delays(page, rows, 0, given[DELAYS] - 1);
    else
        add_section(page, rows, add_delays, rows->delays.count, given[DELAYS], NULL);
}

/* Breaks at blanks. Bytes stand in for cells, which errs towards short lines. */
static void add_wrapped(struct page *page, const char *text)
{
    do {
        size_t size = text_prefix_size(text, page->width > 4 ? page->width : 4);
        const char *blank = text[size] != '\0' ? memrchr(text, ' ', size + 1) : NULL;

        size = blank != NULL && blank != text ? (size_t)(blank - text)
               : size != 0                    ? size
                                              : strlen(text);
        add_line(page, LINE_PLAIN, "%.*s", (int)size, text);
        text += size + (text[size] == ' ');
    } while (*text != '\0');
}

static void add_prose(struct page *page, const char *heading, const char *const *texts,
                      size_t count, size_t room, size_t *scroll)
{
    struct page all = {.width = page->width};

    if (room-- == 0)
        return;
    add_line(page, LINE_HEADING, "%s", heading);
    for (size_t i = 0; i < count; i++)
        add_wrapped(&all, texts[i]);
    room = least(room, all.lines.count);
    *scroll = least(*scroll, all.lines.count - room);
    for (size_t i = *scroll; i < *scroll + room; i++)
        add_line(page, LINE_PLAIN, "%s", all.lines.items[i].text);
    page_free(&all);
}

void turn_view(struct top_choices *choices, const struct top_figures *figures)
{
    choices->view = (choices->view + 1) % VIEWS;
    if (choices->view == VIEW_GROUPS && figures->profile.process.fibers.groups.count == 0)
        choices->view++;
}

void draw_top_page(struct page *page, size_t height, const struct top_figures *figures,
                   const struct diagnostics *lasting, struct top_choices *choices)
{
    bool has_keys = height >= KEYS_HEIGHT && height != UNLIMITED_HEIGHT;
    size_t room = height - 1 - has_keys;
    size_t *scroll = &choices->scroll;
    struct top_rows rows;

    if (height == 0)
        return;
    top_rows_init(&rows, figures, lasting, choices->order);
    add_title(page, &rows, choices->is_paused);
    if (choices->shows_help)
        add_prose(page, "Help", help, COUNT_OF(help), room, scroll);
    else if (choices->view == VIEW_EXECUTORS)
        add_section(page, &rows, add_executors, rows.executors.count, room, scroll);
    else if (choices->view == VIEW_GROUPS)
        add_fibers(page, &rows, room, scroll);
    else if (choices->view == VIEW_DELAYS)
        add_section(page, &rows, add_delays, rows.delays.count, room, scroll);
    else if (choices->view == VIEW_NOTICES)
        add_prose(page, rows.notices.count != 0 ? "Warnings and hints" : "No warnings or hints",
                  (const char *const *)rows.notices.items, rows.notices.count, room, scroll);
    else
        add_overview(page, &rows, room, scroll);
    while (has_keys && page->lines.count < height - 1)
        add_line(page, LINE_PLAIN, "%s", "");
    if (has_keys)
        add_line(page, LINE_TITLE, "q quit  h help  p pause  s sort  Tab view  arrows scroll");
    top_rows_free(&rows);
}
