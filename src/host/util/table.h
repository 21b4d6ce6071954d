/* Columns of text for a terminal. Every cell is made printable. */
#ifndef KYMO_HOST_UTIL_TABLE_H
#define KYMO_HOST_UTIL_TABLE_H

#include "host/util/memory.h"

#include <stdint.h>
#include <stdio.h>

struct table {
    /* One letter for each column: 'l' or 'r'. */
    const char *alignments;
    LIST(char *) cells;
};

/* Adds the next cell, row by row. */
void table_add(struct table *table, const char *text);

/* Adds cells from text with '|' between them. */
void table_add_headings(struct table *table, const char *headings);

/* Also frees the table. */
void table_print(struct table *table, FILE *out);

/* One line, made printable. */
void print_line(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Under a table that shows `shown` of `count` rows. */
void print_rest(FILE *out, uint64_t count, size_t shown);

#endif
