/* Merges the events of several processes by time. */
#include "host/decode/merge.h"
#include "host/profile/session.h"

#include <stdlib.h>

#define EVENTS_AT_ONCE 256u

struct open_process {
    struct replay *replay;
    size_t next;
    size_t count;
    struct event events[EVENTS_AT_ONCE];
    struct attribution attributions[EVENTS_AT_ONCE];
};

struct merge_input {
    const struct session *process;
    /* To save memory, a process is open only from its first event to its last. */
    struct open_process *open;
};

static uint64_t first_event_ns(const struct session *process)
{
    /* The real replay gives the same warnings again. */
    struct diagnostics ignored = {0};
    struct replay *replay = replay_open(process->recording, IN_TIME_ORDER, &ignored);
    struct event first = {0};

    replay_next(replay, &first, 1);
    replay_close(replay);
    diagnostics_free(&ignored);
    return first.ns;
}

static void close_input(struct merge_input *input)
{
    if (input->open != NULL)
        replay_close(input->open->replay);
    free(input->open);
    input->open = NULL;
}

/* Opens the process if need be. Returns its next event, or NULL at its end. */
static const struct event *peek_input(struct merge_input *input)
{
    const struct session *process = input->process;

    if (input->open == NULL) {
        input->open = allocate(1, sizeof *input->open);
        input->open->replay = replay_open(process->recording, IN_TIME_ORDER, process->diagnostics);
    }

    struct open_process *open = input->open;

    if (open->next == open->count) {
        open->next = 0;
        open->count = replay_next(open->replay, open->events, EVENTS_AT_ONCE);
        analysis_feed(process->analysis, open->events, open->count, open->attributions);
    }
    return open->count != 0 ? &open->events[open->next] : NULL;
}

/* Gives the sink the input's next event, and any more of its batch that are before `until_ns`. */
static bool deliver(const struct merge_input *input, uint64_t until_ns, process_sink *sink,
                    void *context)
{
    struct open_process *open = input->open;
    size_t start = open->next++;

    while (open->next < open->count && open->events[open->next].ns < until_ns)
        open->next++;
    return sink(context, input->process, &open->events[start], &open->attributions[start],
                open->next - start);
}

static bool merge_processes(const struct session *first, process_sink *sink, void *context)
{
    LIST(struct merge_input) inputs = {0};
    bool ok = true;

    for (const struct session *process = first; process != NULL; process = process->next)
        LIST_ADD(inputs)->process = process;

    struct merge merge = merge_init(inputs.count);

    for (size_t i = 0; i < inputs.count; i++)
        merge_set(&merge, i, first_event_ns(inputs.items[i].process));
    for (size_t i; ok && merge_first(&merge, &i);) {
        struct merge_input *input = &inputs.items[i];

        /* With this input removed, merge_first_ns gives the next event of any other. */
        merge_remove(&merge, i);
        ok = input->open == NULL || deliver(input, merge_first_ns(&merge), sink, context);

        const struct event *next = peek_input(input);

        if (next != NULL)
            merge_set(&merge, i, next->ns);
        else
            close_input(input);
    }
    for (size_t i = 0; i < inputs.count; i++)
        close_input(&inputs.items[i]);
    free(inputs.items);
    free(merge.nodes);
    return ok && first->diagnostics->error == NULL;
}

struct single_walk {
    const struct session *process;
    process_sink *sink;
    void *context;
};

static bool call_sink(void *context, const struct event *events,
                      const struct attribution *attributions, size_t count)
{
    const struct single_walk *walk = context;

    return walk->sink(walk->context, walk->process, events, attributions, count);
}

bool walk_processes(const struct session *first, process_sink *sink, void *context)
{
    if (first->next != NULL)
        return merge_processes(first, sink, context);
    if (!walk_events(first, call_sink, &(struct single_walk){first, sink, context}))
        return false;
    analysis_check_counter(first->analysis);
    return true;
}
