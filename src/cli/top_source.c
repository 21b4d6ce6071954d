#include "cli/top_source.h"

#include "format/monotonic.h"
#include "host/analyse/sample.h"
#include "host/base/files.h"
#include "host/source/connect.h"
#include "host/source/regions.h"
#include "host/source/serial_capture.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WAIT_MS 50

/* What has arrived is decoded after this long, or once it is this much. */
#define STEP_NS (WAIT_MS * UINT64_C(1000000))
#define STEP_BYTES (1u << 20)

#define AWAITED_BYTES_MAX (UINT64_C(64) << 20)

#define SILENCE_NS UINT64_C(3000000000)

static void remark_on(void *context, const struct seen_stall *stall)
{
    add_remark(
        context,
        (struct stall_remark){stall->executor_number, stall->start_ns, stall->duration_ns, ""},
        stall->why);
}

static void remark_on_latest(void *context, const struct seen_stall *stall)
{
    remark_list *remarks = context;

    /* Twice as many as are shown, since those that go on are told of more than once. */
    if (remarks->count == 2 * (size_t)RECENT_STALLS_KEPT)
        memmove(remarks->items, remarks->items + 1, --remarks->count * sizeof *remarks->items);
    remark_on(remarks, stall);
}

static void add_remarks(struct top_source *source, remark_list *remarks)
{
    if (source->watcher == NULL)
        return;
    watcher_flush(source->watcher, remark_on_latest, &source->remarks);
    copy_remarks(remarks, &source->remarks);
    watcher_tell_open(source->watcher, remark_on, remarks);
}

static void refresh_region(struct top_source *source)
{
    struct top_figures next = {0};
    struct sample sample;

    if (take_sample(&sample, &source->watch, source->stall_ns, &next.diagnostics)) {
        const struct notes *notes = &sample.recording->notes;
        bool is_live = is_live_ending(notes->ending);

        /* A dead program's totals end at its last sign of life, which can be long before a hang
         * did. */
        if (is_live || notes->end_ns >= source->figures.now_ns) {
            top_figures_free(&source->figures);
            findings_copy(&next.findings, sample.findings);
            describe_recording(&next, sample.recording, source->subject->name);
            add_remarks(source, &next.remarks);
            next.now_ns = notes->end_ns;
            next.is_recent = window_apply(&source->window, &next.findings, next.now_ns);
            source->figures = next;
            next = (struct top_figures){0};
        }
        source->figures.is_final = !is_live;
        set_top_state(&source->figures, ending_word(notes->ending));
    } else {
        diagnostics_take(source->subject->diagnostics, &next.diagnostics);
    }
    sample_free(&sample);
    top_figures_free(&next);
}

/* Whether what has arrived is, or may yet become, a stream that began before it was met. */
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

static void refresh_stream(struct top_source *source)
{
    struct top_figures *figures = &source->figures;
    const struct progress *progress = &source->stream->merge.progress;
    uint64_t silent_ns = monotonic_ns() - source->heard_ns;
    char *silence = format_text("silent for %" PRIu64 " s", silent_ns / 1000000000);

    top_figures_free(figures);
    figures->title = format_text("%s", source->subject->name);
    figures->findings.stall_ns = source->stall_ns;
    figures->is_final = source->connection < 0;
    if (source->analysis != NULL) {
        describe_recording(figures, source->stream->recording, source->subject->name);
        analysis_peek(source->analysis, progress, &figures->findings, &figures->diagnostics);
        figures->now_ns = progress->quiet_ns;
        figures->is_recent = window_apply(&source->window, &figures->findings, figures->now_ns);
    }
    set_top_state(figures, figures->is_final        ? source->ending
                           : silent_ns > SILENCE_NS ? silence
                                                    : connection_state(source));
    free(silence);
}

void top_source_refresh(struct top_source *source)
{
    if (source->figures.is_final)
        return;
    if (source->stream != NULL)
        refresh_stream(source);
    else
        refresh_region(source);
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
    /* Not before there is a time, as RTEMS's list of threads ends only with the first chunk. */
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
    window_free(&source->window);
}

