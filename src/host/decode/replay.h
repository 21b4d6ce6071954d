/*
 * The second pass over a stream: decodes every processor's events, and merges them.
 *
 * The first pass finds where each processor's items are, and spills that index to a file. The items
 * are never copied, so memory stays flat. In the second, each processor has two cursors: one goes
 * ahead to the next anchor, and the other dates the items between. A tournament merges the
 * processors.
 *
 * Merging event by event costs more than all the rest. Where exact order is not needed, events that
 * concern only their own processor pass in long runs, and wait only for those that concern others:
 * creates, ends, function calls, losses and fatal errors.
 *
 * A second thread takes half of the first pass, and then the decoding for report or the writing for
 * convert. For report, the thread that analyses spends its spare time reading ahead for the other.
 */
#ifndef KYMO_HOST_DECODE_REPLAY_H
#define KYMO_HOST_DECODE_REPLAY_H

#include "host/decode/recording.h"

#define BATCH_EVENTS 4096u

enum replay_order {
    /* Events with the same time are in order of processor, then as in the stream. */
    IN_TIME_ORDER,
    /*
     * Each processor's events are in order, and none passes an event that also concerns other
     * processors. The rest come in long runs, which are several times as fast to analyse.
     */
    IN_CAUSAL_ORDER,
    /* The same, without the events that no figure depends on. */
    FOR_FIGURES_ONLY
};

struct replay *replay_open(const struct recording *recording, enum replay_order order,
                           struct diagnostics *diagnostics);

/* Gives up to `room` more events, and returns how many, which is 0 at the end. */
size_t replay_next(struct replay *replay, struct event *events, size_t room);
void replay_close(struct replay *replay);

/* Receives 1 to BATCH_EVENTS events, including implied ones. Returning false stops the replay. */
typedef bool batch_sink(void *context, const struct event *events, size_t count);

/*
 * Runs a whole replay. A helper thread decodes ahead of the sink, if there is a second processor.
 * False if the sink stopped it, or on an error.
 */
bool replay_events(const struct recording *recording, enum replay_order order, batch_sink *sink,
                   void *context, struct diagnostics *diagnostics);

#endif
