#include "host/input/mail.h"

#include "host/input/base64.h"
#include "host/input/text_lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define QUOTED_LINE_MAX 76u

/* A body without its headers is known by this many soft line breaks near its start. */
#define SOFT_BREAKS_MIN 4u
#define SURVEYED_LINES 2000u

enum encoding {
    AS_IT_IS,
    QUOTED_PRINTABLE,
    BASE64
};

struct mail {
    struct blob_writer *out;
    bool has_parts;
    bool is_in_headers;
    enum encoding encoding;
    struct base64_decoder decoder;
    /* The next part in HTML only repeats the one in plain text. */
    bool has_alternative;
    bool has_plain_text;
    bool is_repeat;
    uint64_t joined_lines;
};

static bool is_header(const char *line, const char *name, const char *value)
{
    return strncasecmp(line, name, strlen(name)) == 0 && strcasestr(line, value) != NULL;
}

static bool may_be_header(const char *line)
{
    const char *end = line;

    while (isalnum((unsigned char)*end) || *end == '-')
        end++;
    return (end != line && *end == ':') || isblank((unsigned char)*line) ||
           strncmp(line, "From ", 5) == 0;
}

/* A carriage return ends a line of its own, before the line feed's empty one. */
static bool next_line(struct text_lines *lines)
{
    uint64_t last = lines->current.line;

    while (text_lines_next(lines)) {
        if (lines->text.count != 0 || lines->current.line != last)
            return true;
    }
    return false;
}

static void rewind_lines(struct text_lines *lines)
{
    lines->current = (struct text_position){0, 0};
    lines->next = (struct text_position){0, 1};
}

static bool has_mail_headers(struct text_lines *lines)
{
    rewind_lines(lines);
    while (next_line(lines) && may_be_header(lines->text.items) &&
           lines->current.line < SURVEYED_LINES) {
        if (is_header(lines->text.items, "Content-Type:", "multipart/") ||
            is_header(lines->text.items, "Content-Transfer-Encoding:", ""))
            return true;
    }
    return false;
}

static bool is_quoted_printable(struct text_lines *lines)
{
    unsigned soft_breaks = 0;
    bool may_follow_break = false;

    rewind_lines(lines);
    while (next_line(lines) && lines->current.line < SURVEYED_LINES) {
        const char *line = lines->text.items;
        size_t size = lines->text.count;

        /* Some encoders run over by an escape. */
        if (size > QUOTED_LINE_MAX + 2)
            return false;
        soft_breaks += may_follow_break && size != 0 && strstr(line, "END OF") == NULL;
        may_follow_break =
            size + 3 >= QUOTED_LINE_MAX && line[size - 1] == '=' && line[size - 2] != '=';
    }
    return soft_breaks >= SOFT_BREAKS_MIN && soft_breaks > lines->current.line / 16;
}

static void read_header(struct mail *mail, const char *line)
{
    if (is_header(line, "Content-Transfer-Encoding:", "quoted-printable")) {
        mail->encoding = QUOTED_PRINTABLE;
    } else if (is_header(line, "Content-Transfer-Encoding:", "base64")) {
        mail->encoding = BASE64;
    } else if (is_header(line, "Content-Type:", "multipart/")) {
        mail->has_parts = true;
        mail->has_alternative = strcasestr(line, "/alternative") != NULL;
    } else if (is_header(line, "Content-Type:", "text/plain")) {
        mail->has_plain_text = mail->has_alternative;
    } else if (is_header(line, "Content-Type:", "text/html")) {
        mail->is_repeat = mail->has_plain_text;
        mail->has_alternative = mail->has_plain_text = false;
    }
}

static void end_line(struct mail *mail)
{
    for (mail->joined_lines++; mail->joined_lines > 0; mail->joined_lines--)
        blob_write(mail->out, "\n", 1);
}

static void write_quoted(struct mail *mail, const char *line)
{
    for (; *line != '\0'; line++) {
        char byte = *line;

        if (byte == '=' && line[1] == '\0') {
            mail->joined_lines++;
            return;
        }
        if (byte == '=' && isxdigit((unsigned char)line[1]) && isxdigit((unsigned char)line[2])) {
            byte = (char)strtoul((char[]){line[1], line[2], '\0'}, NULL, 16);
            line += 2;
        }
        /* A carriage return ends a line without counting as one. */
        blob_write(mail->out, byte == '\n' ? "\r" : &byte, 1);
    }
    end_line(mail);
}

static void write_base64(struct mail *mail, const char *line)
{
    for (uint8_t byte; *line != '\0'; line++) {
        if (is_base64_digit(*line) && base64_decode(&mail->decoder, line, 1, &byte) != 0)
            blob_write(mail->out, &byte, 1);
    }
}

/* A line of the body may begin with two dashes too, but no part's header follows it. */
static bool is_boundary(struct text_lines *lines)
{
    struct text_position here = lines->current;

    if (strncmp(lines->text.items, "--", 2) != 0)
        return false;

    bool has_header = next_line(lines) && is_header(lines->text.items, "Content-", ":");

    lines->next = here;
    text_lines_next(lines);
    return has_header;
}

static void decode_line(struct mail *mail, struct text_lines *lines)
{
    if (mail->has_parts && is_boundary(lines)) {
        mail->is_in_headers = true;
        mail->is_repeat = false;
        mail->encoding = AS_IT_IS;
        mail->decoder = (struct base64_decoder){0};
    }

    const char *line = lines->text.items;

    if (mail->is_in_headers) {
        read_header(mail, line);
        mail->is_in_headers = *line != '\0';
        end_line(mail);
    } else if (mail->is_repeat || (mail->encoding == BASE64 && *line == '-')) {
        end_line(mail);
    } else if (mail->encoding == QUOTED_PRINTABLE) {
        write_quoted(mail, line);
    } else if (mail->encoding == BASE64) {
        write_base64(mail, line);
    } else {
        blob_write(mail->out, line, lines->text.count);
        end_line(mail);
    }
}

struct blob decode_mail(struct blob text, struct diagnostics *diagnostics)
{
    struct blob decoded = {-1, 0};
    struct text_lines lines;

    text_lines_open(&lines, text, diagnostics);

    struct mail mail = {.is_in_headers = has_mail_headers(&lines)};

    if (mail.is_in_headers || is_quoted_printable(&lines)) {
        mail.encoding = mail.is_in_headers ? AS_IT_IS : QUOTED_PRINTABLE;
        mail.out = blob_writer_open(diagnostics);
        for (rewind_lines(&lines); next_line(&lines);)
            decode_line(&mail, &lines);
        decoded = blob_writer_finish(mail.out);
    }
    text_lines_close(&lines);
    return decoded;
}
