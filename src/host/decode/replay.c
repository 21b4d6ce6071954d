#include "host/decode/replay.h"

#include "host/decode/cpu_stream.h"
#include "host/decode/merge.h"
#include "host/util/time_range.h"

#include <stdlib.h>

struct replay {
    struct item_reader reader;
    bool may_reorder;
    /* Events before this time concern only their own processor, so they may pass each other. */
    uint64_t horizon_ns;
    /* One for each processor that has items. They are the inputs of the merge. */
    struct cpu_stream *cpus;
    struct merge merge;
};

static bool refill(struct replay *replay, struct cpu_stream *cpu)
{
    size_t count = cpu_stream_fill(cpu);

    if (replay->may_reorder) {
        replay->horizon_ns = UINT64_MAX;
        for (size_t i = 0; i < replay->merge.inputs; i++)
            replay->horizon_ns = earlier_of(replay->horizon_ns, replay->cpus[i].local_until_ns);
    }
    return count != 0;
}

struct replay *replay_open(const struct recording *recording, enum replay_order order,
                           struct diagnostics *diagnostics)
{
    struct replay *replay = allocate(1, sizeof *replay);
    size_t used = 0;

    for (uint32_t i = 0; i < recording->processor_count; i++)
        used += recording->processors[i].extents.count != 0;
    item_reader_init(&replay->reader, &recording->source, recording->format, 2 * used, diagnostics);
    replay->may_reorder = order != IN_TIME_ORDER && used > 1;
    replay->horizon_ns = used == 1 ? UINT64_MAX : 0;
    replay->cpus = allocate(used, sizeof *replay->cpus);
    replay->merge = merge_init(used);
    for (uint32_t i = 0, input = 0; i < recording->processor_count; i++) {
        struct cpu_stream *cpu = &replay->cpus[input];

        if (recording->processors[i].extents.count == 0)
            continue;
        cpu_stream_init(cpu, recording, i, &replay->reader,
                        order == FOR_FIGURES_ONLY ? TRAIT_INERT : 0);
        if (refill(replay, cpu))
            merge_set(&replay->merge, input, cpu->next->ns);
        input++;
    }
    return replay;
}

/* A binary search for how many events are before the horizon, given that the first is. */
static size_t count_before(const struct cpu_stream *cpu, uint64_t horizon_ns)
{
    const struct event *last = cpu->next;

    for (size_t left = (size_t)(cpu->end - cpu->next); left > 1; left -= left / 2)
        last += last[left / 2].ns < horizon_ns ? left / 2 : 0;
    return (size_t)(last - cpu->next) + 1;
}

size_t replay_next(struct replay *replay, struct event *events, size_t room)
{
    struct merge merge = replay->merge;
    size_t count = 0;

    for (size_t input; count < room && merge_first(&merge, &input);) {
        struct cpu_stream *cpu = &replay->cpus[input];
        size_t run = 1;

        if (cpu->next->ns < replay->horizon_ns) {
            run = count_before(cpu, replay->horizon_ns);
            run = run < room - count ? run : room - count;
            memcpy(&events[count], cpu->next, run * sizeof *events);
        } else {
            events[count] = *cpu->next;
        }
        count += run;
        cpu->next += run;
        if (cpu->next != cpu->end || refill(replay, cpu))
            merge_set(&merge, input, cpu->next->ns);
        else
            merge_remove(&merge, input);
    }
    return count;
}

void replay_close(struct replay *replay)
{
    item_reader_free(&replay->reader);
    free(replay->cpus);
    free(replay->merge.nodes);
    free(replay);
}

struct pipeline {
    struct replay *replay;
    /* The helper thread's own, since the sink may use the caller's meanwhile. */
    struct diagnostics diagnostics;
    struct relay relay;
    struct prefetch prefetch;
    struct batch {
        size_t count;
        struct event events[BATCH_EVENTS];
    } batches[RELAY_SLOTS];
};

static bool fill_batch(struct pipeline *pipeline, size_t slot)
{
    struct batch *batch = &pipeline->batches[slot];

    batch->count = replay_next(pipeline->replay, batch->events, BATCH_EVENTS);
    return batch->count != 0;
}

static void *run_helper(void *argument)
{
    struct pipeline *pipeline = argument;
    size_t slot;

    pipeline->replay->reader.prefetch = &pipeline->prefetch;
    while (relay_next_empty(&pipeline->relay, &slot) && fill_batch(pipeline, slot))
        relay_filled(&pipeline->relay);
    relay_close(&pipeline->relay);
    return NULL;
}

bool replay_events(const struct recording *recording, enum replay_order order, batch_sink *sink,
                   void *context, struct diagnostics *diagnostics)
{
    struct pipeline *pipeline = allocate(1, sizeof *pipeline);
    struct relay *relay = &pipeline->relay;
    const struct batch *batches = pipeline->batches;
    bool ok = true;

    pipeline->replay = replay_open(recording, order, &pipeline->diagnostics);
    if (recording->events > BATCH_EVENTS && relay_start(relay, run_helper, pipeline)) {
        for (size_t slot; ok && relay_next_full(relay, &slot); relay_emptied(relay)) {
            ok = sink(context, batches[slot].events, batches[slot].count);
            /* Decoding is the slower side, so this thread's spare time goes to its reads. */
            prefetch_run(&pipeline->prefetch, &recording->source, relay);
        }
        relay_finish(relay);
    } else {
        while (ok && fill_batch(pipeline, 0))
            ok = sink(context, batches[0].events, batches[0].count);
    }
    replay_close(pipeline->replay);
    prefetch_free(&pipeline->prefetch);
    diagnostics_take(diagnostics, &pipeline->diagnostics);
    diagnostics_free(&pipeline->diagnostics);
    free(pipeline);
    return ok && diagnostics->error == NULL;
}
