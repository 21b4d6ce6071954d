#include "host/decode/replay.h"

#include "host/decode/cpu_stream.h"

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
    bool may_reorder;
    /* Events before this time may pass each other. */
    uint64_t horizon_ns;
    size_t lane_count;
    struct lane *lanes;
    struct lane_reader *readers;
    /* A tournament: node n holds the loser between its two halves, and node 0 the winner. */
    size_t leaves;
    merge_key *losers;
};

static void refill(struct replay *replay, size_t index)
{
    struct lane *lane = &replay->lanes[index];

    replay->readers[index] = (struct lane_reader){lane->events, lane->events + lane_fill(lane)};
    if (!replay->may_reorder)
        return;
    replay->horizon_ns = UINT64_MAX;
    for (size_t i = 0; i < replay->lane_count; i++) {
        if (replay->lanes[i].local_until_ns < replay->horizon_ns)
            replay->horizon_ns = replay->lanes[i].local_until_ns;
    }
}

static inline merge_key key_of(struct replay *replay, size_t lane)
{
    const struct lane_reader *reader = &replay->readers[lane];

    if (reader->next == reader->end)
        refill(replay, lane);
    return reader->next != reader->end ? (merge_key)reader->next->ns << 64 | lane : ENDED;
}

static void play_first_round(struct replay *replay)
{
    merge_key *winners = allocate(2 * replay->leaves, sizeof *winners);

    for (size_t lane = 0; lane < replay->leaves; lane++)
        winners[replay->leaves + lane] = lane < replay->lane_count ? key_of(replay, lane) : ENDED;
    for (size_t node = replay->leaves - 1; node > 0; node--) {
        size_t winner = 2 * node + (winners[2 * node + 1] < winners[2 * node]);

        winners[node] = winners[winner];
        replay->losers[node] = winners[winner ^ 1];
    }
    replay->losers[0] = winners[1];
    free(winners);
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
    replay->lanes = allocate(used, sizeof *replay->lanes);
    replay->readers = allocate(used, sizeof *replay->readers);
    for (uint32_t i = 0; i < recording->processor_count; i++) {
        if (recording->processors[i].extents.count != 0)
            lane_init(&replay->lanes[replay->lane_count++], recording, i, &replay->reader,
                      diagnostics);
    }
    for (size_t i = 0; order == FOR_FIGURES_ONLY && i < used; i++)
        replay->lanes[i].unwanted_traits = TRAIT_INERT;
    for (replay->leaves = 1; replay->leaves < used;)
        replay->leaves *= 2;
    replay->losers = allocate(replay->leaves, sizeof *replay->losers);
    play_first_round(replay);
    return replay;
}

void replay_order_windows(struct replay *replay, struct window_orders *orders)
{
    replay->reader.orders = orders;
}

/* How many of the reader's events may go now: its first, and those before the horizon. */
static size_t count_free_events(const struct lane_reader *reader, uint64_t horizon_ns)
{
    const struct event *last_free = reader->next;

    for (size_t left = (size_t)(reader->end - reader->next); left > 1; left -= left / 2)
        last_free += last_free[left / 2].ns < horizon_ns ? left / 2 : 0;
    return (size_t)(last_free - reader->next) + 1;
}

static void advance_winner(struct replay *replay, size_t lane)
{
    merge_key winner = key_of(replay, lane);

    for (size_t node = (replay->leaves + lane) / 2; node > 0; node /= 2) {
        merge_key other = replay->losers[node];

        if (other < winner) {
            replay->losers[node] = winner;
            winner = other;
        }
    }
    replay->losers[0] = winner;
}

size_t replay_next(struct replay *replay, struct event *events, size_t room)
{
    size_t count = 0;

    while (count < room && replay->losers[0] != ENDED) {
        size_t lane = (size_t)replay->losers[0];
        struct lane_reader *reader = &replay->readers[lane];
        size_t run = 1;

        if (reader->next->ns < replay->horizon_ns) {
            run = count_free_events(reader, replay->horizon_ns);
            run = run < room - count ? run : room - count;
            memcpy(&events[count], reader->next, run * sizeof *reader->next);
        } else {
            events[count] = *reader->next;
        }
        count += run;
        reader->next += run;
        advance_winner(replay, lane);
    }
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
