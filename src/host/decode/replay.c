#include "host/decode/replay.h"

#include "host/decode/lane.h"

#include <stdlib.h>

/* Sorts by time, then by lane. A lane that has ended has the last key of all. */
typedef __uint128_t merge_key;

#define ENDED (~(merge_key)0)

struct lane_reader {
    const struct event *next;
    const struct event *end;
};

struct replay {
    struct item_reader reader;
    size_t lane_count;
    struct lane *lanes;
    struct lane_reader *readers;
    /* A tournament: node n holds the loser between its two halves, and node 0 the winner. */
    size_t leaves;
    merge_key *losers;
    struct event events[REPLAY_EVENTS];
};

static merge_key key_of(struct replay *replay, size_t lane)
{
    struct lane_reader *reader = &replay->readers[lane];

    if (__builtin_expect(reader->next == reader->end, false)) {
        size_t count = lane_fill(&replay->lanes[lane]);

        if (count == 0)
            return ENDED;
        *reader =
            (struct lane_reader){replay->lanes[lane].events, replay->lanes[lane].events + count};
    }
    return (merge_key)reader->next->ns << 64 | lane;
}

/* Returns the winner below `node`. */
static merge_key play(struct replay *replay, size_t node)
{
    if (node >= replay->leaves)
        return node - replay->leaves < replay->lane_count ? key_of(replay, node - replay->leaves)
                                                          : ENDED;

    merge_key left = play(replay, 2 * node);
    merge_key right = play(replay, 2 * node + 1);

    replay->losers[node] = left < right ? right : left;
    return left < right ? left : right;
}

struct replay *replay_open(const struct recording *recording, bool quiet,
                           struct diagnostics *diagnostics)
{
    struct replay *replay = allocate(1, sizeof *replay);
    size_t used = 0;

    for (uint32_t i = 0; i < recording->processor_count; i++)
        used += recording->processors[i].extents.count != 0;
    item_reader_init(&replay->reader, &recording->source, recording->format, 2 * used, diagnostics);
    replay->lanes = allocate(used, sizeof *replay->lanes);
    replay->readers = allocate(used, sizeof *replay->readers);
    for (uint32_t i = 0; i < recording->processor_count; i++) {
        if (recording->processors[i].extents.count != 0)
            lane_init(&replay->lanes[replay->lane_count++], recording, i, &replay->reader,
                      quiet ? NULL : diagnostics);
    }
    for (replay->leaves = 1; replay->leaves < used;)
        replay->leaves *= 2;
    replay->losers = allocate(replay->leaves, sizeof *replay->losers);
    replay->losers[0] = play(replay, 1);
    return replay;
}

size_t replay_next(struct replay *replay, const struct event **events)
{
    merge_key *losers = replay->losers;
    merge_key winner = losers[0];
    size_t count = 0;

    /* Which lane comes next is as good as random, so the matches are played without branches. */
    while (count < REPLAY_EVENTS && winner != ENDED) {
        size_t lane = (size_t)winner;

        replay->events[count++] = *replay->readers[lane].next++;
        winner = key_of(replay, lane);
        for (size_t node = (replay->leaves + lane) / 2; node > 0; node /= 2) {
            merge_key other = losers[node];
            merge_key swap = (winner ^ other) & -(merge_key)(other < winner);

            losers[node] = other ^ swap;
            winner ^= swap;
        }
    }
    losers[0] = winner;
    *events = replay->events;
    return count;
}

void replay_close(struct replay *replay)
{
    item_reader_free(&replay->reader);
    free(replay->lanes);
    free(replay->readers);
    free(replay->losers);
    free(replay);
}
