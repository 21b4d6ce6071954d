#include "format/region_stream.h"

#include "format/note.h"
#include "format/region_read.h"

/* The prefix, four numbers and three strings, on a 32-bit target. */
#define HEADER_ITEMS 16u

/* Repeats are timed in 1,024ths of a second, and take at most one part in this many of the line. */
#define REPEAT_TIME_BITS 10u
#define REPEAT_SECOND (1u << REPEAT_TIME_BITS)
#define REPEAT_SHARE 8u

/* What a byte of the catalog takes at 9,600 baud. More than that was a pause between fetches. */
#define SLOWEST_NAME_BYTE 5u

size_t kymo_region_cursor_size(const struct kymo_region_view *view)
{
    return sizeof(struct kymo_cursor) + kymo_shape(view)->rings * sizeof(struct kymo_ring_cursor) +
           kymo_cursor_checks(kymo_shape(view)) * sizeof(uint32_t) +
           kymo_cursor_versions(kymo_shape(view)) * sizeof(uint16_t);
}

void kymo_region_cursor_init(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    __builtin_memset(cursor, 0, kymo_region_cursor_size(view));
    cursor->writer.word_size = kymo_shape(view)->word_size;
    cursor->frozen = kymo_is_copy(view);
    for (uint32_t i = 0; i < kymo_shape(view)->rings; i++) {
        cursor->rings[i].next = kymo_load_64(&kymo_known(view)->rings[i].first);
        cursor->rings[i].end = UINT64_MAX;
        /* Rings that were never used are left out, as RTEMS's converter takes only 32. */
        if (!kymo_cursor_ends(cursor) || i == 0 ||
            kymo_ring_end(&kymo_known(view)->rings[i]) > cursor->rings[i].next)
            cursor->ring_count = i + 1;
    }
}

void kymo_region_cursor_bound(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                              uint64_t most_items)
{
    cursor->frozen = true;
    for (uint32_t i = 0; i < kymo_shape(view)->rings; i++) {
        struct kymo_ring_cursor *position = &cursor->rings[i];

        position->end = kymo_ring_end(&kymo_known(view)->rings[i]);
        position->missed =
            kymo_ticks_between(most_items, kymo_ticks_between(position->next, position->end));
        position->next += position->missed;
    }
}

void kymo_stream_header(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    static const char tools[] = KYMO_TOOLS_PREFIX KYMO_RECORDING_VERSION;
    const struct kymo_process_identity *process = &kymo_known(view)->header->process;
    struct kymo_stream_writer *writer = &cursor->writer;

    kymo_stream_put_prefix(writer);
    kymo_stream_put(writer, KYMO_EVENT_VERSION, KYMO_STREAM_VERSION);
    kymo_stream_put(writer, KYMO_EVENT_PROCESSOR_MAXIMUM, cursor->ring_count - 1);
    kymo_stream_put(writer, KYMO_EVENT_PER_CPU_COUNT, kymo_shape(view)->ring_items);
    kymo_stream_put(writer, KYMO_EVENT_FREQUENCY, kymo_known(view)->header->frequency);
    kymo_stream_put_text(writer, KYMO_EVENT_ARCH, process->architecture,
                         sizeof process->architecture);
    kymo_stream_put_text(writer, KYMO_EVENT_BSP, process->platform, sizeof process->platform);
    kymo_stream_put_bytes(writer, KYMO_EVENT_TOOLS, tools, sizeof tools - 1);
    /* In a block of its own, so that damage further on leaves the header proven. */
    kymo_stream_sync(writer);
}

/* Whether the region is firmware's. */
static bool has_no_pid(const struct kymo_region_view *view)
{
    return KYMO_ON_FIRMWARE || view->header->process.pid == 0;
}

static uint8_t *put_text(uint8_t *out, const char *text, size_t most)
{
    return kymo_note_put_string(out, text, kymo_text_length(text, most));
}

static bool stream_identity(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    const struct kymo_region_header *header = kymo_known(view)->header;
    const struct kymo_process_identity *process = &header->process;
    /* These are the fields of the stream note in notes.def. Its writer would take more flash. */
    const uint64_t numbers[] = {
        KYMO_NOTE_STREAM,
        (kymo_cursor_ends(cursor) ? KYMO_STREAM_HAS_END : 0) |
            (KYMO_LEAN || (!KYMO_ON_FIRMWARE && header->tasks.is_lean) ? KYMO_STREAM_IS_LEAN : 0),
        cursor->ring_count,
        header->frequency,
        process->pid,
        header->started.uptime,
    };
    uint8_t note[sizeof numbers / 8 * KYMO_NUMBER_MAX_SIZE + sizeof *process];

    if (!cursor->identity_sent) {
        uint8_t *end = kymo_note_put_numbers(note, numbers, sizeof numbers / 8);

        end = put_text(end, process->name, sizeof process->name);
        end = kymo_note_put_number(end, kymo_shape(view)->ring_items);
        end = put_text(end, process->architecture, sizeof process->architecture);
        end = put_text(end, process->platform, sizeof process->platform);
        cursor->identity_sent = kymo_stream_put_note(&cursor->writer, note, (size_t)(end - note));
    }
    return cursor->identity_sent;
}

