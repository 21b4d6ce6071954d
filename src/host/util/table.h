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
    /* Only lay_out uses the rest. `growth` is the column's share of the spare width. */
    uint8_t least_width;
    uint8_t growth;
    /* On a narrow line, the column with the highest value is dropped first. 0 is never dropped. */
    uint8_t drop_order;
};

/* Returns a cell's printable text, cut to `room` or not, and its width. The caller frees it. */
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

/* Like table_add, but also frees the text. */
void table_take(struct table *table, char *text);

/* Adds cells from text with '|' between them. */
void table_add_headings(struct table *table, const char *headings);

/* Prints the table, and frees it. */
void table_print(struct table *table, FILE *out);

/* Prints one line, with control characters escaped. */
void print_line(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints "and N more" under a table that shows only `shown` of `count` rows. */
void print_rest(FILE *out, uint64_t count, size_t shown);

#endif
