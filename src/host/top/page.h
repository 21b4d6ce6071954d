/* One screen of kymo top as lines of text, and the lists on it. */
#ifndef KYMO_HOST_TOP_PAGE_H
#define KYMO_HOST_TOP_PAGE_H

#include "host/top/figures.h"
#include "host/top/lines.h"

/* In the order of the columns. */
enum task_order {
    BY_NAME,
    BY_SHARE,
    BY_RUNS,
    BY_P50,
    BY_P99,
    BY_LONGEST,
    BY_WAKE,
    TASK_ORDERS
};

struct task_row {
    const struct task *task;
    /* Indexed by task_order. A missing value is UINT64_MAX. */
    uint64_t values[TASK_ORDERS];
};

/* A stall, a long pass or a long wake delay. */
struct delay_row {
    const char *kind;
    uint32_t task;
    uint32_t executor;
    uint64_t duration_ns;
    uint64_t end_ns;
    bool is_open;
    /* Set for a stall with a known cause. The next row shows that cause, and has a NULL `kind`. */
    const struct stall *stall;
};

struct top_rows {
    const struct top_figures *figures;
    enum task_order order;
    /* The most time that any executor has. */
    uint64_t length_ns;
    LIST(const struct executor *) executors;
    LIST(const struct kymo_group_snapshot *) groups;
    LIST(struct task_row) tasks;
    LIST(struct delay_row) delays;
    LIST(char *) notices;
};

/* `lasting` has the warnings that are not in the figures. */
void top_rows_init(struct top_rows *rows, const struct top_figures *figures,
                   const struct diagnostics *lasting, enum task_order order);
void put_busiest_executors_first(struct top_rows *rows);
void put_fullest_groups_first(struct top_rows *rows);
void top_rows_free(struct top_rows *rows);

/* Each adds a heading, and `count` rows from `first`. */
typedef void section_writer(struct page *page, const struct top_rows *rows, size_t first,
                            size_t count);

section_writer add_executors;
section_writer add_groups;
section_writer add_tasks;
section_writer add_delays;

enum top_view {
    VIEW_ALL,
    VIEW_EXECUTORS,
    VIEW_GROUPS,
    VIEW_DELAYS,
    VIEW_NOTICES,
    VIEWS
};

struct top_choices {
    enum top_view view;
    enum task_order order;
    /* The number of rows scrolled past. Drawing clamps it. */
    size_t scroll;
    bool is_paused;
    bool shows_help;
};

/* Goes to the next view that these figures have. */
void turn_view(struct top_choices *choices, const struct top_figures *figures);

/* This height draws every row, and no line of keys. */
#define UNLIMITED_HEIGHT SIZE_MAX

/* Adds at most `height` lines. `lasting` has the warnings that are not in the figures. */
void draw_top_page(struct page *page, size_t height, const struct top_figures *figures,
                   const struct diagnostics *lasting, struct top_choices *choices);

#endif
