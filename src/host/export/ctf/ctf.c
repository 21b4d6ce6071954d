#include "host/export/ctf/ctf.h"

#include "host/export/ctf/events.h"
#include "host/export/words.h"
#include "host/profile/totals.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PACKET_MEMORY (16u << 20)
#define PACKET_SIZE_MAX (128u << 10)
#define PACKET_SIZE_MIN (4u << 10)

void ctf_write_code(struct ctf *ctf, struct ctf_stream *stream, const struct event *event)
{
    const struct frame *frame = event_frame(ctf->session, event);
    struct code_text *code = &ctf->codes[frame->hash % COUNT_OF(ctf->codes)];
    uint8_t *out = ctf_begin_event(stream, event->number, event->ns);

    if (code->size == 0 || code->hash != frame->hash) {
        struct frame_text whole = frame_text(frame);

        code->hash = frame->hash;
        code->size = text_prefix_size(whole.text, CTF_TEXT_MAX);
        memcpy(code->text, whole.text, code->size);
    }
    ctf->used[event->number] = true;
    out = mempcpy(out, code->text, code->size);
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
    size_t size = PACKET_MEMORY / (ctf->cpu_count != 0 ? ctf->cpu_count : 1);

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
        /* Scripts expect a file for each processor, even one with no events. */
        if (ctf->cpus[i].stream.packet == NULL)
            ctf_stream_next_packet(&ctf->cpus[i].stream, last_ns);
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

static void take_slice(void *context, const struct slice *slice)
{
    struct ctf *ctf = context;

    if (slice->kind != SLICE_RUN || !slice->is_partial || !slice->run.is_followed ||
        slice->start_ns != ctf->session->range.first_ns)
        return;
    if (ctf->session->recording->is_kymo)
        ctf_open_run(ctf, slice);
    else
        ctf_open_thread(ctf, slice);
}

bool ctf_begin_range(struct ctf *ctf)
{
    bool done = true;

    if (ctf->first->range.first_ns == 0)
        return true;
    /* RTEMS threads get their names from events, so those must be read first. */
    if (!ctf->first->recording->is_kymo)
        done = analyse_processes_in_time_order(ctf->first);
    for (ctf->session = ctf->first; done && ctf->session != NULL; ctf->session = ctf->session->next)
        done = walk_slices(ctf->session, (struct slice_sink){take_slice, ctf}, NULL);
    ctf->session = ctf->first;
    return done;
}

void ctf_pass_range(struct ctf *ctf, struct ctf_cpu *cpu, bool *has_passed,
                    const struct event *event)
{
    uint64_t end_ns = ctf->session->range.last_ns;

    if (event->ns <= end_ns || *has_passed)
        return;
    *has_passed = true;
    if (event->role == ROLE_SPAN_BEGIN && event->data != 0 &&
        ctf->session->profile->process.start_ns <= end_ns)
        ctf_stream_discard(&cpu->stream, end_ns, event->data);
}

static uint16_t renamed_kind(struct ctf *ctf, uint16_t number, const char *name)
{
    size_t index = 0;

    while (index < ctf->renamed.count && (ctf->renamed.items[index].number != number ||
                                          strcmp(ctf->renamed.items[index].name, name) != 0))
        index++;
    if (index == CTF_RENAMED_MAX)
        return number;
    if (index == ctf->renamed.count)
        *LIST_ADD(ctf->renamed) = (struct renamed_event){number, name};
    return (uint16_t)(CTF_EVENT_KINDS + index);
}

/* CTF has one name for each kind, so an event that a later process renames gets a new kind. */
static uint16_t *number_kinds(struct ctf *ctf, const struct recording *recording)
{
    uint16_t *kinds = allocate(KYMO_EVENT_COUNT, sizeof *kinds);

    for (uint16_t number = 0; number < KYMO_EVENT_COUNT; number++) {
        const char *name = event_name(recording, number);

        kinds[number] = strcmp(name, event_name(ctf->first->recording, number)) == 0
                            ? number
                            : renamed_kind(ctf, number, name);
    }
    return kinds;
}

void ctf_place_processes(struct ctf *ctf)
{
    uint32_t rings = 0;

    ctf->processes = allocate(process_count(ctf->first), sizeof *ctf->processes);
    for (const struct session *process = ctf->first; process != NULL; process = process->next) {
        const struct recording *recording = process->recording;
        struct ctf_process *placed = &ctf->processes[process->position];

        for (uint32_t i = 0; i < process->profile->executors.count; i++)
            *LIST_ADD(placed->cpus) =
                is_false_executor(&recording->metadata, i) ? NO_INDEX : ctf->first_ring++;
        placed->rings = allocate(recording->processor_count, sizeof *placed->rings);
        placed->wake_targets = find_wake_targets(process);
        placed->kinds = process != ctf->first ? number_kinds(ctf, recording) : NULL;
        rings = recording->processor_count > rings ? recording->processor_count : rings;
    }
    ctf->cpu_count = ctf->first_ring + rings;
}

void ctf_free_processes(struct ctf *ctf)
{
    for (size_t i = 0; ctf->processes != NULL && i < process_count(ctf->first); i++) {
        free(ctf->processes[i].cpus.items);
        free(ctf->processes[i].rings);
        wake_targets_free(ctf->processes[i].wake_targets);
        free(ctf->processes[i].kinds);
    }
    free(ctf->processes);
    free(ctf->renamed.items);
}

void ctf_write_process(struct ctf *ctf, struct ctf_cpu *cpu, uint64_t ns)
{
    const struct metadata *metadata = &ctf->session->recording->metadata;
    const char *name = metadata->process.name != NULL ? metadata->process.name : "";
    uint8_t *out =
        ctf_put_32(ctf_begin_event(&cpu->stream, CTF_PROCESS, ns), (uint32_t)metadata->process.pid);

    out = mempcpy(out, name, text_prefix_size(name, CTF_TEXT_MAX - sizeof(uint32_t)));
    *out++ = '\0';
    cpu->stream.next = out;
    cpu->process = ctf->session;
    ctf->used[CTF_PROCESS] = true;
}
