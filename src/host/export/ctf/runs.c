/*
 * A kymo recording in CTF. Each executor is a processor, and after them each ring is one, for its
 * losses and the events that belong to no executor.
 *
 * A wake-up is a sched_waking of the thread in which the task then ran, or if it never did, that in
 * which its node ran last. RTEMS records no wake-ups. A range begins with a switch to each run that
 * is open then.
 *
 * - Yields, migrates, or was woken during the run to run there again: Runnable.
 * - Is a fiber that waits or ends, or is of a node that has wake-ups: Blocked.
 * - Is any other, so that nothing tells: Runnable, as RTEMS's converter has it.
 *
 * A fiber's run ends in a KYMO_RUN_END with its reason. KYMO_MIGRATE has from_group and to_group.
 */
#include "host/export/ctf/events.h"
#include "host/export/words.h"

#include <kymo/record.h>

static struct ctf_process *current_process(const struct ctf *ctf)
{
    return &ctf->processes[ctf->session->position];
}

/* Returns NULL if the executor has no processor in the trace. */
static struct ctf_cpu *cpu_of(const struct ctf *ctf, uint32_t executor)
{
    const struct ctf_process *process = current_process(ctf);
    uint32_t cpu = executor < process->cpus.count ? process->cpus.items[executor] : NO_INDEX;

    return cpu != NO_INDEX ? &ctf->cpus[cpu] : NULL;
}

static void claim(struct ctf *ctf, struct ctf_cpu *cpu, uint64_t ns)
{
    if (cpu->process != ctf->session)
        ctf_write_process(ctf, cpu, ns);
}

static void switch_to(struct ctf_cpu *cpu, uint64_t ns, const char *comm, uint32_t tid)
{
    ctf_write_switch(&cpu->stream, ns, cpu->has_thread ? &cpu->thread : &cpu->idle, comm, tid);
    memcpy(cpu->thread.comm, comm, CTF_COMM_SIZE);
    cpu->thread.tid = tid;
    cpu->thread.state = 0;
    cpu->has_thread = tid != 0;
    cpu->has_ended = false;
}

static uint32_t tid_of(const struct ctf_cpu *cpu, uint32_t node)
{
    /* One node can run on several executors at once, which one thread id cannot. */
    return kymo_run_key(cpu->stream.cpu, node) + 1;
}

static const char *comm_of(const struct ctf *ctf, uint32_t node)
{
    const struct profile *profile = ctf->session->profile;
    static const char none[CTF_COMM_SIZE];

    /* A damaged stream can use a node that no note names, before the analysis has met it. */
    return node < profile->tasks.count ? profile->tasks.items[node].comm : none;
}

static void switch_to_node(struct ctf *ctf, struct ctf_cpu *cpu, uint64_t ns, uint32_t node)
{
    ns = later_of(ns, ctf->session->range.first_ns);
    claim(ctf, cpu, ns);
    switch_to(cpu, ns, comm_of(ctf, node), tid_of(cpu, node));
}

static void flush_run_end(struct ctf_cpu *cpu)
{
    if (cpu->has_ended)
        switch_to(cpu, cpu->end_ns, cpu->idle.comm, 0);
}

/* A task that has ended counts as blocked, since its node lives on. */
static bool waits_after(const struct ctf *ctf, const struct ctf_cpu *cpu, const struct event *end,
                        uint32_t node)
{
    uint32_t reason = kymo_run_reason(end->data);

    if (cpu->is_woken || reason == KYMO_REASON_YIELD || reason == KYMO_REASON_MIGRATION)
        return false;
    return reason != KYMO_REASON_UNKNOWN || is_ever_woken(current_process(ctf)->wake_targets, node);
}

static void write_reason(struct ctf *ctf, struct ctf_cpu *cpu, const struct event *event)
{
    const char *word = reason_word(event);

    if (word == NULL)
        return;
    ctf->used[event->number] = true;
    cpu->stream.next =
        mempcpy(ctf_begin_event(&cpu->stream, event->number, event->ns), word, strlen(word) + 1);
}

