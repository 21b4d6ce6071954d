#include "cli/command.h"
#include "host/export/ctf/ctf.h"
#include "host/export/html/page.h"
#include "host/export/output.h"
#include "host/export/perfetto/perfetto.h"

#include <strings.h>
#include <unistd.h>

static const struct format {
    const char *name;
    const char *extension;
    /* NULL for CTF, which is a folder. */
    bool (*write)(const struct session *first, FILE *out);
    is_own_test *is_own;
} formats[] = {
    {"ctf", ".ctf", NULL, NULL},
    {"perfetto", ".pftrace", write_perfetto, is_own_perfetto_trace},
    {"html", ".html", write_page, is_own_page},
};

const char *convert_format_name(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

static bool has_extension(const char *path, const char *wanted)
{
    const char *extension = strrchr(path, '.');

    return extension != NULL && strcasecmp(extension, wanted) == 0;
}

/* Returns NULL if --to names an unknown format. */
static const struct format *format_of(const struct options *options)
{
    for (const struct format *format = formats; format != formats + COUNT_OF(formats); format++) {
        if (options->to != NULL ? strcasecmp(options->to, format->name) == 0
                                : has_extension(options->output, format->extension))
            return format;
    }
    return options->to == NULL ? &formats[0] : NULL;
}

static bool check(struct options *options)
{
    if (options->output == NULL || options->output[0] == '\0')
        return usage_error("convert needs -o with a name: x.html, x.pftrace, or a folder for CTF");

    const struct format *format = format_of(options);

    if (format == NULL)
        return usage_error("convert writes ctf, perfetto or html, and not %s", options->to);
    if (strcmp(options->output, "-") != 0)
        return true;
    if (format->write == NULL)
        return usage_error(
            "CTF is a folder, and cannot go to standard output; add --to perfetto or --to html");
    return !isatty(STDOUT_FILENO) || usage_error("standard output is a terminal; give -o a file");
}

static bool write_folder(struct session *session, const struct options *options)
{
    const struct trace_place place = {options->output, false};
    static const char *const of_files[] = {".htm", ".json", ".pb", ".perfetto", ".perfetto-trace"};

    for (size_t i = 0; options->to == NULL && i < COUNT_OF(of_files); i++) {
        if (has_extension(options->output, of_files[i]))
            warn_user(session->diagnostics,
                      "%s is a folder of CTF; only .html and .pftrace pick another format",
                      options->output);
    }
    return may_write_trace(place, session->diagnostics) && open_session(session, options) &&
           write_ctf(session, place);
}

static bool write_file(struct session *session, const struct options *options,
                       const struct format *format)
{
    struct output_stream stream;

    return output_stream_open(&stream, options->output, options->source, format->is_own,
                              session->diagnostics) &&
           output_stream_close(&stream, open_session(session, options) &&
                                            analyse_processes_in_time_order(session) &&
                                            format->write(session, stream.file));
}

static enum exit_status run(struct session *session, const struct options *options)
{
    const struct format *format = format_of(options);
    bool done = format->write != NULL ? write_file(session, options, format)
                                      : write_folder(session, options);

    return done ? STATUS_FINE : STATUS_NOTHING_USABLE;
}

const struct command convert_command = {
    .name = "convert",
    .summary = "Write a page for a browser, or a trace for Perfetto, Trace Compass or babeltrace2",
    .synopsis = "SOURCE -o OUTPUT [OPTION]...",
    .examples = "  # One page, to open or to attach to a bug report\n"
                "  kymo convert server.kymo -o server.html\n"
                "  # The last two seconds, for Perfetto\n"
                "  kymo convert server.kymo -o server.pftrace --since -2s\n"
                "  # A folder of CTF, for Trace Compass or babeltrace2\n"
                "  kymo convert console.log -e firmware.elf -o ctf-folder\n",
    .takes = TAKES(OUTPUT) | TAKES(TO) | TAKES_RANGE | TAKES_NAMES | TAKES_WATCHER | TAKES_SOURCE,
    .check = check,
    .run = run,
};
