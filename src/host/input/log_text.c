#include "host/input/log_text.h"

#include "host/input/escapes.h"

#include <string.h>

static bool load_line(struct log_text *log)
{
    log->has_line = text_lines_next(&log->lines);
    log->column = 0;
    if (log->has_line)
        log->lines.text.count = remove_escapes(log->lines.text.items);
    return log->has_line;
}

/* The next marker before `limit`, from its stars to the end of its words, or NULL. */
static const char *find_marker(const char *text, const char *limit, enum log_part_kind *kind,
                               const char **end)
{
    static const char middle[] = " OF RECORDS";
    static const char wrapped[] = "*** END OF";

    for (const char *found = text;
         (found = memmem(found, (size_t)(limit - found), middle, strlen(middle))) != NULL;
         found++) {
        bool is_begin = found - text >= 5 && strncmp(found - 5, "BEGIN", 5) == 0;
        const char *start = found - (is_begin ? 5 : found - text >= 3 ? 3 : 0);

        if (!is_begin && strncmp(start, "END", 3) != 0)
            continue;
        while (start > text && (start[-1] == '*' || start[-1] == ' '))
            start--;
        *kind = is_begin ? PART_BEGIN : PART_END;
        *end = found + strlen(middle);
        *end += strncmp(*end, " BASE64", 7) == 0 ? 7 : 0;
        *end += strncmp(*end, " ZLIB", 5) == 0 ? 5 : 0;
        *end += strspn(*end, "* ");
        return start;
    }
    /* The rest of it was wrapped onto the next line. */
    for (size_t size = strlen("*** END"); size <= strlen(wrapped); size += strlen(" OF")) {
        if ((size_t)(limit - text) >= size && memcmp(limit - size, wrapped, size) == 0) {
            *kind = PART_END;
            *end = limit;
            return limit - size;
        }
    }
    return NULL;
}

bool log_next_part(struct log_text *log, struct log_part *part)
{
    for (;; log->column++) {
        while (!log->has_line || log->column >= log->lines.text.count) {
            if (!load_line(log))
                return false;
        }
        if (log->lines.text.items[log->column] != '\n')
            break;
    }

    const char *text = log->lines.text.items + log->column;
    const char *end = strchrnul(text, '\n');
    const char *marker_end = NULL;
    enum log_part_kind kind = PART_TEXT;
    const char *marker = find_marker(text, end, &kind, &marker_end);

    if (marker != NULL)
        end = marker == text ? marker_end : marker;
    *part = (struct log_part){marker == text ? kind : PART_TEXT,
                              {log->lines.current, log->column},
                              text,
                              (size_t)(end - text)};
    log->column += part->size;
    return true;
}

void log_seek(struct log_text *log, struct log_position position)
{
    log->lines.next = position.line;
    load_line(log);
    log->column = position.column;
}
