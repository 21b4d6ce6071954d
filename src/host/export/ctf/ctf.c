#include "host/export/ctf/ctf.h"

#include "host/export/ctf/events.h"
#include "host/export/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PACKET_MEMORY (16u << 20)
#define PACKET_SIZE_MAX (128u << 10)
#define PACKET_SIZE_MIN (4u << 10)

void ctf_write_code(struct ctf *ctf, struct ctf_stream *stream, const struct event *event)
{
    struct frame_text code = frame_text(event_frame(ctf->session, event));
    uint8_t *out = ctf_begin_event(stream, event->number, event->ns);

    ctf->used[event->number] = true;
    out = mempcpy(out, code.text, text_prefix_size(code.text, CTF_TEXT_MAX));
    *out++ = '\0';
    stream->next = out;
}

void ctf_write_loss(struct ctf *ctf, struct ctf_stream *stream, const struct event *event,
                    bool with_header)
{
    const struct recording *recording = ctf->session->recording;
    unsigned overflow = 0;

    if (event->data != 0)
        ctf_stream_discard(stream, event->ns, event->data);
    for (size_t i = 0; with_header && i < recording->header_items.count; i++) {
        const struct item *item = &recording->header_items.items[i];

        ctf_write_data(ctf, stream, kymo_word_event(item->word), event->ns, item->data);
    }
    while (recording->dialect.kinds[overflow].role != ROLE_OVERFLOW)
        overflow++;
    if (event->data != 0)
        ctf_write_data(ctf, stream, overflow, event->ns, event->data);
}

static void open_cpus(struct ctf *ctf)
{
    size_t size = PACKET_MEMORY / ctf->cpu_count;

    size = size > PACKET_SIZE_MAX   ? PACKET_SIZE_MAX
           : size < PACKET_SIZE_MIN ? PACKET_SIZE_MIN
                                    : size;
    packet_writer_init(&ctf->writer, size);
    ctf->cpus = allocate(ctf->cpu_count, sizeof *ctf->cpus);
    for (uint32_t i = 0; i < ctf->cpu_count; i++) {
        ctf->cpus[i].stream = (struct ctf_stream){.cpu = i, .writer = &ctf->writer};
        ctf->cpus[i].process = ctf->first->next == NULL ? ctf->first : NULL;
        snprintf(ctf->cpus[i].idle.comm, CTF_COMM_SIZE, "IDLE/%" PRIu32, i);
    }
}

static void close_cpus(struct ctf *ctf)
{
    uint64_t last_ns = ctf->first->range.first_ns;

    for (uint32_t i = 0; i < ctf->cpu_count; i++)
        last_ns = ctf->cpus[i].stream.last_ns > last_ns ? ctf->cpus[i].stream.last_ns : last_ns;
    for (uint32_t i = 0; i < ctf->cpu_count; i++) {
        /* Scripts count on a file for each processor, even a silent one. */
        if (ctf->cpus[i].stream.packet == NULL)
            ctf_stream_turn_page(&ctf->cpus[i].stream, last_ns);
        ctf_stream_close(&ctf->cpus[i].stream);
    }
    free(ctf->cpus);
}

bool write_ctf(const struct session *session, struct trace_place place)
{
    const struct recording *recording = session->recording;
    struct ctf ctf = {
        .first = session, .session = session, .cpu_count = recording->processor_count};

    if (recording->is_kymo)
        ctf_place_processes(&ctf);
    if (!trace_folder_begin(place, ctf.cpu_count, session->diagnostics)) {
        ctf_free_processes(&ctf);
        return trace_folder_end(false, 0);
    }
    open_cpus(&ctf);

    bool is_whole = ctf_begin_range(&ctf) &&
                    (recording->is_kymo ? ctf_write_runs(&ctf) : ctf_write_threads(&ctf));

    close_cpus(&ctf);
    symbols_finish(session->symbols);

    int error = packet_writer_finish(&ctf.writer);

    if (error == 0)
        error = ctf_write_metadata(&ctf);
    ctf_free_processes(&ctf);
    return trace_folder_end(is_whole, error);
}
