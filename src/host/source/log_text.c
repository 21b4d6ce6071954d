#include "host/source/log_text.h"

#include "host/source/base64.h"

#include <stdlib.h>
#include <string.h>

#define ESCAPE '\x1b'

/* How programs that store a console's output write out what was in it. */
static const struct {
    const char *written;
    char meant;
    /* Its last letters could also be the start of Base64. */
    bool must_stand_alone;
} spellings[] = {
    {"\\/", '/', false},      {"\\r", ' ', false},        {"\\n", ' ', false},
    {"\\t", ' ', false},      {"\\u001b", ESCAPE, false}, {"\\u001B", ESCAPE, false},
    {"\\x1b", ESCAPE, false}, {"\\x1B", ESCAPE, false},   {"\\033", ESCAPE, false},
    {"\\e", ESCAPE, true},    {"#033", ESCAPE, true},     {"^[", ESCAPE, false},
    {"\\u002b", '+', false},  {"\\u002B", '+', false},    {"\\u002f", '/', false},
    {"\\u002F", '/', false},  {"\\u003d", '=', false},    {"\\u003D", '=', false},
    {"\\u000d", ' ', false},  {"\\u000D", ' ', false},    {"\\u000a", ' ', false},
    {"\\u000A", ' ', false},  {"#015", ' ', false},       {"#012", ' ', false},
    {"^M", ' ', true},        {"=3D", '=', true},         {"=0D", ' ', true},
    {"=0A", ' ', true},       {"=20", ' ', true},         {"=09", ' ', true},
    {"=1B", ESCAPE, true},    {"&#43;", '+', false},      {"&#x2F;", '/', false},
    {"&#61;", '=', false},
};

static bool stands_alone(char first, char after)
{
    /* Quoted-printable writes these only at a line's end and in a colour code, unlike "key=20 ". */
    return first == '=' ? strchr("=[", after) != NULL : !is_base64_digit(after);
}

static void undo_spellings(char *text)
{
    char *out = text;

    for (const char *next = text; *next != '\0';) {
        char meant = *next;
        size_t size = 1;

        for (size_t i = 0; strchr("\\#^=&", *next) != NULL && size == 1 && i < COUNT_OF(spellings);
             i++) {
            size_t length = strlen(spellings[i].written);

            if (strncmp(next, spellings[i].written, length) == 0 &&
                (!spellings[i].must_stand_alone || stands_alone(*next, next[length]))) {
                meant = spellings[i].meant;
                size = length;
            }
        }
        *out++ = meant;
        next += size;
    }
    *out = '\0';
}

/* The end of the ECMA-48 sequence whose escape character is just before `next`. */
static const char *skip_escape_sequence(const char *next)
{
    if (*next == ']' || *next == '_') {
        /* A title or a tool's own tag, up to a bell or another escape. */
        next += strcspn(next, "\a\x1b");
        return next + (*next == '\a');
    }
    if (*next == '[')
        next += 1 + strspn(next + 1, "0123456789:;<=>?");
    while (*next >= ' ' && *next <= '/')
        next++;
    return next + (*next >= '0' && *next <= '~');
}

static size_t clean(char *text)
{
    char *out = text;

    undo_spellings(text);
    for (const char *next = text; *next != '\0';) {
        char byte = *next++;

        if (byte == ESCAPE)
            next = skip_escape_sequence(next);
        else if (byte == '\t' || byte == '\f' || byte == '\v')
            *out++ = ' ';
        /* Such as XON and XOFF, which can land anywhere. */
        else if ((unsigned char)byte >= ' ')
            *out++ = byte;
    }
    *out = '\0';
    return (size_t)(out - text);
}

static bool load_line(struct log_text *log)
{
    log->has_line = text_lines_next(&log->lines);
    log->column = 0;
    if (log->has_line)
        log->lines.text.count = clean(log->lines.text.items);
    return log->has_line;
}

/* The next marker in `text`, from its stars to the end of its words, or NULL. */
static const char *find_marker(const char *text, enum log_part_kind *kind, const char **end)
{
    static const char middle[] = " OF RECORDS";

    for (const char *found = text; (found = strstr(found, middle)) != NULL; found++) {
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
    return NULL;
}

bool log_next_part(struct log_text *log, struct log_part *part)
{
    while (!log->has_line || log->column >= log->lines.text.count) {
        if (!load_line(log))
            return false;
    }

    const char *text = log->lines.text.items + log->column;
    const char *end = log->lines.text.items + log->lines.text.count;
    const char *marker_end = NULL;
    enum log_part_kind kind = PART_TEXT;
    const char *marker = find_marker(text, &kind, &marker_end);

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