/* `waker` is the processor that the event is on. */
static void write_waking(struct ctf *ctf, struct ctf_cpu *waker, const struct event *event,
                         uint32_t own_executor)
{
    const struct ctf_process *process = current_process(ctf);
    uint32_t node = kymo_run_node(event->data);
    uint32_t executor = next_wake_target(process->wake_targets, node);
    struct ctf_cpu *target = cpu_of(ctf, executor != NO_INDEX       ? executor
                                         : own_executor != NO_INDEX ? own_executor
                                                                    : 0);

    if (target == NULL)
        return;

    uint8_t *out = ctf_begin_event(&waker->stream, CTF_SCHED_WAKING, event->ns);

    out = ctf_put_32(mempcpy(out, comm_of(ctf, node), CTF_COMM_SIZE), tid_of(target, node));
    *out++ = 0;
    waker->stream.next = ctf_put_32(out, target->stream.cpu);
    ctf->used[CTF_SCHED_WAKING] = true;
    target->is_woken |= target->task_id == process->rings[event->processor].task_id;
}

static void write_migration(struct ctf *ctf, struct ctf_stream *stream, const struct event *event)
{
    uint8_t *out = ctf_begin_event(stream, event->number, event->ns);

    ctf->used[event->number] = true;
    stream->next = ctf_put_32(ctf_put_32(out, group_left(event)), group_entered(event));
}

static void write_run_event(struct ctf *ctf, struct ctf_cpu *cpu, const struct event *event,
                            uint32_t node)
{
    const struct ctf_ring *ring = &current_process(ctf)->rings[event->processor];
    uint64_t ns = event->ns;

    if (event->role == ROLE_RUN_CONTINUES && cpu->has_ended)
        return;
    if (event->role != ROLE_RUN_BEGIN || cpu->end_ns != ns)
        flush_run_end(cpu);
    /* If its begin was lost, its length still says when that was. */
    if (event->role == ROLE_RUN_END)
        ns = later_of(earlier_by(ns, ticks_to_ns(ctf->session->recording, ring->run_ticks)),
                      cpu->stream.last_ns);
    if (event->role == ROLE_RUN_BEGIN || !cpu->has_thread || cpu->thread.tid != tid_of(cpu, node)) {
        switch_to_node(ctf, cpu, ns, node);
        cpu->is_woken &= event->role == ROLE_RUN_ADOPTED;
    }
    if (ring->has_task_id)
        cpu->task_id = ring->task_id;
    write_reason(ctf, cpu, event);
    cpu->has_ended = event->role == ROLE_RUN_END;
    cpu->end_ns = event->ns;
    if (cpu->has_ended && waits_after(ctf, cpu, event, node))
        cpu->thread.state = CTF_STATE_BLOCKED;
}

static void stop_all_runs(const struct ctf *ctf, uint64_t ns)
{
    for (uint32_t i = 0; i < current_process(ctf)->cpus.count; i++) {
        struct ctf_cpu *cpu = cpu_of(ctf, i);

        if (cpu == NULL)
            continue;
        flush_run_end(cpu);
        if (cpu->has_thread)
            switch_to(cpu, ns, cpu->idle.comm, 0);
    }
}

/* A run that hangs has no later event, so write one to give it a width. */
static void write_open_run(struct ctf *ctf, struct ctf_cpu *cpu, uint32_t index)
{
    const struct profile *profile = ctf->session->profile;
    const struct executor *executor = &profile->executors.items[index];
    uint32_t key = kymo_run_key(cpu->stream.cpu, executor->current);
    uint64_t last_ns = cpu->stream.last_ns;
    uint64_t end_ns = executor->running_until_ns;

    if (executor->current == NO_INDEX || executor->is_hidden || end_ns < last_ns)
        return;
    if (!cpu->has_thread || cpu->thread.tid != key + 1)
        switch_to_node(ctf, cpu, later_of(earlier_by(end_ns, executor->running_ns), last_ns),
                       executor->current);
    ctf_write_data(ctf, &cpu->stream, KYMO_OWN_RUN_CONTINUES, end_ns, key);
}

