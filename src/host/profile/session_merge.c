/* Merges the events of several processes. */
#include "host/profile/session.h"

#include <stdlib.h>

#define EVENTS_AT_ONCE 256u

struct process_events {
    struct replay *replay;
    size_t next;
    size_t count;
    struct event events[EVENTS_AT_ONCE];
    struct attribution attributions[EVENTS_AT_ONCE];
};

struct strand {
    const struct session *process;
    /* Of its next event. */
    uint64_t ns;
    /* NULL until the walk reaches its first event. */
    struct process_events *open;
};

/* The strand with the earliest event is at the root. */
typedef LIST(struct strand) strand_heap;

static bool comes_before(const struct strand *a, const struct strand *b)
{
    return a->ns != b->ns ? a->ns < b->ns : a->process->position < b->process->position;
}

/* Past the end of the heap if there is none. */
static size_t earlier_child(const strand_heap *heap, size_t parent)
{
    size_t child = 2 * parent + 1;

    return child +
           (child + 1 < heap->count && comes_before(&heap->items[child + 1], &heap->items[child]));
}

static void settle(strand_heap *heap, size_t at)
{
    const struct strand sinking = heap->items[at];

    for (size_t child; (child = earlier_child(heap, at)) < heap->count &&
                       comes_before(&heap->items[child], &sinking);
         at = child)
        heap->items[at] = heap->items[child];
    heap->items[at] = sinking;
}

static void add_strand(strand_heap *heap, const struct session *process)
{
    /* The walk says it all again. */
    struct diagnostics unheard = {0};
    struct replay *replay = replay_open(process->recording, IN_TIME_ORDER, &unheard);
    struct event first = {0};

    replay_next(replay, &first, 1);
    *LIST_ADD(*heap) = (struct strand){process, first.ns, NULL};
    replay_close(replay);
    diagnostics_free(&unheard);
}

static void close_strand(struct strand *strand)
{
    if (strand->open != NULL)
        replay_close(strand->open->replay);
    free(strand->open);
}

/* False at the end of its events. */
static bool advance(struct strand *strand)
{
    const struct session *process = strand->process;

    if (strand->open == NULL) {
        strand->open = allocate(1, sizeof *strand->open);
        strand->open->replay = replay_open(process->recording, IN_TIME_ORDER, process->diagnostics);
    }

    struct process_events *open = strand->open;

    if (open->next == open->count) {
        open->next = 0;
        open->count = replay_next(open->replay, open->events, EVENTS_AT_ONCE);
        analysis_feed(process->analysis, open->events, open->count, open->attributions);
    }
    strand->ns = open->events[open->next].ns;
    return open->count != 0;
}

/* Hands on the root's events, up to the next of another process. */
static bool hand_on(const strand_heap *heap, process_sink *sink, void *context)
{
    const struct strand *root = &heap->items[0];
    struct process_events *open = root->open;
    size_t rival = earlier_child(heap, 0);
    size_t start = open->next++;

    while (open->next < open->count &&
           (rival >= heap->count || open->events[open->next].ns < heap->items[rival].ns))
        open->next++;
    return sink(context, root->process, &open->events[start], &open->attributions[start],
                open->next - start);
}

static bool merge(const struct session *first, process_sink *sink, void *context)
{
    strand_heap heap = {0};
    bool goes_on = true;

    for (const struct session *process = first; process != NULL; process = process->next)
        add_strand(&heap, process);
    for (size_t at = heap.count / 2; at-- > 0;)
        settle(&heap, at);
    while (goes_on && heap.count != 0) {
        goes_on = heap.items[0].open == NULL || hand_on(&heap, sink, context);
        if (!advance(&heap.items[0])) {
            close_strand(&heap.items[0]);
            heap.items[0] = heap.items[--heap.count];
        }
        settle(&heap, 0);
    }
    for (size_t i = 0; i < heap.count; i++)
        close_strand(&heap.items[i]);
    free(heap.items);
    return goes_on && first->diagnostics->error == NULL;
}

struct lone_walk {
    const struct session *process;
    process_sink *sink;
    void *context;
};

static bool pass_on(void *context, const struct event *events,
                    const struct attribution *attributions, size_t count)
{
    const struct lone_walk *walk = context;

    return walk->sink(walk->context, walk->process, events, attributions, count);
}

bool walk_processes(const struct session *first, process_sink *sink, void *context)
{
    return first->next != NULL
               ? merge(first, sink, context)
               : walk_events(first, pass_on, &(struct lone_walk){first, sink, context});
}
