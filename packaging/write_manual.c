/* write_manual TEMPLATE OUTPUT: fills in the man page's commands and options from kymo's tables. */
#include "cli/options.h"

#include <ctype.h>
#include <stdlib.h>

/* Escaped, so that what is copied from the page can be typed. */
static void put_text(const char *text, size_t length, FILE *out)
{
    for (size_t i = 0; i < length; i++) {
        const char *escape = text[i] == '-'    ? "\\-"
                             : text[i] == '\'' ? "\\(aq"
                             : text[i] == '\\' ? "\\e"
                                               : NULL;

        if (escape != NULL)
            fputs(escape, out);
        else
            fputc(text[i], out);
    }
}

/* `start` is roff. */
static void put_line(const char *start, const char *text, FILE *out)
{
    fputs(start, out);
    put_text(text, strlen(text), out);
    fputc('\n', out);
}

/* What is typed as it stands is bold, and a word in capitals, which stands for a value, italic. */
static void put_form(const char *form, FILE *out)
{
    char font = 'R';

    for (const char *at = form; *at != '\0'; at++) {
        bool is_value =
            isupper((unsigned char)at[0]) && (font == 'I' || isupper((unsigned char)at[1]));
        const char *wanted = is_value || (font == 'I' && *at == '-') ? "I"
                             : strchr(" ,.=[]", *at) != NULL         ? "R"
                                                                     : "B";

        if (*wanted != font)
            fprintf(out, "\\f%s", wanted);
        font = *wanted;
        put_text(at, 1, out);
    }
    fputs("\\fR\n", out);
}

static void put_synopsis(const struct command *command, FILE *out)
{
    char *form = format_text("kymo %s %s", command->name, command->synopsis);

    put_form(form, out);
    free(form);
}

static void put_command(const struct command *command, FILE *out)
{
    put_line(".SS kymo ", command->name, out);
    put_synopsis(command, out);
    fputs(".PP\n", out);
    put_text(command->summary, strlen(command->summary), out);
    fputs(".\n", out);
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!takes_option(command, id))
            continue;

        char *form = option_form(&known_options[id]);

        fputs(".TP\n", out);
        put_form(form, out);
        put_line("\\&", known_options[id].help, out);
        free(form);
    }
    fputs(".PP\nExamples:\n.PP\n.EX\n", out);
    put_text(command->examples, strlen(command->examples), out);
    fputs(".EE\n", out);
}

static void fill_in(const char *line, FILE *out)
{
    const char *version = strstr(line, "@version@");

    if (strcmp(line, "@synopsis@\n") == 0) {
        for (const struct command *const *each = commands; *each != NULL; each++) {
            put_synopsis(*each, out);
            fputs(".br\n", out);
        }
    } else if (strcmp(line, "@commands@\n") == 0) {
        for (const struct command *const *each = commands; *each != NULL; each++)
            put_command(*each, out);
    } else if (version != NULL) {
        fprintf(out, "%.*s" KYMO_VERSION "%s", (int)(version - line), line,
                version + strlen("@version@"));
    } else {
        fputs(line, out);
    }
}

static int fail(const char *path)
{
    perror(path);
    return EXIT_FAILURE;
}

int main(int count, char **arguments)
{
    char line[1024];

    if (count != 3) {
        fputs("Usage: write_manual TEMPLATE OUTPUT\n", stderr);
        return EXIT_FAILURE;
    }
    if (freopen(arguments[1], "r", stdin) == NULL)
        return fail(arguments[1]);
    if (freopen(arguments[2], "w", stdout) == NULL)
        return fail(arguments[2]);
    while (fgets(line, sizeof line, stdin) != NULL)
        fill_in(line, stdout);
    if (ferror(stdin))
        return fail(arguments[1]);
    return fflush(stdout) != 0 || ferror(stdout) ? fail(arguments[2]) : EXIT_SUCCESS;
}
