#include "host/util/table.h"

#include "host/util/text.h"
#include "host/util/time_range.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A wider cell shifts the rest of its own row, and does not widen the column. */
#define COLUMN_WIDTH_MAX 40u

/* A column gains at most this many cells for each share of growth. */
#define GROWTH_MAX 16u

struct layout lay_out(const struct column *columns, size_t count, size_t width)
{
    struct layout layout = {columns, count, .gap = 1};
    size_t used = count - 1;
    size_t growth = 0;

    for (size_t i = 0; i < count; i++)
        used += layout.widths[i] = columns[i].least_width;
    for (unsigned rank = COLUMNS_MAX; rank > 0; rank--) {
        for (size_t i = 0; i < count && used > width; i++) {
            if (columns[i].drop_order == rank) {
                used -= layout.widths[i] + 1;
                layout.widths[i] = 0;
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        growth += layout.widths[i] != 0 ? columns[i].growth : 0;
    for (size_t i = 0, spare = earlier_by(width, used); i < count && growth != 0; i++) {
        size_t own = layout.widths[i] != 0 ? columns[i].growth : 0;
        size_t extra = earlier_of(spare * own / growth, own * GROWTH_MAX);

        layout.widths[i] += extra;
        spare -= extra;
        growth -= own;
    }
    /* Columns that may not be left out are cut at the end of the line. */
    for (size_t i = 0, start = 0; i < count; i++) {
        layout.widths[i] = earlier_of(layout.widths[i], earlier_by(width, start));
        start += layout.widths[i] != 0 ? layout.widths[i] + 1 : 0;
    }
    return layout;
}

char *format_row(const struct layout *layout, const char *const *cells, cell_fitter *fit)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    for (size_t i = 0; i < layout->count; i++) {
        size_t width;

        if (layout->widths[i] == 0)
            continue;

        char *cell = fit(cells[i], layout->widths[i], &width);
        size_t padding = earlier_by(layout->widths[i], width);
        size_t left = layout->columns[i].alignment == 'r' ? padding : 0;

        fprintf(out, "%*s%s%*s", (int)left, "", cell, (int)(padding - left + layout->gap), "");
        free(cell);
    }

    char *row = text_buffer_close(&buffer);

    trim_trailing_blanks(row);
    return row;
}

void table_add(struct table *table, const char *text)
{
    char *cell = printable_text(text);

    *LIST_ADD(table->cells) = cell;
}

void table_take(struct table *table, char *text)
{
    table_add(table, text);
    free(text);
}

void table_add_headings(struct table *table, const char *headings)
{
    for (size_t size;; headings += size + 1) {
        size = strcspn(headings, "|");

        char *cell = format_text("%.*s", (int)size, headings);

        *LIST_ADD(table->cells) = cell;
        if (headings[size] == '\0')
            return;
    }
}

static char *keep_whole(const char *text, size_t room, size_t *width)
{
    (void)room;
    *width = text_characters(text);
    return copy_text(text);
}

void table_print(struct table *table, FILE *out)
{
    struct column columns[COLUMNS_MAX] = {{0}};
    struct layout layout = {columns, strlen(table->alignments), .gap = 2};

    for (size_t i = 0; i < table->cells.count; i++) {
        size_t width = text_characters(table->cells.items[i]);
        size_t column = i % layout.count;

        columns[column].alignment = table->alignments[column];
        layout.widths[column] =
            later_of(layout.widths[column], width <= COLUMN_WIDTH_MAX ? width : 1);
    }
    for (size_t i = 0; i < table->cells.count; i += layout.count) {
        char *row = format_row(&layout, (const char *const *)table->cells.items + i, keep_whole);

        fprintf(out, "  %s\n", row);
        free(row);
    }
    LIST_FREE_EACH(table->cells, free);
}

void print_line(FILE *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_text_list(format, arguments);
    char *printable = printable_text(text);

    va_end(arguments);
    fprintf(out, "%s\n", printable);
    free(printable);
    free(text);
}

void print_rest(FILE *out, uint64_t count, size_t shown)
{
    if (count > shown)
        print_line(out, "  and %s more; see --json", count_text(count - shown).text);
}
