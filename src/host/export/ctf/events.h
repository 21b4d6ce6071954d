/* What the parts of the CTF writer share. */
#ifndef KYMO_HOST_EXPORT_CTF_EVENTS_H
#define KYMO_HOST_EXPORT_CTF_EVENTS_H

#include "host/export/ctf/stream.h"
#include "host/profile/session.h"

/* Returns NULL if the process has no wake-ups, or on an error. The other calls accept NULL. */
struct wake_targets *find_wake_targets(const struct session *process);
void wake_targets_free(struct wake_targets *targets);

/* Whether the node is ever woken. Only then is it known to be blocked between its runs. */
bool is_ever_woken(const struct wake_targets *targets, uint32_t node);

/* Returns the executor on which the next wake-up's task ran, else its node's last, or NO_INDEX. */
uint32_t next_wake_target(struct wake_targets *targets, uint32_t node);

/* Any other thread is switched out as runnable, which is 0. */
#define CTF_STATE_IDLE 1026u
#define CTF_STATE_BLOCKED 1u

#define CTF_COMM_SIZE 16u

/* The most events that later processes can name differently from the first process. */
#define CTF_RENAMED_MAX 4096u

struct ctf_thread {
    char comm[CTF_COMM_SIZE];
    /* Zero for idle. */
    uint32_t tid;
    /* Its `prev_state` when it is switched out, unless it is idle. */
    uint16_t state;
};

struct ctf_cpu {
    struct ctf_stream stream;
    struct ctf_thread idle;
    /* For RTEMS the thread that was switched out, and for kymo the one that is running. */
    struct ctf_thread thread;
    bool has_thread;
    /* kymo: the run ended at `end_ns`. The switch waits, as the next run may begin at that time. */
    bool has_ended;
    uint64_t end_ns;
    /* kymo: the running task, and whether it has been woken since its run began. */
    uint64_t task_id;
    bool is_woken;
    /* RTEMS: its events have gone past the range. */
    bool has_passed_range;
    /* With several processes, this is the one that its latest CTF_PROCESS event named. */
    const struct session *process;
};

struct ctf_ring {
    bool has_passed_range;
    /* The data of a RUN_LENGTH or RUN_TASK, which belongs to the ring's next event. */
    uint64_t run_ticks;
    bool has_task_id;
    uint64_t task_id;
};

/* Where a kymo process's events go. */
struct ctf_process {
    /* By executor: its processor in the trace, or NO_INDEX. */
    LIST(uint32_t) cpus;
    struct ctf_ring *rings;
    struct wake_targets *wake_targets;
    /* By event number, its kind in the trace. NULL where the two are the same. */
    uint16_t *kinds;
};

struct renamed_event {
    uint16_t number;
    const char *name;
};

/* The text of the frame that has this hash. */
struct code_text {
    uint64_t hash;
    size_t size;
    char text[CTF_TEXT_MAX];
};

struct ctf {
    /* A cache, since formatting a frame costs more than the rest of its event. */
    struct code_text codes[64];
    const struct session *first;
    /* The process whose events are being written. */
    const struct session *session;
    /* For kymo, indexed by the process's position. */
    struct ctf_process *processes;
    /* Their kinds count from CTF_EVENT_KINDS. */
    LIST(struct renamed_event) renamed;
    struct packet_writer writer;
    struct ctf_cpu *cpus;
    uint32_t cpu_count;
    /* For kymo, the processors before this are executors. All processes share the rest. */
    uint32_t first_ring;
    /* The kinds that need declaring. */
    bool used[CTF_EVENT_KINDS + CTF_RENAMED_MAX];
};

/* For kymo: numbers the processors and the kinds of events. */
void ctf_place_processes(struct ctf *ctf);
void ctf_free_processes(struct ctf *ctf);

/* Writes the event that names the process of the following events on this processor. */
void ctf_write_process(struct ctf *ctf, struct ctf_cpu *cpu, uint64_t ns);

/* Switches in the runs that are open as the range begins, with one of the next two. */
bool ctf_begin_range(struct ctf *ctf);
void ctf_open_thread(struct ctf *ctf, const struct slice *run);
void ctf_open_run(struct ctf *ctf, const struct slice *run);

/* Takes an event outside the range. If the range ends in a gap, this reports the loss. */
void ctf_pass_range(struct ctf *ctf, struct ctf_cpu *cpu, bool *has_passed,
                    const struct event *event);

/* One of these two writes all the events. */
bool ctf_write_threads(struct ctf *ctf);
bool ctf_write_runs(struct ctf *ctf);

/* Writes the metadata file into the open trace folder. Returns 0 or an errno value. */
int ctf_write_metadata(const struct ctf *ctf);

void ctf_write_code(struct ctf *ctf, struct ctf_stream *stream, const struct event *event);

/* Reports a loss before a span: as discarded events, and as RTEMS's converter shows it. */
void ctf_write_loss(struct ctf *ctf, struct ctf_stream *stream, const struct event *event,
                    bool with_header);

static inline void ctf_write_switch(struct ctf_stream *stream, uint64_t ns,
                                    const struct ctf_thread *from, const char *next_comm,
                                    uint32_t next_tid)
{
    uint8_t *out = ctf_begin_event(stream, CTF_SCHED_SWITCH, ns);

    out = ctf_put_32(mempcpy(out, from->comm, CTF_COMM_SIZE), from->tid);
    *out++ = 0;
    out = ctf_put_16(out, (uint16_t)((from->tid == 0) * CTF_STATE_IDLE | from->state));
    out = ctf_put_32(mempcpy(out, next_comm, CTF_COMM_SIZE), next_tid);
    *out++ = 0;
    stream->next = out;
}

static inline void ctf_write_data(struct ctf *ctf, struct ctf_stream *stream, unsigned number,
                                  uint64_t ns, uint64_t data)
{
    ctf->used[number] = true;
    stream->next = ctf_put_64(ctf_begin_event(stream, number, ns), data);
}

/* Writes any event that is not part of a switch. */
ALWAYS_INLINE void ctf_write_event(struct ctf *ctf, struct ctf_stream *stream,
                                   const struct event *event)
{
    if (event->role == ROLE_INTERRUPT_ENTRY || event->role == ROLE_INTERRUPT_EXIT) {
        bool is_exit = event->role == ROLE_INTERRUPT_EXIT;
        uint8_t *out = ctf_begin_event(stream, CTF_IRQ_HANDLER_ENTRY + is_exit, event->ns);

        out = ctf_put_32(out, (uint32_t)event->data);
        /* This byte is an entry's empty name, or an exit's result of 1. */
        *out++ = is_exit;
        stream->next = out;
    } else if (event->traits & TRAIT_CODE) {
        ctf_write_code(ctf, stream, event);
    } else {
        ctf_write_data(ctf, stream, event->number, event->ns, event->data);
    }
}

#endif
