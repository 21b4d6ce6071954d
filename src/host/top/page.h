/* One screen of kymo top, as lines of text. */
#ifndef KYMO_HOST_TOP_PAGE_H
#define KYMO_HOST_TOP_PAGE_H

#include "host/top/sections.h"

enum top_view {
    VIEW_ALL,
    VIEW_EXECUTORS,
    VIEW_GROUPS,
    VIEW_HOLDUPS,
    VIEW_NOTICES,
    VIEWS
};

struct top_choices {
    enum top_view view;
    enum task_order order;
    /* Rows that are scrolled past. Drawing brings it into range. */
    size_t scroll;
    bool is_paused;
    bool shows_help;
};

/* Goes to the next view that these figures have. */
void turn_view(struct top_choices *choices, const struct top_figures *figures);

/* For a height: every row, and no line of keys. */
#define UNLIMITED_HEIGHT SIZE_MAX

/* Adds at most `height` lines. `lasting` has the warnings that are not in the figures. */
void draw_top_page(struct page *page, size_t height, const struct top_figures *figures,
                   const struct diagnostics *lasting, struct top_choices *choices);

#endif
