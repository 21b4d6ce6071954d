/*
 * A kymo recording in CTF. Each executor is a processor, and after them each ring is one, for its
 * losses and the events that belong to no executor.
 */
#include "host/export/ctf_events.h"
#include "host/export/fiber_words.h"

#include <kymo/record.h>

#include <stdlib.h>

struct run_export {
    struct ctf *ctf;
    uint32_t first_ring;
    /* For each ring, the length that its latest RUN_LENGTH gave. */
    uint64_t *run_ticks;
};

static void switch_to(struct ctf_cpu *cpu, uint64_t ns, const char *comm, uint32_t tid)
{
    ctf_write_switch(&cpu->stream, ns, cpu->has_thread ? &cpu->thread : &cpu->idle, comm, tid);
    memcpy(cpu->thread.comm, comm, CTF_COMM_SIZE);
    cpu->thread.tid = tid;
    cpu->thread.state = 0;
    cpu->has_thread = tid != 0;
    cpu->has_ended = false;
}

static void flush_run_end(struct ctf_cpu *cpu)
{
    if (cpu->has_ended)
        switch_to(cpu, cpu->end_ns, cpu->idle.comm, 0);
}

/* A fiber that has ended counts as blocked, since its node lives on. */
static void write_reason(struct ctf *ctf, struct ctf_cpu *cpu, const struct event *event)
{
    const char *word = reason_word(event);
    uint32_t reason = kymo_run_reason(event->data);

    if (word == NULL)
        return;
    if (reason != KYMO_REASON_YIELD && reason != KYMO_REASON_MIGRATION)
        cpu->thread.state = CTF_STATE_BLOCKED;
    ctf->used[event->number] = true;
    cpu->stream.next =
        mempcpy(ctf_begin_event(&cpu->stream, event->number, event->ns), word, strlen(word) + 1);
}

static void write_migration(struct ctf *ctf, struct ctf_stream *stream, const struct event *event)
{
    uint8_t *out = ctf_begin_event(stream, event->number, event->ns);

    ctf->used[event->number] = true;
    stream->next = ctf_put_32(ctf_put_32(out, group_left(event)), group_entered(event));
}

static void write_run_event(const struct run_export *export, struct ctf_cpu *cpu,
                            const struct event *event, uint32_t node)
{
    const struct subject *subject = export->ctf->subject;
    /* One node can run on several executors at once, which one thread id cannot. */
    uint32_t tid = kymo_run_key(cpu->stream.cpu, node) + 1;
    uint64_t ns = event->ns;

    if (event->role == ROLE_RUN_CONTINUES && cpu->has_ended)
        return;
    if (event->role != ROLE_RUN_BEGIN || cpu->end_ns != ns)
        flush_run_end(cpu);
    if (event->role == ROLE_RUN_END) {
        /* If its begin was lost, its length still says when that was. */
        uint64_t length = ticks_to_ns(subject->recording, export->run_ticks[event->processor]);

        ns = ns - cpu->stream.last_ns > length ? ns - length : cpu->stream.last_ns;
    }
    if (event->role == ROLE_RUN_BEGIN || !cpu->has_thread || cpu->thread.tid != tid)
        switch_to(cpu, ns, analysis_findings(subject->analysis)->tasks.items[node].comm, tid);
    write_reason(export->ctf, cpu, event);
    cpu->has_ended = event->role == ROLE_RUN_END;
    cpu->end_ns = event->ns;
}

static void stop_all_runs(const struct run_export *export, uint64_t ns)
{
    for (struct ctf_cpu *cpu = export->ctf->cpus; cpu != export->ctf->cpus + export->first_ring;
         cpu++) {
        flush_run_end(cpu);
        if (cpu->has_thread)
            switch_to(cpu, ns, cpu->idle.comm, 0);
    }
}

/* A run that hangs has no event of its own to give it a width. */
static void write_open_run(struct ctf *ctf, struct ctf_cpu *cpu)
{
    const struct findings *findings = analysis_findings(ctf->subject->analysis);
    const struct executor *executor = &findings->executors.items[cpu->stream.cpu];
    uint32_t key = kymo_run_key(cpu->stream.cpu, executor->current);
    uint64_t last_ns = cpu->stream.last_ns;
    uint64_t end_ns = executor->running_until_ns;

    if (executor->current == NO_INDEX || executor->is_hidden || end_ns < last_ns)
        return;
    if (!cpu->has_thread || cpu->thread.tid != key + 1)
        switch_to(cpu,
                  end_ns - last_ns > executor->running_ns ? end_ns - executor->running_ns : last_ns,
                  findings->tasks.items[executor->current].comm, key + 1);
    ctf_write_data(ctf, &cpu->stream, KYMO_OWN_RUN_CONTINUES, end_ns, key);
}

static void write_event(const struct run_export *export, const struct event *event,
                        const struct attribution *attribution)
{
    bool has_executor = attribution->executor < export->first_ring;
    struct ctf_cpu *cpu =
        &export->ctf
             ->cpus[has_executor ? attribution->executor : export->first_ring + event->processor];

    switch (event->role) {
    case ROLE_SPAN_BEGIN:
        ctf_write_loss(export->ctf, &cpu->stream, event, false);
        export->run_ticks[event->processor] = 0;
        break;
    case ROLE_RUN_LENGTH:
        export->run_ticks[event->processor] = event->data;
        break;
    case ROLE_RUN_BEGIN:
    case ROLE_RUN_END:
    case ROLE_RUN_CONTINUES:
    case ROLE_RUN_ADOPTED:
        if (has_executor)
            write_run_event(export, cpu, event, attribution->task);
        break;
    case ROLE_RUN_TASK:
    case ROLE_WRITER_ARRIVES:
    case ROLE_WRITER_RESUMES:
    case ROLE_WRITER_STAYS:
    case ROLE_SPAN_END:
        break;
    default:
        if (event->role == ROLE_CLASSES_OFF && (event->data & KYMO_CLASS_TASKS))
            stop_all_runs(export, event->ns);
        flush_run_end(cpu);
        if (event->number == KYMO_OWN_MIGRATE)
            write_migration(export->ctf, &cpu->stream, event);
        else
            ctf_write_event(export->ctf, &cpu->stream, event);
        break;
    }
}

static bool write_events(void *context, const struct event *events,
                         const struct attribution *attributions, size_t count)
{
    const struct run_export *export = context;

    for (size_t i = 0; i < count; i++)
        write_event(export, &events[i], &attributions[i]);
    return !packet_writer_failed(&export->ctf->writer);
}

bool ctf_write_runs(struct ctf *ctf)
{
    uint32_t rings = ctf->subject->recording->processor_count;
    struct run_export export = {ctf, ctf->cpu_count - rings, allocate(rings, sizeof(uint64_t))};
    bool done = walk_events(ctf->subject, write_events, &export);

    analysis_finish(ctf->subject->analysis);
    for (uint32_t i = 0; i < export.first_ring; i++) {
        flush_run_end(&ctf->cpus[i]);
        write_open_run(ctf, &ctf->cpus[i]);
    }
    free(export.run_ticks);
    return done;
}
