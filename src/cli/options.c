/* Parses a command line. */
#include "cli/options.h"

#include "cli/option_values.h"
#include "host/sampler/watcher.h"

#include <getopt.h>
#include <stdlib.h>

/* getopt returns this plus the id for a long option, so that it cannot be taken for a letter. */
#define FIRST_LONG 256

/* Bounds of different kinds can be compared only once the source is read. */
static bool are_in_order(struct time_bound since, struct time_bound until)
{
    return since.kind != until.kind || since.kind == BOUND_TIME_OF_DAY ||
           (since.kind == BOUND_BEFORE_LAST ? since.ns >= until.ns : since.ns <= until.ns);
}

static void list_options(const struct command *command, struct option *longs, char *letters)
{
    *longs++ = (struct option){"help", no_argument, NULL, 'h'};
    /* With "+", getopt stops at the command to run, whose options are not kymo's. */
    letters = stpcpy(letters, command->source_use == SOURCE_IS_COMMAND ? "+:h" : ":h");
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!takes_option(command, id))
            continue;

        const struct known_option *option = &known_options[id];
        int argument = needs_value(option)     ? required_argument
                       : option->value != NULL ? optional_argument
                                               : no_argument;

        *longs++ = (struct option){option->name, argument, NULL, FIRST_LONG + id};
        if (option->letter != 0)
            letters = stpcpy(letters, (char[]){option->letter, needs_value(option) ? ':' : 0, 0});
    }
}

static enum option_id id_of(int found)
{
    int id = found >= FIRST_LONG ? found - FIRST_LONG : 0;

    while (found < FIRST_LONG && known_options[id].letter != found)
        id++;
    return (enum option_id)id;
}

bool parse_options(const struct command *command, int count, char **arguments,
                   struct options *options, enum exit_status *status)
{
    struct option longs[OPTION_COUNT + 2] = {{0}};
    char letters[2 * OPTION_COUNT + 4];

    *options = (struct options){.stall_ns = DEFAULT_STALL_NS};
    *status = STATUS_USAGE;
    list_options(command, longs, letters);
    for (int found; (found = getopt_long(count, arguments, letters, longs, NULL)) != -1;) {
        if (found == 'h') {
            print_command_help(command);
            *status = STATUS_FINE;
            return false;
        }
        if (found == ':')
            return usage_error("%s needs a value", arguments[optind - 1]);
        if (found == '?' && optopt > 0 && optopt < FIRST_LONG)
            return usage_error("%s has no option -%c", command->name, optopt);
        if (found == '?')
            return usage_error("%s has no option %s", command->name, arguments[optind - 1]);
        if (id_of(found) == OPTION_EVENTS ? !take_classes(optarg, arguments + optind, options)
                                          : !take_option(id_of(found), optarg, options))
            return false;
    }
    if (optind < count && command->source_use == SOURCE_NONE)
        return usage_error("%s takes no source, but got \"%s\"", command->name, arguments[optind]);
    if (optind == count && command->source_use == SOURCE_NEEDED)
        return usage_error("%s needs a source: a file, -, pid:N or tcp://HOST:PORT", command->name);
    if (optind + 1 < count && command->source_use != SOURCE_MANY &&
        command->source_use != SOURCE_IS_COMMAND)
        return usage_error("%s takes one source, but \"%s\" follows \"%s\"", command->name,
                           arguments[optind + 1], arguments[optind]);
    if (!are_in_order(options->since, options->until))
        return usage_error("--since is later than --until");
    if (options->has_allow_option && !options->fail_on_stall)
        return usage_error("--allow and --allow-from need --fail-on-stall");
    options->source_choice.sampler = &process_sampler_hooks;
    options->source_choice.stall_ns = options->stall_ns;
    options->source = arguments[optind];
    options->sources = arguments + optind;
    options->source_count = (size_t)(count - optind);
    return command->check == NULL || command->check(options);
}

void options_free(struct options *options)
{
    free(options->choice.tasks.items);
    free(options->choice.events.items);
    free(options->elf_files.items);
    free(options->made_source);
    allow_list_free(&options->allowed);
}
