/* Columns of text for a terminal. Every cell is made printable. */
#ifndef KYMO_HOST_UTIL_TABLE_H
#define KYMO_HOST_UTIL_TABLE_H

#include "host/util/memory.h"

#include <stdint.h>
#include <stdio.h>

#define COLUMNS_MAX 12u

struct column {
    const char *heading;
    /* 'l' or 'r'. */
    char alignment;
    /* The rest are for lay_out. Its growth is its share of the spare width. */
    uint8_t least_width;
    uint8_t growth;
    /* Where the line is too narrow, the highest is left out first, and 0 never is. */
    uint8_t drop_order;
};

/* Makes a cell's text printable and gives its width. It may cut it to `room`. The caller frees it.
 */
typedef char *cell_fitter(const char *text, size_t room, size_t *width);

struct layout {
    const struct column *columns;
    size_t count;
    /* The blanks between two columns. */
    size_t gap;
    /* 0 for a column that is left out. */
    size_t widths[COLUMNS_MAX];
};

/* Shares a line of that width among the columns. */
struct layout lay_out(const struct column *columns, size_t count, size_t width);

/* One row, with no blanks at its end. The caller frees it. */
char *format_row(const struct layout *layout, const char *const *cells, cell_fitter *fit);

/* A table whose columns are as wide as their cells. */
struct table {
    /* One letter for each column: 'l' or 'r'. */
    const char *alignments;
    LIST(char *) cells;
};

/* Adds the next cell, row by row. */
void table_add(struct table *table, const char *text);

/* The same, and it takes over the text. */
void table_take(struct table *table, char *text);

/* Adds cells from text with '|' between them. */
void table_add_headings(struct table *table, const char *headings);

/* Also frees the table. */
void table_print(struct table *table, FILE *out);

/* One line, made printable. */
void print_line(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Under a table that shows `shown` of `count` rows. */
void print_rest(FILE *out, uint64_t count, size_t shown);

#endif
