/* How much an item looks like a real one, as against bytes read out of step. */
#ifndef KYMO_HOST_INPUT_ITEM_ODDS_H
#define KYMO_HOST_INPUT_ITEM_ODDS_H

#include "host/region/item_format.h"

/* The time of the latest item, in one way of reading the bytes. Starts as zeros. */
struct item_clock {
    bool is_known;
    /* Short steps lead here from a time that is known to be real. */
    bool is_rooted;
    uint32_t time;
};

struct item_odds {
    /* Roughly the evidence, in bits, that each event number gives. It learns the stream's own. */
    int8_t of_event[KYMO_EVENT_COUNT];
    /* Each number in version 10, or KYMO_EVENT_COUNT. */
    uint16_t in_version_10[KYMO_EVENT_COUNT];
    /* For each event that was seen, the upper bits of its latest data, which seldom change. */
    uint64_t upper_data[KYMO_EVENT_COUNT];
    /* The time of the latest item that is known to be real. */
    struct item_clock trusted;
    uint64_t last_processor;
    bool is_past_header;
};

void item_odds_init(struct item_odds *odds, unsigned version);

/* Positive if it looks real. */
int item_score(const struct item_odds *odds, struct item_clock *clock, struct item item);

/* No target writes such an item, whatever it records. */
bool is_impossible(const struct item_odds *odds, struct item item);

/* Its event is neither a common one, nor one that this stream has shown. */
bool is_unfamiliar(const struct item_odds *odds, struct item item);

/* Takes in an item that is known to be real. */
void item_odds_learn(struct item_odds *odds, struct item item);

static inline kymo_event event_of(const struct item_odds *odds, struct item item)
{
    return odds->in_version_10[kymo_word_event(item.word)];
}

static inline bool has_time(const struct item_odds *odds, struct item item)
{
    return event_of(odds, item) > KYMO_LAST_TIMELESS_EVENT;
}

#endif