static bool stream_threads(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    uint32_t count = kymo_load(&kymo_known(view)->header->thread_count);
    struct kymo_thread_entry entry;

    if (count - cursor->threads_sent > kymo_shape(view)->threads)
        cursor->threads_sent = count - kymo_shape(view)->threads;
    for (; cursor->threads_sent != count; cursor->threads_sent++) {
        if (!kymo_read_thread(view, cursor->threads_sent, &entry)) {
            if (kymo_cursor_ends(cursor))
                continue;
            /* Its writer is not done; the next fetch looks again. */
            break;
        }
        if (!kymo_stream_reserve(&cursor->writer, 1 + sizeof entry.name / 4))
            return false;
        kymo_stream_put(&cursor->writer, KYMO_EVENT_THREAD_ID, entry.id);
        kymo_stream_put_text(&cursor->writer, KYMO_EVENT_THREAD_NAME, entry.name,
                             sizeof entry.name);
    }
    return true;
}

bool kymo_stream_catalog(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    /* Partner: kymo_catalog_commit. What the size covers never changes. */
    uint32_t size = kymo_bounded_count(&kymo_known(view)->header->catalog_size,
                                       kymo_shape(view)->catalog_bytes);

    for (uint32_t at = cursor->catalog_sent;; cursor->catalog_sent = at) {
        struct kymo_note_parser note = kymo_catalog_note(kymo_known(view)->catalog, size, &at);

        if (note.failed)
            return true;
        if (!kymo_stream_put_note(&cursor->writer, note.next, (size_t)(note.end - note.next)))
            return false;
    }
}

bool kymo_stream_names(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    if (!cursor->header_sent) {
        if (!kymo_stream_reserve(&cursor->writer, HEADER_ITEMS))
            return false;
        kymo_stream_header(view, cursor);
        cursor->header_sent = true;
    }
    return stream_identity(view, cursor) && stream_threads(view, cursor) &&
           kymo_stream_catalog(view, cursor) &&
           (kymo_cursor_ends(cursor) || kymo_stream_task_tables(view, cursor, cursor->now.counter));
}

/*
 * A UART sends whether or not anyone listens, so firmware repeats its names for a late reader. The
 * time until the fetch after them tells how long they held the line.
 */
static void plan_repeat(struct kymo_cursor *cursor)
{
    uint32_t now = (uint32_t)(cursor->now.uptime >> (32 - REPEAT_TIME_BITS));
    uint32_t passed = now - cursor->names_began;

    if (cursor->names_sent && cursor->names_interval == 0) {
        uint32_t most = cursor->catalog_sent * SLOWEST_NAME_BYTE;
        uint32_t interval = (passed < most ? passed : most) * REPEAT_SHARE;

        cursor->names_interval = interval > REPEAT_SECOND ? interval : REPEAT_SECOND;
    }
    if (!cursor->identity_sent || (cursor->names_sent && passed >= cursor->names_interval)) {
        cursor->names_began = now;
        cursor->identity_sent = false;
        cursor->names_interval = cursor->catalog_sent = cursor->threads_sent = cursor->rows_sent =
            0;
        __builtin_memset(cursor->shortfalls_sent, 0, sizeof cursor->shortfalls_sent);
    }
}

ptrdiff_t kymo_region_stream(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                             void *buffer, size_t size)
{
    uint8_t *start = buffer;

    cursor->writer.next = start;
    cursor->writer.end = start + size;
    if (!kymo_cursor_ends(cursor) && has_no_pid(view))
        plan_repeat(cursor);
    cursor->names_sent = kymo_stream_names(view, cursor);

    bool all_sent = cursor->names_sent && kymo_stream_rings(view, cursor) &&
                    (!kymo_cursor_ends(cursor) || kymo_stream_totals(view, cursor));

    /* Never begun alone twice in a row, so that a loop which fetches until there is nothing does
     * end. */
    if (!kymo_cursor_ends(cursor) && all_sent &&
        (cursor->had_nothing || cursor->owes_status || cursor->writer.next != start))
        cursor->owes_status = !kymo_stream_status(view, cursor);
    cursor->had_nothing = cursor->writer.next == start;
    kymo_stream_sync(&cursor->writer);
    return !all_sent && cursor->writer.next == start ? -1 : cursor->writer.next - start;
}
