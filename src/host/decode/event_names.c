#include "host/decode/event_names.h"

#include "host/input/text_lines.h"

#include <ctype.h>
#include <ini.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#define SECTION "EventNames"
#define NO_BREAK_SPACE "\xc2\xa0"

struct parser {
    struct text_lines lines;
    struct event_names *names;
    struct diagnostics *diagnostics;
    /* For each line that inih has had, its number in the file, as far as the first fault. */
    LIST(uint64_t) line_numbers;
};

/* Gives inih the next line. It drops the indent, which inih would read as a continued value. */
static char *give_line(char *out, int room, void *context)
{
    struct parser *parser = context;

    while (parser->diagnostics->error == NULL && text_lines_next(&parser->lines)) {
        char *text = parser->lines.text.items;
        char *end = text;

        for (const char *next = text; *next != '\0'; next++) {
            bool is_space = strncmp(next, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;

            *end++ = (char)(is_space ? ' ' : *next);
            next += is_space;
        }
        *end = '\0';

        char *comment = strpbrk(text, "\"'#");

        /* inih knows only the semicolon after a value. A name such as "pump #2" stays whole. */
        if (comment != NULL && comment != text && *comment == '#' &&
            isblank((unsigned char)comment[-1]) && isblank((unsigned char)comment[1]))
            *comment = '\0';

        const char *start = text + strspn(text, " \t\x1a");
        bool has_content = strchr(";#", *start) == NULL;
        bool fits = has_content && snprintf(out, (size_t)room, "%s\n", start) < room - 1;

        if (fits) {
            *LIST_ADD(parser->line_numbers) = parser->lines.current.line;
            return out;
        }
        if (has_content)
            fail_with(parser->diagnostics, "line %" PRIu64 " is longer than %d bytes",
                      parser->lines.current.line, room - 3);
    }
    return NULL;
}

static bool is_own_section(const char *section)
{
    const char *expected = SECTION;

    for (; *section != '\0'; section++) {
        if (!isblank((unsigned char)*section) &&
            (*expected == '\0' || tolower((unsigned char)*section) != tolower(*expected++)))
            return false;
    }
    return *expected == '\0';
}

static bool parse_number(const char *text, kymo_event *number)
{
    bool is_user = strncasecmp(text, "USER_", 5) == 0;
    const char *digits = text + (is_user ? 5 : 0);
    char *end;
    unsigned long value = strtoul(digits, &end, 0);

    *number = (kymo_event)value + (is_user ? KYMO_USER(0) : 0);
    /* RTEMS's converter would read 010 as 8, where its writer may well have meant 10. */
    return isdigit((unsigned char)digits[0]) && *end == '\0' && value < KYMO_EVENT_COUNT &&
           *number < KYMO_EVENT_COUNT && !(digits[0] == '0' && isdigit((unsigned char)digits[1]));
}

static int take_entry(void *context, const char *section, const char *key, const char *value)
{
    struct parser *parser = context;
    uint64_t line = parser->lines.current.line;
    size_t size = strlen(value);
    kymo_event number;

    if (!is_own_section(section))
        return fail_with(parser->diagnostics,
                         "line %" PRIu64 " is not under [" SECTION "], the only section there is",
                         line);
    if (!parse_number(key, &number))
        return fail_with(parser->diagnostics,
                         "line %" PRIu64
                         ": \"%s\" is not an event; write 0 to 1023, with no zero in "
                         "front, or USER_0 to USER_511",
                         line, key);

    bool is_quoted = size >= 2 && strchr("\"'", value[0]) != NULL && value[size - 1] == value[0];

    if (size == (is_quoted ? 2u : 0u))
        return fail_with(parser->diagnostics, "line %" PRIu64 ": event %s has no name", line, key);

    char **name = &parser->names->of_number[number];

    size -= is_quoted ? 2 : 0;
    free(*name);
    *name = text_from_bytes(value + is_quoted, size);
    /* text_from_bytes replaces each invalid byte with three. */
    return strlen(*name) == size ||
           fail_with(parser->diagnostics,
                     "line %" PRIu64 ": the name of event %s is not UTF-8; save the file as UTF-8",
                     line, key);
}

bool read_event_names(struct event_names *names, const char *path, struct diagnostics *diagnostics)
{
    struct parser parser = {.names = names, .diagnostics = diagnostics};
    struct blob file = open_text_file(path, diagnostics);

    text_lines_open(&parser.lines, file, diagnostics);

    int fault = ini_parse_stream(give_line, &parser, take_entry, &parser);

    /* A heading without its bracket causes errors in later lines, so the first fault is reported.
     */
    if (fault > 0 && ((size_t)fault < parser.line_numbers.count || diagnostics->error == NULL)) {
        free(diagnostics->error);
        diagnostics->error = NULL;
        fail_with(diagnostics, "line %" PRIu64 " is neither [" SECTION "] nor NUMBER = NAME",
                  parser.line_numbers.items[fault - 1]);
    }
    free(parser.line_numbers.items);
    text_lines_close(&parser.lines);
    blob_close(&file);
    return diagnostics->error == NULL;
}

void event_names_free(struct event_names *names)
{
    for (size_t number = 0; number < KYMO_EVENT_COUNT; number++)
        free(names->of_number[number]);
}

void apply_event_names(const struct event_names *names, struct recording *recording)
{
    struct dialect *versions = allocate(2, sizeof *versions);

    dialect_init(&versions[0], 9, false);
    dialect_init(&versions[1], 10, false);
    for (size_t number = 0; number < KYMO_EVENT_COUNT; number++) {
        const char *name = names->of_number[number];

        /* A file that began as the defaults of one version must not rename the other's events. */
        if (name == NULL || strcmp(name, versions[0].names[number]) == 0 ||
            strcmp(name, versions[1].names[number]) == 0)
            continue;
        free(recording->metadata.event_names[number]);
        recording->metadata.event_names[number] = format_text("%s", name);
    }
    free(versions);
}

void print_default_names(FILE *out)
{
    struct dialect *dialect = allocate(1, sizeof *dialect);

    dialect_init(dialect, KYMO_STREAM_VERSION, false);
    fputs("[" SECTION "]\n", out);
    for (unsigned number = 0; number < KYMO_EVENT_COUNT; number++)
        fprintf(out, "%u = %s\n", number, dialect->names[number]);
    free(dialect);
}
