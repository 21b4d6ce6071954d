#include "host/top/lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* The most combining marks on one character. A terminal's cell holds only a few. */
#define MARKS_MAX 2u

/* Terminals disagree on what these do to the width of their neighbours. */
static bool is_invisible(wchar_t character)
{
    return (character >= 0x200b && character <= 0x200f) ||
           (character >= 0x2060 && character <= 0x206f) ||
           (character >= 0xfe00 && character <= 0xfe0f) || character == 0xfeff ||
           character >= 0xe0000;
}

/* The start of `text` that fits in `limit` cells. The caller frees the result. */
static char *take_cells(const char *text, size_t limit, size_t *width, bool *is_truncated)
{
    char *printable = printable_text(text);
    size_t left = strlen(printable);
    char *result = allocate(4 * left + 2, 1);
    char *out = result;
    unsigned marks = MARKS_MAX;

    *width = 0;
    for (const char *next = printable; left > 0;) {
        wchar_t character = 0;
        size_t size = mbrtowc(&character, next, left, &(mbstate_t){0});
        int cells = size <= left && !is_invisible(character) ? wcwidth(character) : -1;
        bool is_escaped = cells < 0 || (cells == 0 && marks++ >= MARKS_MAX);

        if (is_escaped) {
            size = 1;
            cells = 4;
        }
        if (*width + (size_t)cells > limit)
            break;
        marks = cells != 0 && !is_escaped ? 0 : marks;
        out = is_escaped ? out + snprintf(out, 5, "\\x%02x", (uint8_t)*next)
                         : mempcpy(out, next, size);
        *width += (size_t)cells;
        next += size;
        left -= size;
    }
    *is_truncated = left > 0;
    free(printable);
    return result;
}

size_t shown_width(const char *text)
{
    size_t width;

    free(take_cells(text, SIZE_MAX, &width, &(bool){false}));
    return width;
}

/* Text that is cut ends in a tilde. */
static char *fit(const char *text, size_t limit, size_t *width)
{
    bool is_truncated;
    char *result = take_cells(text, limit, width, &is_truncated);

    if (!is_truncated || limit == 0)
        return result;
    free(result);
    result = take_cells(text, limit - 1, width, &is_truncated);
    result[strlen(result)] = '~';
    ++*width;
    return result;
}

void add_line(struct page *page, enum line_style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_text_list(format, arguments);
    struct line line = {fit(text, page->width, &(size_t){0}), style, 0, 0};

    va_end(arguments);
    *LIST_ADD(page->lines) = line;
    free(text);
}

void add_row(struct page *page, enum line_style style, const struct layout *layout,
             const char *const *cells)
{
    struct line line = {format_row(layout, cells, fit), style, 0, 0};

    *LIST_ADD(page->lines) = line;
}

void add_headings(struct page *page, const struct layout *layout, size_t marked)
{
    const char *cells[COLUMNS_MAX];
    char *starred =
        format_text("*%s", marked < layout->count ? layout->columns[marked].heading : "");

    for (size_t i = 0; i < layout->count; i++)
        cells[i] = i == marked ? starred : layout->columns[i].heading;
    add_row(page, LINE_HEADING, layout, cells);
    free(starred);
}

static struct short_text three_digits(double value, const char *unit)
{
    struct short_text result;

    snprintf(result.text, sizeof result.text, "%.*f%s", value < 9.995 ? 2 : value < 99.95, value,
             unit);
    return result;
}

struct short_text brief_duration(uint64_t ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{" us", 1e3}, {" ms", 1e6}, {" s", 1e9}, {" h", 3600e9}, {" d", 86400e9}};
    size_t unit = 0;

    if (ns == UINT64_MAX)
        return (struct short_text){"-"};
    if (ns < 1000)
        return duration_text(ns);
    while (unit + 1 < COUNT_OF(units) && (double)ns >= units[unit + 1].ns * 0.9995)
        unit++;
    return three_digits((double)ns / units[unit].ns, units[unit].name);
}

struct short_text brief_count(uint64_t count)
{
    static const char *const units[] = {"M", "G", "T", "P", "E"};
    double value = (double)count / 1e6;
    size_t unit = 0;

    if (count < 1000000)
        return count_text(count);
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    return three_digits(value, units[unit]);
}

void page_free(struct page *page)
{
    for (size_t i = 0; i < page->lines.count; i++)
        free(page->lines.items[i].text);
    free(page->lines.items);
}
