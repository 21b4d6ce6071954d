#include "cli/option_values.h"

#include "cli/options.h"
#include "host/run/preload.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

/* Uses integers, since a double would round a long uptime. A bare number is in `bare_unit`. */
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

/* "11:48" or "11:48:02.5". Returns the rest of the text, or NULL. */
static const char *parse_time_of_day(const char *text, uint64_t *ns)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%H:%M", &parts);
    size_t size = rest != NULL && *rest == ':' ? 1 + strspn(rest + 1, "0123456789.") : 0;
    char seconds[32] = "0";

    if (size != 0)
        snprintf(seconds, sizeof seconds, "%.*s", (int)size - 1, rest + 1);
    if (rest == NULL || !parse_time(seconds, SECOND_NS, ns) || *ns >= 61 * SECOND_NS)
        return NULL;
    *ns += (uint64_t)(parts.tm_hour * 3600 + parts.tm_min * 60) * SECOND_NS;
    return rest + size;
}

/* RFC 3339, in which the seconds may be left out. Without a zone it is local time. */
static bool parse_date(const char *text, uint64_t *unix_ns)
{
    struct tm parts = {.tm_isdst = -1};
    struct tm zone = {0};
    uint64_t ns = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    int day = parts.tm_mday;

    if (rest == NULL || *rest == '\0' || strchr("Tt ", *rest) == NULL ||
        (rest = parse_time_of_day(rest + 1, &ns)) == NULL)
        return false;

    const char *end = *rest == '\0' ? rest : *rest == 'z' ? rest + 1 : strptime(rest, "%z", &zone);

    parts.tm_hour = (int)(ns / SECOND_NS / 3600);
    parts.tm_min = (int)(ns / SECOND_NS / 60 % 60);

    time_t minute = *rest == '\0' ? mktime(&parts) : timegm(&parts) - zone.tm_gmtoff;

    *unix_ns = (uint64_t)minute * SECOND_NS + ns % (60 * SECOND_NS);
    /* The day is compared because mktime moves an invalid one into the next month. */
    return end != NULL && *end == '\0' && parts.tm_mday == day && minute >= 0 &&
           (uint64_t)minute < UINT64_MAX / SECOND_NS - 60;
}

static bool parse_bound(const char *text, struct time_bound *bound)
{
    const char *rest = parse_time_of_day(text, &bound->ns);

    bound->kind = rest != NULL ? BOUND_TIME_OF_DAY : BOUND_DATE;
    if (rest != NULL ? *rest == '\0' : parse_date(text, &bound->ns))
        return true;
    bound->kind = text[0] == '+'   ? BOUND_AFTER_FIRST
                  : text[0] == '-' ? BOUND_BEFORE_LAST
                                   : BOUND_UPTIME;
    /* A bare number is in seconds, as kymo print shows times. */
    return parse_time(text + (bound->kind != BOUND_UPTIME), SECOND_NS, &bound->ns);
}

/* In decimal, or with 0x in hex. */
static bool take_number(enum option_id id, const char *text, uint64_t most, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, 0);
    /* As in RTEMS's converter, --limit 0 means no limit. */
    return (isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 && *number <= most &&
            (*number != 0 || id == OPTION_LIMIT)) ||
           usage_error("--%s takes a number from 1 to %" PRIu64 ", not \"%s\"",
                       known_options[id].name, most, text);
}

static bool take_time(enum option_id id, const char *text, struct options *options)
{
    uint64_t *duration_ns = &options->source_choice.duration_ns;
    bool is_time = id == OPTION_STALL ? parse_time(text, 0, &options->stall_ns)
                   : id == OPTION_DURATION
                       ? parse_time(text, 0, duration_ns) && *duration_ns != 0
                       : parse_bound(text, id == OPTION_SINCE ? &options->since : &options->until);

    return is_time ||
           usage_error("--%s takes a time with its unit, such as 500us, 50ms or 1.5s%s, not \"%s\"",
                       known_options[id].name,
                       id == OPTION_SINCE || id == OPTION_UNTIL
                           ? ", or a time of day, such as 11:48 or 2026-03-02T11:48:00Z"
                           : "",
                       text);
}

unsigned parse_classes(const char *text)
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

/* Without "=", the next argument is the value if it names classes, or if "--" follows it. */
bool take_classes(const char *value, char **rest, struct options *options)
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

/* The file is read at once, so that a mistake in it does not cost a run. */
static bool take_allowed(enum option_id id, const char *value, struct options *options)
{
    struct diagnostics problems = {0};

    options->has_allow_option = true;
    if (value[0] == '\0')
        return usage_error("--%s needs a value that is not empty", known_options[id].name);
    if (id == OPTION_ALLOW) {
        allow_list_add(&options->allowed, value);
        return true;
    }

    bool is_read = allow_list_read(&options->allowed, value, &problems) ||
                   usage_error("--allow-from %s: %s", value, problems.error);

    diagnostics_free(&problems);
    return is_read;
}

bool take_option(enum option_id id, const char *value, struct options *options)
{
    bool *const flags[OPTION_COUNT] = {
        [OPTION_JSON] = &options->json,
        [OPTION_FAIL_ON_STALL] = &options->fail_on_stall,
        [OPTION_DRY_RUN] = &options->is_dry_run,
        [OPTION_ALL_EVENTS] = &options->keeps_all_events,
        [OPTION_LOG] = &options->is_log,
        [OPTION_BASE64] = &options->is_encoded,
        [OPTION_ZLIB] = &options->is_encoded,
        [OPTION_DEFAULTS] = &options->wants_defaults,
        [OPTION_NO_STOP] = &options->source_choice.no_stop,
        [OPTION_FOLLOW] = &options->source_choice.follows,
    };
    const char **const texts[OPTION_COUNT] = {
        [OPTION_OUTPUT] = &options->output, [OPTION_TO] = &options->to,
        [OPTION_CONFIG] = &options->config, [OPTION_HOST] = &options->host,
        [OPTION_LISTEN] = &options->listen, [OPTION_STALL_LOG] = &options->stall_log,
    };

    switch (id) {
    case OPTION_STALL:
    case OPTION_SINCE:
    case OPTION_UNTIL:
    case OPTION_DURATION:
        return take_time(id, value, options);
    case OPTION_ALLOW:
    case OPTION_ALLOW_FROM:
        return take_allowed(id, value, options);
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