/* Each boot begins the figures anew. */
static void take_from_line(void *context, const uint8_t *bytes, size_t size)
{
    struct top_source *source = context;

    if (source->shown_boot != source->line.boots) {
        close_stream(source);
        live_stream_init(source->stream, source->subject->diagnostics);
        source->stream->is_from_line = true;
        source->window = (struct window){.includes_start = source->line.boot.has_header};
        source->shown_boot = source->line.boots;
        if (source->shown_boot > 1)
            warn_user(source->subject->diagnostics,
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
        give_up(source->subject->diagnostics, "the %s sent nothing", source->sender);
    else if (awaits_identity(source) && !source->has_prefix && source->line.has_blocks)
        refuse_nameless_line(source->subject->diagnostics);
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
        warn_user(source->subject->diagnostics, "the connection was lost: %s", strerror(errno));
    if (size <= 0)
        top_source_hang_up(source, "disconnected");
}

void top_source_wait(struct top_source *source, int other)
{
    struct pollfd waits[] = {{source->connection, POLLIN, 0}, {other, POLLIN, 0}};
    uint64_t wait_ns = source->watcher != NULL && !source->figures.is_final
                           ? watcher_look(source->watcher, remark_on_latest, &source->remarks)
                           : STEP_NS;
    struct timespec wait = {0, (long)(wait_ns < STEP_NS ? wait_ns : STEP_NS)};

    if (ppoll(waits, COUNT_OF(waits), &wait, NULL) > 0 && waits[0].revents != 0)
        receive(source);
    if (source->connection < 0)
        return;
    if (source->unstepped_bytes >= STEP_BYTES || monotonic_ns() - source->stepped_ns >= STEP_NS)
        step(source, false);
    if (source->stream->is_over)
        top_source_hang_up(source, "unreadable");
}

static void open_connection(struct top_source *source, int connection, const char *sender)
{
    source->connection = connection;
    source->sender = sender;
    if (source->connection < 0)
        return;
    source->stream = allocate(1, sizeof *source->stream);
    live_stream_init(source->stream, source->subject->diagnostics);
    source->line =
        (struct serial_line){take_from_line, source, .diagnostics = source->subject->diagnostics};
    source->window.includes_start = true;
    source->heard_ns = monotonic_ns();
}

/* Returns a descriptor, or -1. A pipe is not opened, as that would cost its writer. */
static int open_if_region(const char *path)
{
    struct stat status;
    int file = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)
                   ? open(path, O_RDONLY | O_CLOEXEC)
                   : -1;

    if (file < 0 || is_region_file((struct blob){file, (uint64_t)status.st_size}))
        return file;
    close(file);
    return -1;
}

static bool keep_time(void *context, const struct event *events, size_t count)
{
    struct top_source *source = context;

    analysis_feed(source->subject->analysis, events, count, NULL);
    if (events[count - 1].ns > source->figures.now_ns)
        source->figures.now_ns = events[count - 1].ns;
    return true;
}

static void read_whole(struct top_source *source, const struct options *options)
{
    struct subject *subject = source->subject;
    struct top_figures *figures = &source->figures;

    if (!open_subject(subject, options))
        return;
    source->subject = subject = pick_one_process(subject);
    if (!replay_events(subject->recording, FOR_FIGURES_ONLY, keep_time, source,
                       subject->diagnostics))
        return;
    analysis_finish(subject->analysis);
    findings_copy(&figures->findings, analysis_findings(subject->analysis));
    describe_recording(figures, subject->recording, subject->name);
    if (subject->recording->notes.has_totals)
        figures->now_ns = subject->recording->notes.end_ns;
    figures->is_final = true;
    set_top_state(figures, "recorded");
}

bool top_source_open(struct top_source *source, struct subject *subject,
                     const struct options *options)
{
    const char *name = options->source;
    int device;
    int region;

    *source =
        (struct top_source){.subject = subject, .stall_ns = options->stall_ns, .connection = -1};
    if (strncmp(name, TCP_SCHEME, strlen(TCP_SCHEME)) == 0)
        open_connection(source, connect_to_server(name + strlen(TCP_SCHEME), subject->diagnostics),
                        "server");
    else if (strncmp(name, PID_SCHEME, strlen(PID_SCHEME)) == 0)
        watch_process(&source->watch, name + strlen(PID_SCHEME), subject->diagnostics);
    else if ((device = open_serial_device(name)) >= 0)
        open_connection(source, device, "device");
    else if ((region = open_if_region(name)) >= 0)
        watch_open(&source->watch, region, name, subject->diagnostics);
    else
        read_whole(source, options);
    if (subject->diagnostics->error == NULL)
        top_source_refresh(source);
    if (subject->diagnostics->error == NULL && source->watch.path != NULL &&
        !source->figures.is_final) {
        source->sampler = sampler_open(
            &(struct watcher_options){options->stall_ns, options->source_choice.no_stop});
        source->watcher = watcher_open(source->sampler, &source->watch, false);
    }
    return subject->diagnostics->error == NULL;
}

void top_source_close(struct top_source *source)
{
    diagnostics_take(source->subject->diagnostics, &source->figures.diagnostics);
    top_figures_free(&source->figures);
    watcher_close(source->watcher);
    sampler_close(source->sampler);
    free(source->remarks.items);
    watch_close(&source->watch);
    if (source->connection >= 0)
        close(source->connection);
    if (source->stream != NULL)
        close_stream(source);
    else
        window_free(&source->window);
    serial_line_free(&source->line);
    free(source->stream);
}
