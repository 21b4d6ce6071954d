/*
 * storm_check FILE: decodes what storm wrote. It fails unless each event is whole, comes once, in
 * order and from its own thread, and each that is missing falls in a gap. Prints what it saw.
 */
#include "expect.h"
#include "host/decode/replay.h"
#include "host/profile/analysis.h"
#include "storm.h"

#include <inttypes.h>

/* A ring's events are dated up to its drift apart from another's. */
#define SLACK_NS 20000u

struct source_state {
    uint64_t received;
    uint32_t next;
    uint64_t last_ns;
};

struct check {
    struct analysis *analysis;
    struct attribution attributions[BATCH_EVENTS];
    struct source_state sources[STORM_SOURCES];
    uint32_t threads[STORM_THREADS];
    uint64_t unattributed;
    uint32_t open_gaps;
    uint64_t gap_end_ns;
};

static void check_event(struct check *check, const struct event *event, uint32_t thread)
{
    unsigned source = event->number - KYMO_USER(0);
    uint32_t number = (uint32_t)event->data;

    EXPECT(source < STORM_SOURCES && event->data == storm_data(source, number));

    struct source_state *state = &check->sources[source];
    uint32_t *own_thread = &check->threads[source % STORM_THREADS];

    EXPECT(number >= state->next);
    EXPECT(number == state->next || check->open_gaps > 0 ||
           (check->gap_end_ns != 0 && check->gap_end_ns + SLACK_NS >= state->last_ns));
    *state = (struct source_state){state->received + 1, number + 1, event->ns};
    if (*own_thread == 0)
        *own_thread = thread;
    EXPECT(thread == *own_thread || thread == 0);
    check->unattributed += thread == 0;
}

static bool check_events(void *context, const struct event *events, size_t count)
{
    struct check *check = context;

    analysis_feed(check->analysis, events, count, check->attributions);
    for (size_t i = 0; i < count; i++) {
        if (events[i].role == ROLE_SPAN_END && events[i].borders_gap) {
            check->open_gaps++;
        } else if (events[i].role == ROLE_SPAN_BEGIN && events[i].borders_gap) {
            check->open_gaps--;
            check->gap_end_ns = events[i].ns;
        } else if (events[i].number >= KYMO_USER(0) && events[i].number != EVENT_IMPLIED) {
            check_event(check, &events[i], check->attributions[i].thread);
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    static struct check check;
    struct diagnostics diagnostics = {0};
    struct source source;

    EXPECT(argc == 2 && source_open(&source, argv[1], &(struct source_choice){0}, &diagnostics));

    struct recording *recording = recording_open(&source, &diagnostics);

    EXPECT(recording != NULL);
    check.analysis = analysis_open(recording, 0, &diagnostics);
    for (uint32_t i = 0; i < recording->processor_count; i++)
        check.open_gaps += recording->processors[i].begins_with_gap;
    EXPECT(replay_events(recording, IN_TIME_ORDER, check_events, &check, &diagnostics));
    for (size_t i = 0; i < diagnostics.warnings.count; i++)
        fprintf(stderr, "%s\n", diagnostics.warnings.items[i].text);
    EXPECT(diagnostics.warnings.count == 0);
    for (unsigned i = 0; i < STORM_SOURCES; i++)
        printf("source_%u %" PRIu64 "\n", i, check.sources[i].received);
    printf("lost %" PRIu64 "\nunattributed %" PRIu64 "\nrings %" PRIu32 "\n", recording->lost,
           check.unattributed, recording->processor_count);
    analysis_close(check.analysis);
    recording_close(recording);
    diagnostics_free(&diagnostics);
    return 0;
}
