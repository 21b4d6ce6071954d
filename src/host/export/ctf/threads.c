/* Writes an RTEMS stream as RTEMS's converter does. This needs thread names, but no analysis. */
#include "host/export/ctf/events.h"
#include "host/profile/rtems_threads.h"

#define EVENTS_AT_ONCE 512u

struct thread_export {
    struct ctf *ctf;
    struct profile profile;
    struct owners owners;
    /* Version 10's header goes before processor 0's first event. */
    bool owes_header;
    /* The converter for version 9 leaves the anchors out. */
    bool shows_uptime;
};

static inline const char *comm_of(struct thread_export *export, const struct ctf_cpu *cpu,
                                  uint64_t id)
{
    uint32_t task = owner_of(&export->owners, id);
    /* This avoids a branch, which would often be mispredicted. */
    const char *const comms[] = {export->profile.tasks.items[task].comm, cpu->idle.comm};

    return comms[is_idle_thread(id)];
}

static inline uint32_t tid_of(uint64_t id)
{
    return (uint32_t)id * !is_idle_thread(id);
}

void ctf_open_thread(struct ctf *ctf, const struct slice *run)
{
    const struct task *task = &ctf->session->profile->tasks.items[run->owner.task];
    struct ctf_cpu *cpu = &ctf->cpus[run->owner.executor];

    if (!task->is_idle)
        ctf_write_switch(&cpu->stream, run->start_ns, &cpu->idle, task->comm, tid_of(task->id));
}

static void write_shared_event(struct thread_export *export, struct ctf_cpu *cpu,
                               const struct event *event)
{
    owners_track(&export->owners, event);
    if (event->role == ROLE_SPAN_BEGIN) {
        ctf_write_loss(export->ctf, &cpu->stream, event,
                       export->owes_header && event->processor == 0);
        export->owes_header &= event->processor != 0;
        cpu->has_thread = false;
    } else if (event->number != EVENT_IMPLIED && event->role != ROLE_THREAD_CREATE &&
               event->role != ROLE_THREAD_ID && event->role != ROLE_THREAD_NAME) {
        ctf_write_event(export->ctf, &cpu->stream, event);
    }
}

static void write_events(struct thread_export *export, const struct event *events, size_t count)
{
    struct ctf *ctf = export->ctf;
    struct ctf_cpu *cpus = ctf->cpus;
    const uint64_t first_ns = ctf->session->range.first_ns;
    const uint64_t length = range_length(ctf->session->range);

    for (const struct event *event = events; event != events + count; event++) {
        struct ctf_cpu *cpu = &cpus[event->processor];

        if (event->ns - first_ns > length) {
            owners_track(&export->owners, event);
            ctf_pass_range(ctf, cpu, &cpu->has_passed_range, event);
        } else if (event->role == ROLE_SWITCH_OUT) {
            memcpy(cpu->thread.comm, comm_of(export, cpu, event->data), CTF_COMM_SIZE);
            cpu->thread.tid = tid_of(event->data);
            cpu->has_thread = true;
        } else if (event->role == ROLE_SWITCH_IN) {
            const char *comm = comm_of(export, cpu, event->data);

            if (cpu->has_thread)
                ctf_write_switch(&cpu->stream, event->ns, &cpu->thread, comm, tid_of(event->data));
            cpu->has_thread = false;
        } else if (event->traits & TRAIT_SHARED) {
            write_shared_event(export, cpu, event);
        } else if (export->shows_uptime ||
                   (event->role != ROLE_UPTIME_LOW && event->role != ROLE_UPTIME_HIGH)) {
            ctf_write_event(ctf, &cpu->stream, event);
        }
    }
}

bool ctf_write_threads(struct ctf *ctf)
{
    const struct recording *recording = ctf->session->recording;
    struct thread_export export = {.ctf = ctf,
                                   .owes_header = recording->version == 10,
                                   .shows_uptime = recording->version == 10};

    owners_init(&export.owners, recording, &export.profile);

    /* There is no read-ahead thread: the writer has the second processor, and a third is slower. */
    struct replay *replay = replay_open(recording, IN_CAUSAL_ORDER, ctf->session->diagnostics);
    struct event events[EVENTS_AT_ONCE];

    for (size_t count; !packet_writer_failed(&ctf->writer) &&
                       (count = replay_next(replay, events, EVENTS_AT_ONCE)) != 0;)
        write_events(&export, events, count);
    replay_close(replay);
    owners_free(&export.owners);
    profile_free(&export.profile);
    return ctf->session->diagnostics->error == NULL;
}
