#include "cli/command.h"
#include "host/export/ctf/ctf.h"
#include "host/export/flame/flame.h"
#include "host/export/html/page.h"
#include "host/export/output.h"
#include "host/export/perfetto/perfetto.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>
#include <sys/stat.h>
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
    {"pprof", ".pprof", write_pprof, is_own_pprof},
    {"folded", ".folded", write_folded, is_own_folded},
};

const char *convert_format_name(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

/* The end of a name from its last dot, if that is of letters; as in "trace-1.2" it is not. */
static const char *suffix_of(const char *path)
{
    const char *dot = strrchr(basename(path), '.');

    return dot != NULL && dot != basename(path) && isalpha((unsigned char)dot[1]) ? dot : "";
}

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Returns NULL if --to, or without that the suffix, names no format. */
static const struct format *format_of(const struct options *options)
{
    const char *suffix =
        fnmatch("*.pb.gz", options->output, 0) == 0 ? ".pprof" : suffix_of(options->output);

    for (const struct format *format = formats; format != formats + COUNT_OF(formats); format++) {
        if (options->to != NULL ? strcasecmp(options->to, format->name) == 0
                                : strcasecmp(suffix, format->extension) == 0)
            return format;
    }
    return options->to == NULL && (suffix[0] == '\0' || is_folder(options->output)) ? &formats[0]
                                                                                    : NULL;
}

static bool check(struct options *options)
{
    if (options->output == NULL || options->output[0] == '\0')
        return usage_error("convert needs -o with a name: x.html, x.pftrace, or a folder for CTF");

    const struct format *format = format_of(options);

    if (format == NULL && options->to != NULL)
        return usage_error("convert writes html, perfetto, ctf, pprof or folded, and not %s",
                           options->to);
    if (format == NULL)
        return usage_error("convert writes no %s file; end the name in .html, .pftrace, .ctf, "
                           ".pprof or .folded, or give --to",
                           suffix_of(options->output));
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
    .summary =
        "Write a page for a browser, a trace for Perfetto or babeltrace2, or a profile for pprof",
    .synopsis = "SOURCE -o OUTPUT [OPTION]...",
    .examples = "  # One page, to open or to attach to a bug report\n"
                "  kymo convert server.kymo -o server.html\n"
                "  # The last two seconds, for Perfetto\n"
                "  kymo convert server.kymo -o server.pftrace --since -2s\n"
                "  # Where the time of stalls went, for go tool pprof\n"
                "  kymo convert server.kymo -o server.pprof\n"
                "  # A folder of CTF, for Trace Compass or babeltrace2\n"
                "  kymo convert console.log -e firmware.elf -o ctf-folder\n",
    .takes = TAKES(OUTPUT) | TAKES(TO) | TAKES_RANGE | TAKES_NAMES | TAKES_WATCHER | TAKES_SOURCE,
    .check = check,
    .run = run,
};