static void write_plain_event(struct ctf *ctf, struct ctf_cpu *cpu, const struct event *event)
{
    const uint16_t *kinds = current_process(ctf)->kinds;
    struct event renamed;

    if (event->role == ROLE_CLASSES_OFF && (event->data & KYMO_CLASS_TASKS))
        stop_all_runs(ctf, event->ns);
    flush_run_end(cpu);
    if (event->number == KYMO_OWN_RUN_VOID && cpu->has_thread)
        switch_to(cpu, event->ns, cpu->idle.comm, 0);
    claim(ctf, cpu, event->ns);
    if (event->number == KYMO_OWN_MIGRATE) {
        write_migration(ctf, &cpu->stream, event);
        return;
    }
    if (kinds != NULL && event->number < KYMO_EVENT_COUNT) {
        renamed = *event;
        renamed.number = kinds[event->number];
        event = &renamed;
    }
    ctf_write_event(ctf, &cpu->stream, event);
}

static void write_event(struct ctf *ctf, const struct event *event,
                        const struct attribution *attribution)
{
    struct ctf_cpu *executor = cpu_of(ctf, attribution->executor);
    struct ctf_cpu *cpu =
        executor != NULL ? executor : &ctf->cpus[ctf->first_ring + event->processor];

    switch (event->role) {
    case ROLE_SPAN_BEGIN:
        if (event->data != 0)
            claim(ctf, cpu, event->ns);
        ctf_write_loss(ctf, &cpu->stream, event, false);
        break;
    case ROLE_WAKE:
        write_plain_event(ctf, cpu, event);
        if (current_process(ctf)->rings[event->processor].has_task_id)
            write_waking(ctf, cpu, event, attribution->executor);
        break;
    case ROLE_RUN_BEGIN:
    case ROLE_RUN_END:
    case ROLE_RUN_CONTINUES:
    case ROLE_RUN_ADOPTED:
        if (executor != NULL)
            write_run_event(ctf, cpu, event, attribution->task);
        break;
    case ROLE_RUN_TASK:
    case ROLE_RUN_LENGTH:
    case ROLE_WRITER_ARRIVES:
    case ROLE_WRITER_RESUMES:
    case ROLE_WRITER_STAYS:
    case ROLE_SPAN_END:
        break;
    default:
        write_plain_event(ctf, cpu, event);
        break;
    }
}

void ctf_open_run(struct ctf *ctf, const struct slice *run)
{
    struct ctf_cpu *cpu = cpu_of(ctf, run->owner.executor);

    if (cpu == NULL)
        return;
    switch_to_node(ctf, cpu, run->start_ns, run->owner.task);
    cpu->task_id = run->run.task_id;
}

static bool write_events(void *context, const struct session *process, const struct event *events,
                         const struct attribution *attributions, size_t count)
{
    struct ctf *ctf = context;

    ctf->session = process;
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        struct ctf_ring *ring = &current_process(ctf)->rings[event->processor];

        if (is_in_range(process->range, event->ns))
            write_event(ctf, event, &attributions[i]);
        else
            ctf_pass_range(ctf, &ctf->cpus[ctf->first_ring + event->processor],
                           &ring->has_passed_range, event);
        ring->run_ticks = event->role == ROLE_RUN_LENGTH ? event->data : 0;
        ring->has_task_id = event->role == ROLE_RUN_TASK;
        ring->task_id = event->data;
    }
    return !packet_writer_failed(&ctf->writer);
}

bool ctf_write_runs(struct ctf *ctf)
{
    bool done = walk_processes(ctf->first, write_events, ctf);

    for (const struct session *process = ctf->first; process != NULL; process = process->next) {
        ctf->session = process;
        analysis_finish(process->analysis);
        for (uint32_t i = 0; i < current_process(ctf)->cpus.count; i++) {
            struct ctf_cpu *cpu = cpu_of(ctf, i);

            if (cpu == NULL)
                continue;
            flush_run_end(cpu);
            write_open_run(ctf, cpu, i);
        }
    }
    return done;
}
