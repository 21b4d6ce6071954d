#include "host/analyse/death.h"

#include "host/analyse/totals.h"
#include "host/source/watch.h"

#include <stdlib.h>

/* A handler of the program's may record events on its way out, but not for this long. */
#define LAST_WORDS_NS UINT64_C(2000000000)

/* Other threads go on during the dump, which gives up well before this. */
#define DYING_NS UINT64_C(60000000000)

bool may_have_died(const struct recording *recording)
{
    const struct notes *notes = &recording->notes;

    return recording->has_fatal_event || notes->crash.signal != 0 ||
           (notes->has_totals && notes->ending == KYMO_ENDING_DEAD);
}

static bool is_mark(const struct event *event)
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

void death_take(struct death *death, const struct analysis *analysis, const struct event *event,
                struct attribution attribution)
{
    const struct noted_crash *crash = &analysis->recording->notes.crash;
    bool is_later = crash->signal != 0
                        ? event->ns > crash->ns + SAME_MOMENT_NS ||
                              (analysis->findings.fatal.happened &&
                               analysis->findings.fatal.ns + LAST_WORDS_NS > crash->ns)
                        : analysis->findings.fatal.happened;

    if (is_mark(event) || (crash->signal != 0 && attribution.thread != crash->thread))
        return;
    if (!is_later)
        death->latest[death->count++ % LAST_EVENTS_KEPT] =
            (struct last_event){*event, attribution.task, attribution.thread};
    else if (crash->signal != 0 && event->ns >= crash->ns)
        death->went_on |= event->role == ROLE_RUN_BEGIN || event->role == ROLE_RUN_END ||
                          event->role == ROLE_IDLE || event->ns > crash->ns + LAST_WORDS_NS;
}

static void apply_crash(const struct death *death, struct analysis *analysis)
{
    const struct notes *notes = &analysis->recording->notes;
    const struct noted_crash *crash = &notes->crash;
    struct fatal *fatal = &analysis->findings.fatal;

    fatal->happened = fatal->has_code = true;
    fatal->signal = crash->signal;
    fatal->signal_code = crash->code;
    fatal->thread = crash->thread;
    fatal->code = crash->fault_address;
    fatal->ns = crash->ns;
    fatal->task = crash->node != KYMO_NO_NODE ? crash->node : NO_INDEX;
    if (fatal->task != NO_INDEX)
        node_row(&analysis->findings, notes, fatal->task);
    if (death->went_on ||
        (notes->end_ns > crash->ns + DYING_NS && notes->ending != KYMO_ENDING_STOPPED)) {
        char *reason = fatal_reason(fatal);

        warn_user(analysis->diagnostics, "the program got %s at %s s, and went on", reason,
                  seconds_text(crash->ns).text);
        fatal->happened = false;
        free(reason);
    }
}

void death_finish(const struct death *death, struct analysis *analysis)
{
    const struct notes *notes = &analysis->recording->notes;
    struct findings *findings = &analysis->findings;

    if (notes->crash.signal != 0)
        apply_crash(death, analysis);
    if (notes->crash.signal != 0 && !findings->fatal.happened)
        return;
    for (uint64_t i = earlier_by(death->count, LAST_EVENTS_KEPT); i < death->count; i++)
        *LIST_ADD(findings->last_events) = death->latest[i % LAST_EVENTS_KEPT];
}

const char *process_state(const struct notes *notes, const struct findings *findings)
{
    enum kymo_ending ending = notes->has_totals ? notes->ending : KYMO_ENDINGS;

    return findings->fatal.happened && (ending == KYMO_ENDING_DEAD || ending == KYMO_ENDINGS)
               ? "crashed"
               : ending_word(ending);
}
