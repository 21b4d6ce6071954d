/*
 * An RTEMS processor is a CTF processor. In a kymo recording each executor is one, and after them
 * each ring, for its losses and the events that belong to no executor.
 */
#include "host/export/ctf.h"

#include "host/export/ctf_stream.h"
#include "host/export/trace_folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PACKET_MEMORY (16u << 20)
#define PACKET_SIZE_MAX (256u << 10)
#define PACKET_SIZE_MIN (4u << 10)

#define STATE_RUNNABLE 0u
#define STATE_IDLE 1026u

struct ctf_thread {
    char comm[16];
    uint32_t tid;
};

struct ctf_cpu {
    struct ctf_stream stream;
    struct ctf_thread idle;
    /* For RTEMS the thread that was switched out, and for kymo the one that is running. */
    struct ctf_thread thread;
    bool has_thread;
    /* kymo: the run ended at this time, and the next may begin at the same. */
    bool has_ended;
    uint64_t end_ns;
};

struct ctf {
    const struct subject *subject;
    const struct recording *recording;
    const struct findings *findings;
    struct ctf_cpu *cpus;
    uint32_t cpu_count;
    uint32_t first_ring;
    /* For each ring, the length that its latest RUN_LENGTH gave. */
    uint64_t *run_ticks;
    bool wrote_header;
    bool used[KYMO_EVENT_COUNT];
};

static inline void write_switch(struct ctf_cpu *cpu, uint64_t ns, const struct ctf_thread *from,
                                const struct ctf_thread *to)
{
    uint8_t *out = ctf_begin_event(&cpu->stream, CTF_SCHED_SWITCH, ns);

    out = ctf_put_32(mempcpy(out, from->comm, sizeof from->comm), from->tid);
    *out++ = 0;
    out = ctf_put_16(out, from->tid == 0 ? STATE_IDLE : STATE_RUNNABLE);
    out = ctf_put_32(mempcpy(out, to->comm, sizeof to->comm), to->tid);
    *out++ = 0;
    cpu->stream.next = out;
}

static inline void write_data(struct ctf *ctf, struct ctf_stream *stream, unsigned number,
                              uint64_t ns, uint64_t data)
{
    ctf->used[number] = true;
    stream->next = ctf_put_64(ctf_begin_event(stream, number, ns), data);
}

static void write_code(struct ctf *ctf, struct ctf_stream *stream, const struct event *event)
{
    const char *code = symbols_describe_event(ctf->subject->symbols, event);
    uint8_t *out = ctf_begin_event(stream, event->number, event->ns);

    ctf->used[event->number] = true;
    out = mempcpy(out, code, text_prefix_size(code, CTF_TEXT_MAX));
    *out++ = '\0';
    stream->next = out;
}

static inline void write_event(struct ctf *ctf, struct ctf_stream *stream,
                               const struct event *event)
{
    if (event->role == ROLE_INTERRUPT_ENTRY || event->role == ROLE_INTERRUPT_EXIT) {
        bool is_exit = event->role == ROLE_INTERRUPT_EXIT;
        uint8_t *out = ctf_begin_event(stream, CTF_IRQ_HANDLER_ENTRY + is_exit, event->ns);

        /* An empty name, or a result of 1. */
        out = ctf_put_32(out, (uint32_t)event->data);
        *out++ = is_exit;
        stream->next = out;
    } else if (ctf->recording->dialect.is_code[event->number]) {
        write_code(ctf, stream, event);
    } else {
        write_data(ctf, stream, event->number, event->ns, event->data);
    }
}

static void begin_span(struct ctf *ctf, struct ctf_cpu *cpu, const struct event *event)
{
    const struct recording *recording = ctf->recording;

    if (event->data != 0)
        ctf_stream_discard(&cpu->stream, event->ns, event->data);
    /* As RTEMS's converter has it: version 10's header, as events before processor 0's first. */
    if (event->processor == 0 && !ctf->wrote_header && recording->version == 10 &&
        !recording->is_kymo) {
        for (size_t i = 0; i < recording->header_items.count; i++)
            write_data(ctf, &cpu->stream, kymo_word_event(recording->header_items.items[i].word),
                       event->ns, recording->header_items.items[i].data);
        ctf->wrote_header = true;
    }
    for (unsigned number = 0; event->data != 0 && number < KYMO_EVENT_COUNT; number++) {
        if (recording->dialect.roles[number] == ROLE_OVERFLOW) {
            write_data(ctf, &cpu->stream, number, event->ns, event->data);
            break;
        }
    }
    cpu->has_thread = false;
}

static inline struct ctf_thread thread_of(const struct ctf *ctf, const struct ctf_cpu *cpu,
                                          uint32_t task, uint32_t tid)
{
    struct ctf_thread thread = {.tid = tid};

    if (ctf->findings->tasks.items[task].is_idle)
        return cpu->idle;
    memcpy(thread.comm, ctf->findings->tasks.items[task].comm, sizeof thread.comm);
    return thread;
}

static inline void write_rtems_event(struct ctf *ctf, const struct event *event, uint32_t task)
{
    struct ctf_cpu *cpu = &ctf->cpus[event->processor];

    if (event->role == ROLE_SWITCH_OUT) {
        cpu->thread = thread_of(ctf, cpu, task, (uint32_t)event->data);
        cpu->has_thread = true;
    } else if (event->role == ROLE_SWITCH_IN) {
        struct ctf_thread next = thread_of(ctf, cpu, task, (uint32_t)event->data);

        if (cpu->has_thread)
            write_switch(cpu, event->ns, &cpu->thread, &next);
        cpu->has_thread = false;
    } else if (event->role == ROLE_SPAN_BEGIN) {
        begin_span(ctf, cpu, event);
    } else if (event->number != EVENT_IMPLIED &&
               (event->role < ROLE_THREAD_CREATE || event->role > ROLE_THREAD_NAME)) {
        write_event(ctf, &cpu->stream, event);
    }
}

