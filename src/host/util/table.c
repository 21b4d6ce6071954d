#include "host/util/table.h"

#include "host/util/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A longer cell pushes its own row along, and not the whole table. */
#define COLUMN_WIDTH_MAX 40u

void table_add(struct table *table, const char *text)
{
    char *cell = printable_text(text);

    *LIST_ADD(table->cells) = cell;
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

void table_print(struct table *table, FILE *out)
{
    size_t columns = strlen(table->alignments);
    size_t *widths = allocate(columns, sizeof *widths);
    size_t owed_blanks = 0;

    for (size_t i = 0; i < table->cells.count; i++) {
        size_t width = text_characters(table->cells.items[i]);

        if (width > widths[i % columns] && width <= COLUMN_WIDTH_MAX)
            widths[i % columns] = width;
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        char *cell = table->cells.items[i];
        size_t width = text_characters(cell);
        size_t padding = width < widths[i % columns] ? widths[i % columns] - width : 0;
        bool is_right = table->alignments[i % columns] == 'r';

        /* Blanks wait for text to follow them, so no line ends in any. */
        owed_blanks += 2 + (is_right ? padding : 0);
        if (cell[0] != '\0') {
            fprintf(out, "%*s%s", (int)owed_blanks, "", cell);
            owed_blanks = 0;
        }
        owed_blanks += is_right ? 0 : padding;
        if (i % columns == columns - 1) {
            fputc('\n', out);
            owed_blanks = 0;
        }
        free(cell);
    }
    free(widths);
    free(table->cells.items);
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
