#include "host/input/escapes.h"

#include "host/input/base64.h"
#include "host/util/memory.h"

#include <ctype.h>
#include <string.h>

#define ESCAPE '\x1b'
#define DELETE '\x7f'

/* Any control character that has no meaning here, and is dropped. */
#define NOTHING '\x01'

/* The first characters of all spellings and numerals. */
#define SPELLING_STARTS "\\#^=&<%EZ\x1b\xc2\xe2"

/* How programs that store a console's output write out what was in it. */
static const struct {
    const char *written;
    char meant;
    /* Its last letters could also be the start of Base64. */
    bool must_stand_alone;
} spellings[] = {
    /* This ends a title as a bell does, and its backslash spells nothing. */
    {"\x1b\\", '\a', false},
    {"\\/", '/', false},
    {"\\+", '+', false},
    {"\\=", '=', false},
    {"\\r", '\n', false},
    {"\\n", '\n', false},
    {"\\t", ' ', false},
    {"\\033", ESCAPE, false},
    {"\\e", ESCAPE, true},
    {"#033", ESCAPE, true},
    {"#015", '\n', false},
    {"#012", '\n', false},
    {"^[", ESCAPE, false},
    {"^M", '\n', true},
    {"ESC", ESCAPE, true},
    {"=3D", '=', true},
    {"=0D", ' ', true},
    {"=0A", ' ', true},
    {"=20", ' ', true},
    {"=09", ' ', true},
    {"=1B", ESCAPE, true},
    {"%0D", '\n', false},
    {"%0A", '\n', false},
    {"&nbsp;", ' ', false},
    {"<br>", '\n', false},
    {"<br/>", '\n', false},
    {"<br />", '\n', false},
    {"</div>", '\n', false},
    {"</p>", '\n', false},
    {"<wbr>", NOTHING, false},
    /* A no-break space, a soft hyphen and a space of no width. */
    {"\xc2\xa0", ' ', false},
    {"\xc2\xad", NOTHING, false},
    {"\xe2\x80\x8b", NOTHING, false},
};

/* Any ASCII character by its number. With no fixed count of digits, a semicolon ends them. */
static const struct {
    const char *start;
    unsigned base;
    size_t digits;
} numerals[] = {{"\\u", 16, 4}, {"\\x", 16, 2}, {"&#x", 16, 0}, {"&#", 10, 0}};

static bool stands_alone(char first, char after)
{
    /* Quoted-printable writes these only at a line's end and in a colour code, unlike "key=20 ". */
    if (first == '=')
        return strchr("=[", after) != NULL;
    return first == 'E' ? after == '[' : !is_base64_digit(after);
}

/* These return the size of what is written at `text`, or 0 if it is none of theirs. */

static size_t read_spelling(const char *text, char *meant)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const char *written = spellings[i].written;

        if (*text == *written && strncmp(text, written, strlen(written)) == 0 &&
            (!spellings[i].must_stand_alone || stands_alone(*text, text[strlen(written)]))) {
            *meant = spellings[i].meant;
            return strlen(written);
        }
    }
    return 0;
}

static size_t read_numeral(const char *text, char *meant)
{
    for (size_t i = 0; i < COUNT_OF(numerals); i++) {
        size_t start = strlen(numerals[i].start);
        size_t limit = start + (numerals[i].digits != 0 ? numerals[i].digits : 4);
        size_t size = start;
        unsigned value = 0;

        if (strncmp(text, numerals[i].start, start) != 0)
            continue;
        for (; size < limit && isxdigit((unsigned char)text[size]); size++)
            value =
                value * numerals[i].base +
                (unsigned)(text[size] <= '9' ? text[size] - '0' : (text[size] | ' ') - 'a' + 10);
        if (numerals[i].digits != 0 ? size != limit : text[size++] != ';')
            return 0;
        *meant = (char)(value == 0 ? NOTHING : value == '\r' ? '\n' : value < 0x80 ? value : '?');
        return size;
    }
    return 0;
}

/* GitLab ends its time stamp with "00O+", and not a blank, where a line goes on from the last. */
static size_t read_continuation(const char *text, char *meant)
{
    if (text[0] != 'Z' || text[1] != ' ' || !isxdigit((unsigned char)text[2]) ||
        !isxdigit((unsigned char)text[3]) || (text[4] != 'O' && text[4] != 'E') || text[5] != '+')
        return 0;
    *meant = ' ';
    return 6;
}

static void undo_spellings(char *text)
{
    char *out = text;

    for (const char *next = text; *next != '\0';) {
        size_t plain = strcspn(next, SPELLING_STARTS);

        memmove(out, next, plain);
        out += plain;
        next += plain;
        if (*next == '\0')
            break;

        char meant = *next;
        size_t size = read_continuation(next, &meant);

        if (size != 0) {
            memmove(out, next, size - 1);
            out += size - 1;
        }
        size = size != 0 ? size : read_spelling(next, &meant);
        size = size != 0 ? size : read_numeral(next, &meant);
        *out++ = meant;
        next += size != 0 ? size : 1;
    }
    *out = '\0';
}

/*
 * The end of the ECMA-48 sequence whose escape character is just before `next`. One that moves the
 * cursor leaves a blank or a line break.
 */
static const char *skip_escape_sequence(const char *next, char *left)
{
    *left = NOTHING;
    /* A title or a tool's own tag, up to a bell or another escape. Jenkins hides its own. */
    if ((*next != '\0' && strchr("]_Pk", *next) != NULL) || strncmp(next, "[8mha:", 6) == 0) {
        const char *end = next + strcspn(next, "\a\x1b");

        /* With no end it is noise, and the rest of the line is not. */
        if (*end != '\0')
            return end;
    }

    bool is_control_sequence = *next == '[';

    if (is_control_sequence)
        next += 1 + strspn(next + 1, "0123456789:;<=>?");
    while (*next >= ' ' && *next <= '/')
        next++;
    if (is_control_sequence && *next != '\0' && strchr("CBEHdf", *next) != NULL)
        *left = *next == 'C' ? ' ' : '\n';
    return next + (*next >= '0' && *next <= '~');
}

size_t remove_escapes(char *text)
{
    char *out = text;

    undo_spellings(text);
    for (const char *next = text; *next != '\0';) {
        char byte = *next++;

        if (byte == ESCAPE)
            next = skip_escape_sequence(next, &byte);
        if (byte == '\t' || byte == '\f' || byte == '\v')
            *out++ = ' ';
        else if (byte == '\b')
            out -= out > text;
        /* The other control characters, such as XON and XOFF, can land anywhere. */
        else if (byte == '\n' || ((unsigned char)byte >= ' ' && byte != DELETE))
            *out++ = byte;
    }
    *out = '\0';
    return (size_t)(out - text);
}
