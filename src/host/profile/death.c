/* How a kymo program died, and what it did last. */
#include "host/profile/runs.h"

#include "host/profile/totals.h"

#include <stdlib.h>

/* The program's own signal handler may record events after a crash, but not for this long. */
#define CRASH_HANDLER_NS UINT64_C(2000000000)

#define FATAL_BATCH_MAX 4u

/* Other threads keep running during a crash dump, which times out well before this. */
#define DYING_NS UINT64_C(60000000000)

/* Firmware was reset, or its memory was copied, at an unknown time after its last sign of life. */
static bool ends_in_silence(const struct recording *recording)
{
    const struct metadata *metadata = &recording->metadata;

    return is_firmware(recording) && metadata->process.has_totals &&
           metadata->process.ending != KYMO_ENDING_SAVED;
}

bool may_have_died(const struct recording *recording)
{
    const struct metadata *metadata = &recording->metadata;
    enum kymo_exit_kind kind = metadata->process.exit.kind;

    return recording->has_fatal_event || metadata->crash.signal != 0 ||
           kind == KYMO_EXIT_BY_SIGNAL || ends_in_silence(recording) ||
           (kind == KYMO_EXIT_UNKNOWN && metadata->process.has_totals &&
            metadata->process.ending == KYMO_ENDING_DEAD);
}

bool is_mark(const struct event *event)
{
    switch (event->role) {
    case ROLE_UPTIME_LOW:
    case ROLE_UPTIME_HIGH:
    case ROLE_WRITER_ARRIVES:
    case ROLE_WRITER_RESUMES:
    case ROLE_WRITER_STAYS:
    case ROLE_RUN_TASK:
    case ROLE_RUN_LENGTH:
    case ROLE_RUN_CONTINUES:
    case ROLE_FATAL_SOURCE:
    case ROLE_FATAL_CODE:
        return true;
    default:
        return event->number == EVENT_IMPLIED;
    }
}

void death_locate(struct analysis *analysis, const struct writer *writer)
{
    struct fatal *fatal = &analysis->profile.fatal;

    list_calls(&analysis->calls, &writer->stack, &fatal->open_calls);
    if (!is_firmware(analysis->recording))
        return;
    fatal->in_interrupt = writer->interrupts != 0;
    fatal->is_task_in_interrupt = fatal->in_interrupt && !is_in_handler(writer);
}

void death_find_handlers(struct analysis *analysis, const struct writers *writers)
{
    for (size_t i = 0; is_firmware(analysis->recording) && i < writers->list.count; i++) {
        const struct writer *writer = &writers->list.items[i];

        if (is_in_handler(writer) && writer->thread - 1 < 32)
            analysis->profile.cores_in_handlers |= UINT32_C(1) << (writer->thread - 1);
    }
}

/* kymo_on_fatal writes the source, the code, LINE and CALLER as one batch, with one time. */
static void take_fatal_place(struct death *death, struct fatal *fatal, const struct event *event)
{
    if (event->processor != fatal->processor || ++death->events_since_fatal > FATAL_BATCH_MAX ||
        event->ns != fatal->ns)
        return;
    if (event->number == KYMO_EVENT_LINE && fatal->pc == 0 && fatal->caller == 0)
        fatal->pc = event->data;
    else if (event->number == KYMO_EVENT_CALLER && fatal->caller == 0)
        fatal->caller = event->data;
}

void death_take(struct death *death, struct analysis *analysis, const struct event *event,
                struct attribution attribution)
{
    const struct kymo_crash_note *crash = &analysis->recording->metadata.crash;
    bool is_later = crash->signal != 0
                        ? event->ns > crash->crash_ns + SAME_MOMENT_NS ||
                              (analysis->profile.fatal.happened &&
                               analysis->profile.fatal.ns + CRASH_HANDLER_NS > crash->crash_ns)
                        : analysis->profile.fatal.happened;

    if (analysis->profile.fatal.happened && is_firmware(analysis->recording))
        take_fatal_place(death, &analysis->profile.fatal, event);
    if (is_mark(event) || (crash->signal != 0 && attribution.thread != crash->thread))
        return;
    if (!is_later)
        death->latest[death->count++ % LAST_EVENTS_KEPT] =
            (struct last_event){*event, attribution.task, .thread = attribution.thread};
    else if (crash->signal != 0 && event->ns >= crash->crash_ns)
        death->has_recovered |= event->role == ROLE_RUN_BEGIN || event->role == ROLE_RUN_END ||
                                event->role == ROLE_IDLE ||
                                event->ns > crash->crash_ns + CRASH_HANDLER_NS;
}

static void apply_crash(const struct death *death, struct analysis *analysis)
{
    const struct metadata *metadata = &analysis->recording->metadata;
    const struct kymo_crash_note *crash = &metadata->crash;
    struct fatal *fatal = &analysis->profile.fatal;

    fatal->happened = fatal->has_code = true;
    fatal->signal = crash->signal;
    fatal->signal_code = (int32_t)crash->code;
    fatal->thread = (uint32_t)crash->thread;
    fatal->code = crash->fault_address;
    fatal->ns = crash->crash_ns;
    fatal->task = crash->node != KYMO_NO_NODE ? crash->node : NO_INDEX;
    if (fatal->task != NO_INDEX)
        node_row(&analysis->profile, metadata, fatal->task);
    if (death->has_recovered ||
        (metadata->process.end_ns > crash->crash_ns + DYING_NS &&
         metadata->process.ending != KYMO_ENDING_STOPPED && !metadata->process.exit.dumped_core)) {
        char *reason = fatal_reason(fatal);

        warn_user(analysis->diagnostics, "the program got %s at %s s, and went on", reason,
                  seconds_text(crash->crash_ns).text);
        fatal->happened = false;
        free(reason);
    }
}

/* Of the runs that were open, the longest is the likeliest reason for a kill. */
static void apply_kill(struct profile *profile, const struct metadata *metadata)
{
    const struct executor *longest = NULL;

    for (size_t i = 0; i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        if (executor->current != NO_INDEX && !executor->is_hidden &&
            (longest == NULL || executor->running_ns > longest->running_ns))
            longest = executor;
    }
    free(profile->fatal.open_calls.items);
    profile->fatal = (struct fatal){
        .happened = true,
        .is_seen_from_outside = true,
        .signal = metadata->process.exit.number,
        .ns = metadata->process.end_ns,
        .task = longest != NULL ? longest->current : NO_INDEX,
    };
}

void death_finish(const struct death *death, struct analysis *analysis)
{
    const struct metadata *metadata = &analysis->recording->metadata;
    struct profile *profile = &analysis->profile;

    if (metadata->crash.signal != 0)
        apply_crash(death, analysis);

    bool has_survived = metadata->crash.signal != 0 && !profile->fatal.happened;

    if (metadata->process.exit.kind == KYMO_EXIT_BY_SIGNAL && !profile->fatal.happened)
        apply_kill(profile, metadata);
    if (has_survived)
        return;
    for (uint64_t i = earlier_by(death->count, LAST_EVENTS_KEPT); i < death->count; i++)
        *LIST_ADD(profile->last_events) = death->latest[i % LAST_EVENTS_KEPT];
}
