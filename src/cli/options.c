#include "cli/options.h"

#include "host/export/table.h"
#include "host/run/agent_files.h"
#include "host/watcher/watcher.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

/* getopt gives long options as their id plus this, to keep them apart from letters. */
#define FIRST_LONG 256

static const struct {
    const char *name;
    char letter;
    /* NULL for a flag. */
    const char *value;
    const char *help;
} known[OPTION_COUNT] = {
    [OPTION_JSON] = {"json", 0, NULL, "write JSON"},
    [OPTION_STALL] = {"stall", 0, "TIME", "a run longer than this is a stall (default 50ms)"},
    [OPTION_FAIL_ON_STALL] = {"fail-on-stall", 0, NULL, "exit with status 4 if there is a stall"},
    [OPTION_NO_STOP] = {"no-stop", 0, NULL, "never stop a thread with ptrace to take its stack"},
    [OPTION_SINCE] = {"since", 0, "TIME",
                      "from this uptime; +TIME from the start, -TIME from the end"},
    [OPTION_UNTIL] = {"until", 0, "TIME", "up to this uptime; +TIME and -TIME as for --since"},
    [OPTION_TASK] = {"task", 0, "NAME", "only this task or thread: a name, a pattern or an id"},
    [OPTION_EVENT] = {"event", 0, "NAME", "only these events: names or patterns, with commas"},
    [OPTION_HOST] = {"host", 'H', "HOST",
                     "the record server, if there is no file (default 127.0.0.1)"},
    [OPTION_PORT] = {"port", 'p', "PORT", "its port (default 1234)"},
    [OPTION_LIMIT] = {"limit", 'l', "BYTES", "read no more input than this"},
    [OPTION_LOG] = {"log", 't', NULL, "the input is a log; read its first dump"},
    [OPTION_BASE64] = {"base64", 'b', NULL, "the input is in Base64 (detected anyway)"},
    [OPTION_ZLIB] = {"zlib", 'z', NULL, "the input is compressed (detected anyway)"},
    [OPTION_DEFAULTS] = {"defaults", 'd', NULL,
                         "print an INI file with every event's standard name"},
    [OPTION_FOLLOW] = {"follow", 0, NULL,
                       "take a process's events until it ends, as for a connection"},
    [OPTION_DRY_RUN] = {"dry-run", 'n', NULL, "only say what would be removed"},
    [OPTION_CONFIG] = {"config", 'c', "FILE", "take names for events from this INI file"},
    [OPTION_DUMP] = {"dump", 0, "N", "which dump of a log to read, from 1"},
    [OPTION_DURATION] = {"duration", 0, "TIME",
                         "read a connection, a pipe or a process for this long"},
    [OPTION_OUTPUT] = {"output", 'o', "PATH", "where to write"},
    [OPTION_TO] = {"to", 0, "FORMAT", "the format to write: ctf, perfetto or html"},
    [OPTION_ELF] = {"elf", 'e', "FILE", "take function names from this ELF file"},
    [OPTION_LISTEN] = {"listen", 0, "ADDRESS", "serve at [IP:]PORT; with no IP, on 127.0.0.1"},
    [OPTION_EVENTS] = {"events", 0, "[CLASSES]",
                       "also record locks, heap, sockets or threads, with commas; or all"},
    [OPTION_ALL_EVENTS] = {"all-events", 0, NULL, "keep every event, however large the file gets"},
};

static void print_help(const struct command *command)
{
    struct table table = {.alignments = "ll"};

    printf("Usage: kymo %s %s\n\n%s.\n\nOptions:\n", command->name, command->synopsis,
           command->summary);
    for (int id = 0; id < OPTION_COUNT; id++) {
        if ((command->takes >> id & 1) == 0)
            continue;

        char *form =
            format_text("%c%c%c --%s %s", known[id].letter ? '-' : ' ',
                        known[id].letter ? known[id].letter : ' ', known[id].letter ? ',' : ' ',
                        known[id].name, known[id].value != NULL ? known[id].value : "");

        table_add(&table, form);
        table_add(&table, known[id].help);
        free(form);
    }
    table_print(&table, stdout);
    printf("\nExamples:\n%s", command->examples);
}

