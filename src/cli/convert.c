#include "cli/command.h"
#include "host/export/ctf.h"

static const char *format_of(const struct options *options)
{
    const char *extension = strrchr(options->output, '.');

    if (options->to != NULL)
        return options->to;
    if (extension != NULL && strcmp(extension, ".pftrace") == 0)
        return "perfetto";
    return extension != NULL && strcmp(extension, ".html") == 0 ? "html" : "ctf";
}

static bool check(struct options *options)
{
    if (options->output == NULL || options->output[0] == '\0')
        return usage_error("convert needs -o with the folder to write");
    if (strcmp(options->output, "-") == 0)
        return usage_error("CTF is a folder, and cannot go to standard output");
    return strcmp(format_of(options), "ctf") == 0 ||
           usage_error("convert writes ctf, and not %s", format_of(options));
}

static enum exit_status run(struct subject *subject, const struct options *options)
{
    const struct trace_place place = {options->output, false};
    bool done = may_write_trace(place, subject->diagnostics) && open_subject(subject, options) &&
                write_ctf(subject, place);

    return done ? STATUS_FINE : STATUS_NOTHING_USABLE;
}

const struct command convert_command = {
    .name = "convert",
    .summary = "Write a CTF trace for Trace Compass or babeltrace2",
    .synopsis = "SOURCE -o FOLDER [OPTION]...",
    .examples = "  kymo convert console.log -e firmware.elf -o trace\n",
    .takes = TAKES(OUTPUT) | TAKES(TO) | TAKES_NAMES | TAKES_WATCHER | TAKES_SOURCE,
    .check = check,
    .run = run,
};
