/*
 * The part of a top_source that reads a connection or a serial device.
 *
 * For top on a connection, both passes pause where the bytes end and resume later. Events merge up
 * to a watermark that trails by at most half a second, and decoded bytes are released.
 *
 * Any stream but firmware's must begin with its header.
 *
 * - Events wait up to half a second for those of other processors. A processor that is silent for
 *   longer, while others go on, is taken to be still in its thread.
 * - RTEMS events wait up to 2.5 s for their next uptime anchor until the counter has proved right,
 *   and up to 10 s once it has proved wrong. What is shown by then is not mended afterwards.
 * - An RTEMS thread that was running before the first event is (not known) until it is switched
 *   out.
 * - A kymo program that sends nothing is taken to stay idle, if it was. With RTEMS the figures
 *   stand still.
 */
#include "cli/top_source.h"

#include "format/monotonic.h"
#include "host/util/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* What has arrived is decoded early once it is this much. */
#define STEP_BYTES (1u << 20)

#define AWAITED_BYTES_MAX (UINT64_C(64) << 20)

#define SILENCE_NS UINT64_C(3000000000)

/* Whether this may be a serial stream joined midway, whose sync record or names are to come. */
static bool awaits_identity(const struct top_source *source)
{
    const struct serial_line *line = &source->line;

    return line->boots == 0 && !line->is_foreign && source->stream->bytes.size != 0 &&
           source->stream->bytes.size < AWAITED_BYTES_MAX &&
           (line->has_blocks || !source->has_prefix);
}

static const char *connection_state(const struct top_source *source)
{
    return !awaits_identity(source)  ? "connected"
           : source->line.has_blocks ? "joined, waiting for names"
                                     : "waiting for a sync record";
}

void refresh_connection(struct top_source *source)
{
    struct top_figures *figures = &source->figures;
    const struct progress *progress = &source->stream->merge.progress;
    uint64_t silent_ns = monotonic_ns() - source->heard_ns;
    char *silence = format_text("silent for %" PRIu64 " s", silent_ns / 1000000000);

    top_figures_free(figures);
    figures->profile.stall_ns = source->stall_ns;
    figures->is_final = source->connection < 0;
    if (source->analysis != NULL) {
        analysis_peek(source->analysis, progress, &figures->profile, &figures->diagnostics);
        figures->now_ns = progress->quiet_ns;
        figures->is_recent = window_apply(&source->window, &figures->profile, figures->now_ns);
    }
    describe_figures(figures, source->session->name, figures->profile.target.lost);
    set_top_state(figures, figures->is_final ? source->ending
                           : silent_ns > SILENCE_NS && !awaits_identity(source)
                               ? silence
                               : connection_state(source));
    free(silence);
}

static void step(struct top_source *source, bool is_last)
{
    struct live_stream *stream = source->stream;
    const struct live_merge *merge = &stream->merge;

    source->stepped_ns = monotonic_ns();
    source->unstepped_bytes = 0;
    if (!is_last && awaits_identity(source))
        return;
    live_stream_step(stream, source->stepped_ns, is_last);
    /* Wait for the first timestamp, as RTEMS's list of threads ends only with the first chunk. */
    if (source->analysis == NULL && stream->recording != NULL &&
        (is_last || merge->events.count != 0 || merge->progress.known_ns != 0))
        source->analysis = analysis_open(stream->recording, source->stall_ns, stream->diagnostics);
    if (source->analysis != NULL)
        analysis_feed(source->analysis, merge->events.items, merge->events.count, NULL);
}

static void close_stream(struct top_source *source)
{
    if (source->analysis != NULL)
        analysis_close(source->analysis);
    source->analysis = NULL;
    live_stream_free(source->stream);
}

/* Each boot of the target resets the figures. */
static void take_from_line(void *context, const uint8_t *bytes, size_t size)
{
    struct top_source *source = context;

    if (source->shown_boot != source->line.boots) {
        close_stream(source);
        live_stream_init(source->stream, source->session->diagnostics);
        source->stream->is_from_line = true;
        window_free(&source->window);
        source->window = (struct window){.includes_start = source->line.boot.has_header};
        source->shown_boot = source->line.boots;
        if (source->shown_boot > 1)
            warn_user(source->session->diagnostics,
                      "the target restarted; the figures are of boot %" PRIu64, source->shown_boot);
    }
    live_stream_add(source->stream, bytes, size);
}

static void take_bytes(struct top_source *source, const uint8_t *bytes, size_t size)
{
    struct live_stream *stream = source->stream;

    if (source->line.boots == 0) {
        uint8_t prefix[KYMO_STREAM_PREFIX_SIZE];
        bool is_early = stream->bytes.size < sizeof prefix;

        live_stream_add(stream, bytes, size);
        if (is_early) {
            ssize_t got = read_at(stream->bytes.descriptor, prefix, sizeof prefix, 0);

            source->has_prefix = got > 0 && may_begin_stream(prefix, (size_t)got);
        }
    }
    if (stream->recording == NULL || stream->recording->is_kymo)
        serial_line_add(&source->line, bytes, size);
}

void top_source_hang_up(struct top_source *source, const char *ending)
{
    if (source->connection < 0)
        return;
    close(source->connection);
    source->connection = -1;
    source->ending = ending;
    serial_line_end(&source->line, true);
    if (source->stream->bytes.size == 0)
        fail_with(source->session->diagnostics, "the %s sent nothing", source->sender);
    else if (awaits_identity(source) && !source->has_prefix && source->line.has_blocks)
        refuse_nameless_line(source->session->diagnostics);
    else
        step(source, true);
}

static void receive(struct top_source *source)
{
    uint8_t bytes[BLOB_BUFFER_SIZE];
    ssize_t size = 1;

    while (source->unstepped_bytes < STEP_BYTES &&
           (size = read(source->connection, bytes, sizeof bytes)) > 0) {
        take_bytes(source, bytes, (size_t)size);
        source->unstepped_bytes += (size_t)size;
        source->heard_ns = monotonic_ns();
    }
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    /* A pseudo-terminal ends with EIO. */
    if (size < 0 && errno != EIO)
        warn_user(source->session->diagnostics, "the connection was lost: %s", strerror(errno));
    if (size <= 0)
        top_source_hang_up(source, "disconnected");
}

void serve_connection(struct top_source *source, bool has_bytes)
{
    if (has_bytes)
        receive(source);
    if (source->connection < 0)
        return;
    if (source->unstepped_bytes >= STEP_BYTES || monotonic_ns() - source->stepped_ns >= STEP_NS)
        step(source, false);
    if (source->stream->is_over)
        top_source_hang_up(source, "unreadable");
}

void open_connection(struct top_source *source, int connection, const char *sender)
{
    source->connection = connection;
    source->sender = sender;
    source->stream = allocate(1, sizeof *source->stream);
    live_stream_init(source->stream, source->session->diagnostics);
    source->line =
        (struct serial_line){take_from_line, source, .diagnostics = source->session->diagnostics};
    source->window.includes_start = true;
    source->heard_ns = monotonic_ns();
}

void close_connection(struct top_source *source)
{
    if (source->connection >= 0)
        close(source->connection);
    if (source->stream != NULL)
        close_stream(source);
    serial_line_free(&source->line);
    free(source->stream);
}
