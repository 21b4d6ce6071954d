#include "cli/options.h"

const struct known_option known_options[OPTION_COUNT] = {
    [OPTION_JSON] = {"json", 0, NULL, "write JSON"},
    [OPTION_STALL] = {"stall", 0, "TIME", "a run longer than this is a stall (default 50ms)"},
    [OPTION_FAIL_ON_STALL] = {"fail-on-stall", 0, NULL,
                              "exit with 4 if there is a stall, and with 1 if no loop was watched"},
    [OPTION_ALLOW] = {"allow", 0, "PATTERN",
                      "do not fail for stalls in this task, function, file or file:line"},
    [OPTION_ALLOW_FROM] = {"allow-from", 0, "FILE",
                           "take such patterns from a file, one on each line"},
    [OPTION_NO_STOP] = {"no-stop", 0, NULL,
                        "set no breakpoints in a process that is watched from outside"},
    [OPTION_SINCE] =
        {"since", 0, "TIME",
         "from an uptime, 11:48 or a date; +TIME after the start, -TIME before the end"},
    [OPTION_UNTIL] = {"until", 0, "TIME", "up to this time, in the forms of --since"},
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
    [OPTION_TO] = {"to", 0, "FORMAT", "the format to write: html, perfetto, ctf, pprof or folded"},
    [OPTION_ELF] = {"elf", 'e', "FILE",
                    "take function names, and the region for gdb://, from this ELF file"},
    [OPTION_LISTEN] = {"listen", 0, "ADDRESS", "serve at [IP:]PORT; with no IP, on 127.0.0.1"},
    [OPTION_EVENTS] = {"events", 0, "[CLASSES]",
                       "also record locks, heap, sockets or threads, with commas; or all"},
    [OPTION_STALL_LOG] = {"log", 0, "FILE",
                          "append a line of JSON for each stall; - is standard output"},
    [OPTION_ALL_EVENTS] = {"all-events", 0, NULL, "keep every event, however large the file gets"},
};

char *option_form(const struct known_option *option)
{
    const char letter[] = {'-', option->letter, ',', ' ', '\0'};
    const char *start = option->letter != 0 ? letter : "";

    if (option->value == NULL)
        return format_text("%s--%s", start, option->name);
    if (needs_value(option))
        return format_text("%s--%s %s", start, option->name, option->value);
    return format_text("%s--%s[=%s", start, option->name, option->value + 1);
}