/* Exact, where a double would round an uptime of months. A bare number is taken if `bare_unit`. */
static bool parse_time(const char *text, uint64_t bare_unit, uint64_t *ns)
{
    static const struct {
        const char *suffix;
        uint64_t ns;
    } units[] = {{"ns", 1},         {"us", 1000},       {"\xc2\xb5s", 1000}, {"ms", 1000000},
                 {"s", 1000000000}, {"m", 60000000000}, {"h", 3600000000000}};
    size_t length = strspn(text, "0123456789.");
    const char *suffix = text + length + (text[length] == ' ');
    uint64_t unit = *suffix == '\0' ? bare_unit : 0;
    __uint128_t digits = 0;
    __uint128_t divisor = 1;
    size_t points = 0;

    for (size_t i = 0; i < COUNT_OF(units); i++)
        unit = strcmp(suffix, units[i].suffix) == 0 ? units[i].ns : unit;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '.') {
            points++;
        } else {
            digits = digits * 10 + (unsigned)(text[i] - '0');
            divisor *= points > 0 ? 10 : 1;
        }
    }
    if (length > 24 || length == points || points > 1 ||
        (unit == 0 && (digits != 0 || *suffix != '\0')))
        return false;
    *ns = (uint64_t)(digits * unit / divisor);
    return digits * unit / divisor <= UINT64_MAX;
}

static bool parse_bound(const char *text, struct time_bound *bound)
{
    bound->kind = text[0] == '+'   ? BOUND_AFTER_FIRST
                  : text[0] == '-' ? BOUND_BEFORE_LAST
                                   : BOUND_UPTIME;
    /* Seconds, as print shows them. */
    return parse_time(text + (bound->kind != BOUND_UPTIME), 1000000000, &bound->ns);
}

/* In decimal, or with 0x in hex. */
static bool take_number(enum option_id id, const char *text, uint64_t most, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, 0);
    /* As for RTEMS's converter, a limit of 0 is none. */
    return (isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 && *number <= most &&
            (*number != 0 || id == OPTION_LIMIT)) ||
           usage_error("--%s takes a number from 1 to %" PRIu64 ", not \"%s\"", known[id].name,
                       most, text);
}

static bool take_time(enum option_id id, const char *text, struct options *options)
{
    uint64_t *duration_ns = &options->source_choice.duration_ns;
    bool is_time = id == OPTION_STALL ? parse_time(text, 0, &options->stall_ns)
                   : id == OPTION_DURATION
                       ? parse_time(text, 0, duration_ns) && *duration_ns != 0
                       : parse_bound(text, id == OPTION_SINCE ? &options->since : &options->until);

    return is_time ||
           usage_error("--%s takes a time with its unit, such as 500us, 50ms or 1.5s, not \"%s\"",
                       known[id].name, text);
}

/* Gives 0 unless all of the text is names of classes. */
static unsigned parse_classes(const char *text)
{
    unsigned classes = 0;

    if (strcmp(text, "all") == 0)
        return (1u << KYMO_EVENT_CLASSES) - 1;
    do {
        size_t length = strcspn(text, ",");
        unsigned found = 0;

        for (unsigned i = 0; i < KYMO_EVENT_CLASSES; i++) {
            if (strlen(event_class_names[i]) == length &&
                strncmp(text, event_class_names[i], length) == 0)
                found = 1u << i;
        }
        if (found == 0)
            return 0;
        classes |= found;
        text += length;
    } while (*text++ != '\0');
    return classes;
}

/* With no "=", the next argument is the list if it is one, or if "--" shows that it was meant to
 * be. */