static void switch_to(struct ctf_cpu *cpu, uint64_t ns, const struct ctf_thread *next)
{
    write_switch(cpu, ns, cpu->has_thread ? &cpu->thread : &cpu->idle, next);
    cpu->thread = *next;
    cpu->has_thread = next->tid != 0;
    cpu->has_ended = false;
}

static void flush_run_end(struct ctf_cpu *cpu)
{
    if (cpu->has_ended)
        switch_to(cpu, cpu->end_ns, &cpu->idle);
}

static void write_run_event(struct ctf *ctf, struct ctf_cpu *cpu, const struct event *event,
                            uint32_t node)
{
    /* One node can run on several executors at once, which one thread id cannot. */
    struct ctf_thread thread = thread_of(ctf, cpu, node, kymo_run_key(cpu->stream.cpu, node) + 1);
    uint64_t ns = event->ns;

    if (event->role == ROLE_RUN_CONTINUES && cpu->has_ended)
        return;
    if (event->role != ROLE_RUN_BEGIN || cpu->end_ns != ns)
        flush_run_end(cpu);
    if (event->role == ROLE_RUN_END) {
        /* If its begin was lost, its length still says when that was. */
        uint64_t length = ticks_to_ns(ctf->recording, ctf->run_ticks[event->processor]);

        ns = ns - cpu->stream.last_ns > length ? ns - length : cpu->stream.last_ns;
    }
    if (event->role == ROLE_RUN_BEGIN || !cpu->has_thread || cpu->thread.tid != thread.tid)
        switch_to(cpu, ns, &thread);
    cpu->has_ended = event->role == ROLE_RUN_END;
    cpu->end_ns = event->ns;
}

static void write_kymo_event(struct ctf *ctf, const struct event *event,
                             const struct attribution *attribution)
{
    bool has_executor = attribution->executor < ctf->first_ring;
    struct ctf_cpu *cpu =
        &ctf->cpus[has_executor ? attribution->executor : ctf->first_ring + event->processor];

    switch (event->role) {
    case ROLE_SPAN_BEGIN:
        begin_span(ctf, cpu, event);
        ctf->run_ticks[event->processor] = 0;
        break;
    case ROLE_RUN_LENGTH:
        ctf->run_ticks[event->processor] = event->data;
        break;
    case ROLE_RUN_BEGIN:
    case ROLE_RUN_END:
    case ROLE_RUN_CONTINUES:
        if (has_executor)
            write_run_event(ctf, cpu, event, attribution->task);
        break;
    case ROLE_RUN_TASK:
    case ROLE_WRITER_ARRIVES:
    case ROLE_WRITER_RESUMES:
    case ROLE_WRITER_STAYS:
    case ROLE_SPAN_END:
        break;
    default:
        flush_run_end(cpu);
        write_event(ctf, &cpu->stream, event);
        break;
    }
}

static bool write_events(void *context, const struct event *events,
                         const struct attribution *attributions, size_t count)
{
    struct ctf *ctf = context;

    if (ctf->recording->is_kymo) {
        for (size_t i = 0; i < count; i++)
            write_kymo_event(ctf, &events[i], &attributions[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            write_rtems_event(ctf, &events[i], attributions[i].task);
    }
    return ctf->subject->diagnostics->error == NULL;
}

static void open_cpus(struct ctf *ctf)
{
    ctf->first_ring = ctf->recording->is_kymo ? (uint32_t)ctf->findings->executors.count : 0;
    ctf->cpu_count = ctf->first_ring + ctf->recording->processor_count;
    ctf->cpus = allocate(ctf->cpu_count, sizeof *ctf->cpus);
    ctf->run_ticks = allocate(ctf->recording->processor_count, sizeof *ctf->run_ticks);

    size_t size = PACKET_MEMORY / ctf->cpu_count;

    size = size > PACKET_SIZE_MAX   ? PACKET_SIZE_MAX
           : size < PACKET_SIZE_MIN ? PACKET_SIZE_MIN
                                    : size;
    for (uint32_t i = 0; i < ctf->cpu_count; i++) {
        ctf->cpus[i].stream = (struct ctf_stream){.cpu = i, .packet_size = size};
        snprintf(ctf->cpus[i].idle.comm, sizeof ctf->cpus[i].idle.comm, "IDLE/%" PRIu32, i);
    }
}

bool write_ctf(const struct subject *subject, const char *path)
{
    struct ctf ctf = {
        .subject = subject,
        .recording = subject->recording,
        .findings = analysis_findings(subject->analysis),
    };

    if (!trace_folder_begin(path, subject->diagnostics))
        return trace_folder_end(false);
    open_cpus(&ctf);

    bool is_whole = walk_events(subject, write_events, &ctf);

    for (uint32_t i = 0; i < ctf.cpu_count; i++) {
        flush_run_end(&ctf.cpus[i]);
        is_whole &= ctf_stream_close(&ctf.cpus[i].stream);
    }
    free(ctf.cpus);
    free(ctf.run_ticks);
    symbols_finish(subject->symbols);
    return trace_folder_end(is_whole && write_ctf_metadata(ctf.recording, ctf.used));
}
