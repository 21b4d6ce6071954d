/* Splits a console log into words, after undoing the escapes that terminals and loggers add. */
#include "host/input/dump.h"

#include <ctype.h>
#include <stdlib.h>

#define ESCAPE '\x1b'

/* A word of this size is likely to be a row, so the count of words starts again after it. */
#define LONG_WORD 48u

/* How C, JSON, syslog, cat -v and less write the control characters that matter here. */
static const struct {
    const char *text;
    const char *meaning;
} spellings[] = {
    {"\x1b\\", "\a"}, {"\\n", "\n"},     {"\\r", "\n"},     {"\\t", " "},
    {"\\\\", "\\"},   {"\\033", "\x1b"}, {"\\e[", "\x1b["}, {"#033[", "\x1b["},
    {"#012", "\n"},   {"^[", "\x1b"},    {"ESC[", "\x1b["},
};

/* How C, JSON and XML write a character by its number. Without a digit count, ';' ends it. */
static const struct {
    const char *prefix;
    int base;
    size_t digits;
} numeric_escapes[] = {{"\\u", 16, 4}, {"\\x", 16, 2}, {"&#x", 16, 0}, {"&#", 10, 0}};

int base64_value(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

size_t base64_decode(struct base64_decoder *decoder, const char *digits, size_t size, uint8_t *out)
{
    size_t count = 0;

    for (size_t i = 0; i < size; i++) {
        decoder->bits = decoder->bits << BITS_PER_DIGIT | (uint32_t)base64_value(digits[i]);
        decoder->count += BITS_PER_DIGIT;
        if (decoder->count >= 8) {
            decoder->count -= 8;
            out[count++] = (uint8_t)(decoder->bits >> decoder->count);
        }
        decoder->bits &= (1u << decoder->count) - 1;
    }
    return count;
}

/* Writes the meaning of the character or escape at `text`, and returns the text after it. */
static const char *unescape_one(const char *text, char **out)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strncmp(text, spellings[i].text, strlen(spellings[i].text)) == 0) {
            *out = mempcpy(*out, spellings[i].meaning, strlen(spellings[i].meaning));
            return text + strlen(spellings[i].text);
        }
    }
    for (size_t i = 0; i < COUNT_OF(numeric_escapes); i++) {
        size_t start = strlen(numeric_escapes[i].prefix);
        size_t wanted = numeric_escapes[i].digits;
        size_t count = 0;
        char number[5] = "";

        if (strncmp(text, numeric_escapes[i].prefix, start) != 0)
            continue;
        for (; count < (wanted != 0 ? wanted : 4) && isxdigit((uint8_t)text[start + count]);
             count++)
            number[count] = text[start + count];
        if (wanted != 0 ? count == wanted : text[start + count++] == ';') {
            long value = strtol(number, NULL, numeric_escapes[i].base);

            *(*out)++ = (char)(value == 0 ? '\a' : value < 0x80 ? value : '?');
            return text + start + count;
        }
    }
    /* JSON and Markdown put a backslash before some punctuation. */
    text += text[0] == '\\' && ispunct((uint8_t)text[1]);
    *(*out)++ = *text;
    return text + 1;
}

/*
 * Returns the end of the ECMA-48 sequence whose escape character is just before `text`. A sequence
 * that moves the cursor sets `replacement` to a blank or a line break.
 */
static const char *skip_terminal_sequence(const char *text, char *replacement)
{
    /* A window title or one of Jenkins's hidden notes lasts until a bell or the next escape. */
    if ((*text != '\0' && strchr("]_Pk", *text) != NULL) || strncmp(text, "[8mha:", 6) == 0) {
        const char *end = strpbrk(text, "\a\x1b");

        if (end != NULL)
            return end;
    }

    bool is_control_sequence = *text == '[';

    if (is_control_sequence)
        text += 1 + strspn(text + 1, "0123456789:;<=>?");
    while (*text >= ' ' && *text <= '/')
        text++;
    if (is_control_sequence && *text != '\0' && strchr("CBEHdf", *text) != NULL)
        *replacement = *text == 'C' ? ' ' : '\n';
    return text + (*text >= '0' && *text <= '~');
}

/* Works in place. A line break that was escaped becomes '\n'. */
static void clean_line(char *line)
{
    char *out = line;

    for (const char *next = line; *next != '\0';) {
        size_t plain = strcspn(next, "\\#^&E\x1b");

        memmove(out, next, plain);
        out += plain;
        next = next[plain] != '\0' ? unescape_one(next + plain, &out) : next + plain;
    }
    *out = '\0';
    out = line;
    for (const char *next = line; *next != '\0';) {
        char byte = *next++;

        if (byte == ESCAPE)
            next = skip_terminal_sequence(next, &byte);
        /* Other control characters, such as XON and XOFF, can land anywhere and are dropped. */
        if ((uint8_t)byte >= ' ' && byte != '\x7f')
            *out++ = byte;
        else if (isspace((uint8_t)byte))
            *out++ = byte == '\n' || byte == '\r' ? '\n' : ' ';
        else if (byte == '\b' && out > line)
            out--;
    }
    *out = '\0';
}

static bool ends_gap(char character)
{
    return character == '\0' || character == '\n' || base64_value(character) >= 0;
}

/* Hashes the punctuation up to the next word or line break, and moves `text` there. */
static uint32_t hash_gap(const char **text)
{
    uint32_t hash = 0;

    for (; !ends_gap(**text); ++*text) {
        if (**text != ' ' && **text != '=')
            hash = hash * 131 + (uint8_t) * *text;
    }
    return hash;
}

bool next_word(struct word_reader *reader, struct log_word *word)
{
    for (;;) {
        if (reader->next == NULL || *reader->next == '\0') {
            reader->next = NULL;
            if (!text_lines_next(&reader->lines))
                return false;
            clean_line(reader->lines.text.items);
            reader->next = reader->lines.text.items;
            reader->words_before = 0;
        }
        word->left = hash_gap(&reader->next) * 131 + reader->words_before;
        if (base64_value(*reader->next) >= 0)
            break;
        reader->next += *reader->next == '\n';
        reader->words_before = 0;
    }
    word->digits = reader->next;
    while (base64_value(*reader->next) >= 0)
        reader->next++;
    word->size = (size_t)(reader->next - word->digits);
    word->padding = strspn(reader->next, "=");
    word->position = (struct word_position){reader->lines.current,
                                            (size_t)(word->digits - reader->lines.text.items)};

    const char *after = reader->next;

    word->right = hash_gap(&after) * 131;
    word->right += base64_value(*after) >= 0;
    reader->words_before = word->size < LONG_WORD ? reader->words_before + 1 : 0;
    return true;
}

bool seek_word(struct word_reader *reader, struct word_position position, struct log_word *word)
{
    reader->lines.next = position.line;
    reader->next = NULL;
    while (next_word(reader, word)) {
        if (word->position.column >= position.column)
            return true;
    }
    return false;
}