static bool take_classes(const char *value, char **rest, struct options *options)
{
    if (value == NULL && rest[0] != NULL && rest[0][0] != '-' &&
        (parse_classes(rest[0]) != 0 || (rest[1] != NULL && strcmp(rest[1], "--") == 0))) {
        value = rest[0];
        optind++;
    }

    unsigned classes = parse_classes(value != NULL ? value : "all");

    options->event_classes |= classes;
    return classes != 0 ||
           usage_error("--events takes locks, heap, sockets, threads or all, not \"%s\"", value);
}

static bool take_option(enum option_id id, const char *value, struct options *options)
{
    bool *const flags[OPTION_COUNT] = {
        [OPTION_JSON] = &options->json,
        [OPTION_FAIL_ON_STALL] = &options->fail_on_stall,
        [OPTION_NO_STOP] = &options->source_choice.no_stop,
        [OPTION_DRY_RUN] = &options->is_dry_run,
        [OPTION_ALL_EVENTS] = &options->keeps_all_events,
        [OPTION_LOG] = &options->is_log,
        [OPTION_BASE64] = &options->is_encoded,
        [OPTION_ZLIB] = &options->is_encoded,
        [OPTION_DEFAULTS] = &options->wants_defaults,
        [OPTION_FOLLOW] = &options->source_choice.follows,
    };
    const char **const texts[OPTION_COUNT] = {
        [OPTION_OUTPUT] = &options->output, [OPTION_TO] = &options->to,
        [OPTION_CONFIG] = &options->config, [OPTION_HOST] = &options->host,
        [OPTION_LISTEN] = &options->listen,
    };

    switch (id) {
    case OPTION_STALL:
    case OPTION_SINCE:
    case OPTION_UNTIL:
    case OPTION_DURATION:
        return take_time(id, value, options);
    case OPTION_DUMP:
        return take_number(id, value, UINT32_MAX, &options->source_choice.dump);
    case OPTION_LIMIT:
        return take_number(id, value, UINT64_MAX, &options->source_choice.limit);
    case OPTION_PORT:
        return take_number(id, value, UINT16_MAX, &options->port);
    case OPTION_TASK:
        *LIST_ADD(options->choice.tasks) = value;
        return true;
    case OPTION_EVENT:
        *LIST_ADD(options->choice.events) = value;
        return true;
    case OPTION_ELF:
        *LIST_ADD(options->elf_files) = value;
        return true;
    default:
        if (flags[id] != NULL)
            *flags[id] = true;
        if (texts[id] != NULL)
            *texts[id] = value;
        return true;
    }
}

/* Bounds of different kinds can be compared only once the source is read. */
static bool are_in_order(struct time_bound since, struct time_bound until)
{
    return since.kind != until.kind ||
           (since.kind == BOUND_BEFORE_LAST ? since.ns >= until.ns : since.ns <= until.ns);
}

static void list_options(const struct command *command, struct option *longs, char *letters)
{
    *longs++ = (struct option){"help", no_argument, NULL, 'h'};
    /* A command's own options are not kymo's. */
    letters = stpcpy(letters, command->source_use == SOURCE_IS_COMMAND ? "+:h" : ":h");
    for (int id = 0; id < OPTION_COUNT; id++) {
        if ((command->takes >> id & 1) == 0)
            continue;
        *longs++ = (struct option){
            known[id].name, id == OPTION_EVENTS ? optional_argument : known[id].value != NULL, NULL,
            FIRST_LONG + id};
        if (known[id].letter != 0)
            letters =
                stpcpy(letters, (char[]){known[id].letter, known[id].value != NULL ? ':' : 0, 0});
    }
}

static enum option_id id_of(int found)
{
    int id = found >= FIRST_LONG ? found - FIRST_LONG : 0;

    while (found < FIRST_LONG && known[id].letter != found)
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
            print_help(command);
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
    options->source_choice.onlooker = &stall_onlooker;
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
}
