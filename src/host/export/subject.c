#include "host/export/subject.h"

#include "host/decode/replay.h"

bool walk_events(const struct subject *subject, event_sink *sink, void *context)
{
    struct replay *replay = replay_open(subject->recording, false, subject->diagnostics);
    struct attribution attributions[REPLAY_EVENTS];
    const struct event *events;
    bool goes_on = true;

    for (size_t count; goes_on && (count = replay_next(replay, &events)) != 0;) {
        analysis_feed(subject->analysis, events, count, sink != NULL ? attributions : NULL);
        goes_on = sink == NULL || sink(context, events, attributions, count);
    }
    replay_close(replay);
    return goes_on && subject->diagnostics->error == NULL;
}

void find_time_range(const struct subject *subject, uint64_t *first_ns, uint64_t *last_ns)
{
    struct replay *replay = replay_open(subject->recording, true, subject->diagnostics);
    const struct event *events;

    *first_ns = UINT64_MAX;
    *last_ns = 0;
    for (size_t count; (count = replay_next(replay, &events)) != 0;) {
        for (size_t i = 0; i < count && *first_ns == UINT64_MAX; i++) {
            if (events[i].number != EVENT_IMPLIED)
                *first_ns = events[i].ns;
        }
        *last_ns = events[count - 1].ns;
    }
    replay_close(replay);
}

const char *thread_name(const struct subject *subject, uint32_t thread)
{
    const struct thread_listing *listing = find_listing(subject->recording, thread);

    return listing != NULL ? listing->name : NULL;
}
