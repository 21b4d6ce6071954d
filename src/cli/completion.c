/* Completes a command line for the shells. */
#include "cli/option_values.h"
#include "cli/options.h"
#include "host/region/region_files.h"
#include "host/run/preload.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* Prints a candidate if it matches. The first `prefix_length` bytes of `typed` come before it. */
static void offer(const char *typed, size_t prefix_length, const char *candidate,
                  const char *description)
{
    if (strncmp(candidate, typed + prefix_length, strlen(typed + prefix_length)) == 0)
        printf("%.*s%s\t%s\n", (int)prefix_length, typed, candidate, description);
}

static void offer_commands(const char *typed)
{
    for (const struct command *const *each = commands; *each != NULL; each++)
        offer(typed, 0, (*each)->name, (*each)->summary);
}

static void offer_options(const struct command *command, const char *typed)
{
    for (int id = 0; id < OPTION_COUNT; id++) {
        char *name = format_text("--%s", known_options[id].name);

        if (takes_option(command, id))
            offer(typed, 0, name, known_options[id].help);
        free(name);
    }
    offer(typed, 0, "--help", "show the options and examples");
}

static void offer_processes(const char *typed)
{
    path_list paths = list_regions(false);

    for (size_t i = 0; i < paths.count; i++) {
        struct diagnostics ignored = {0};
        struct watch watch;

        if (watch_listed_file(&watch, paths.items[i], &ignored)) {
            char *source = format_text(PID_SCHEME "%" PRIu64, (uint64_t)watch.process.pid);
            char *name = printable_text(watch.process.name);

            offer(typed, 0, source, name);
            free(name);
            free(source);
        }
        watch_close(&watch);
        diagnostics_free(&ignored);
    }
    path_list_free(&paths);
}

static const char *complete_value(int id, const char *typed, size_t prefix_length)
{
    const char *value = known_options[id].value;
    const char *comma = strrchr(typed, ',');

    for (size_t i = 0; id == OPTION_TO && convert_format_name(i) != NULL; i++)
        offer(typed, prefix_length, convert_format_name(i), "");
    for (size_t i = 0; id == OPTION_EVENTS && i < KYMO_EVENT_CLASSES; i++)
        offer(typed, comma != NULL ? (size_t)(comma + 1 - typed) : prefix_length,
              event_class_names[i], "");
    if (id == OPTION_EVENTS)
        offer(typed, prefix_length, "all", "");
    return value != NULL && (strcmp(value, "FILE") == 0 || strcmp(value, "PATH") == 0) ? "files"
                                                                                       : "nothing";
}

/* Returns the option that the first `length` bytes of `word` name, or -1. */
static int find_option(const struct command *command, const char *word, size_t length)
{
    for (int id = 0; word[0] == '-' && id < OPTION_COUNT; id++) {
        const struct known_option *option = &known_options[id];
        bool is_named = word[1] == '-' ? length == 2 + strlen(option->name) &&
                                             strncmp(word + 2, option->name, length - 2) == 0
                                       : length == 2 && word[1] == option->letter;

        if (is_named && takes_option(command, id))
            return id;
    }
    return -1;
}

/* What the words before the one that is being typed mean. */
struct parsed_line {
    /* The option whose value comes next, or -1. */
    int pending_option;
    /* The index of the first word that is neither an option nor its value, or 0. */
    int first_operand;
    bool has_dashes;
};

static struct parsed_line parse_line(const struct command *command, int count, char **words)
{
    struct parsed_line line = {.pending_option = -1};

    for (int i = 1; i < count; i++) {
        int id = find_option(command, words[i], strlen(words[i]));
        bool is_value = line.pending_option == OPTION_EVENTS ? parse_classes(words[i]) != 0
                                                             : line.pending_option >= 0;

        line.pending_option = -1;
        if (is_value)
            continue;
        if (line.has_dashes || words[i][0] != '-' || words[i][1] == '\0')
            line.first_operand = line.first_operand != 0 ? line.first_operand : i;
        else if (strcmp(words[i], "--") == 0)
            line.has_dashes = true;
        else if (id >= 0 && known_options[id].value != NULL)
            line.pending_option = id;
    }
    return line;
}

static const char *complete_source(const struct command *command, struct parsed_line line,
                                   const char *typed)
{
    if (command->source_use == SOURCE_MANY) {
        offer_processes(typed);
        return (command->takes & TAKES(ELF)) != 0 ? "files" : "nothing";
    }
    if (command->source_use == SOURCE_NONE || line.first_operand != 0) {
        offer_options(command, typed);
        return "nothing";
    }
    if (command->source_use == SOURCE_NEEDED)
        offer_processes(typed);
    return "files";
}

static void complete_command(const struct command *command, int last, char **words)
{
    const struct parsed_line line = parse_line(command, last, words);
    const char *typed = words[last];
    size_t name_length = strcspn(typed, "=");
    int id = typed[name_length] == '=' ? find_option(command, typed, name_length) : -1;
    bool is_option = typed[0] == '-' && !line.has_dashes;
    bool runs = command->source_use == SOURCE_IS_COMMAND;

    if (runs && line.first_operand != 0) {
        printf("command %d\n", line.first_operand);
    } else if (line.pending_option >= 0 &&
               (!is_option || needs_value(&known_options[line.pending_option]))) {
        puts(complete_value(line.pending_option, typed, 0));
    } else if (is_option && id >= 0) {
        puts(complete_value(id, typed, name_length + 1));
    } else if (is_option) {
        offer_options(command, typed);
        puts("nothing");
    } else if (runs) {
        printf("command %d\n", last);
    } else {
        puts(complete_source(command, line, typed));
    }
}

void print_completions(int count, char **words)
{
    const struct command *command = find_command(words[0]);

    if (count > 1 && command != NULL) {
        complete_command(command, count - 1, words);
        return;
    }
    if (count == 1 && words[0][0] == '-') {
        offer(words[0], 0, "--help", "List the commands");
        offer(words[0], 0, "--version", "Print the version");
    } else if (count == 1) {
        offer_commands(words[0]);
        offer(words[0], 0, "help", "Show a command's options and examples");
    } else if (count == 2 && strcmp(words[0], "help") == 0) {
        offer_commands(words[1]);
    }
    puts("nothing");
}
