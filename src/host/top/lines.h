/* Lines of a fixed width, in columns. Any text becomes printable in the locale's character set. */
#ifndef KYMO_HOST_TOP_LINES_H
#define KYMO_HOST_TOP_LINES_H

#include "host/util/table.h"
#include "host/util/text.h"

#include <stdbool.h>

enum line_style {
    LINE_PLAIN,
    LINE_TITLE,
    LINE_HEADING,
    LINE_ALERT
};

struct line {
    char *text;
    enum line_style style;
    /* The bytes of the text that are a bar. */
    size_t bar_start;
    size_t bar_size;
};

struct page {
    size_t width;
    LIST(struct line) lines;
};

void add_line(struct page *page, enum line_style style, const char *format, ...) PRINTF_LIKE(3, 4);
void add_row(struct page *page, enum line_style style, const struct layout *layout,
             const char *const *cells);

/* Puts a star before the heading of the column `marked`, if there is one. */
void add_headings(struct page *page, const struct layout *layout, size_t marked);

/* The cells that `text` takes on a terminal. */
size_t shown_width(const char *text);

/* Three digits and a unit in seven cells, or "-" for UINT64_MAX. */
struct short_text brief_duration(uint64_t ns);

/* At most seven cells. */
struct short_text brief_count(uint64_t count);

void page_free(struct page *page);

#endif
