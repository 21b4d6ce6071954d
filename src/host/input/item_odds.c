#include "host/input/item_odds.h"

#include "host/util/memory.h"

enum {
    SEEN = 5,
    COMMON = 0,
    RARE = -4,
    ABSURD = -20,
    FRAMING = 10
};

#define UPPER_DATA_SHIFT 16u
#define SHORT_GAP (KYMO_TIME_WRAP / 16)

void item_odds_init(struct item_odds *odds, unsigned version)
{
    static const kymo_event common[] = {
        KYMO_EVENT_THREAD_SWITCH_OUT, KYMO_EVENT_THREAD_STACK_CURRENT, KYMO_EVENT_THREAD_SWITCH_IN,
        KYMO_EVENT_THREAD_CREATE,     KYMO_EVENT_THREAD_START,         KYMO_EVENT_THREAD_BEGIN,
        KYMO_EVENT_INTERRUPT_ENTRY,   KYMO_EVENT_INTERRUPT_EXIT,       KYMO_EVENT_UPTIME_LOW,
        KYMO_EVENT_UPTIME_HIGH,       KYMO_EVENT_FATAL_SOURCE,         KYMO_EVENT_FATAL_CODE,
    };

    *odds = (struct item_odds){0};
    memset(odds->of_event, RARE, sizeof odds->of_event);
    for (kymo_event event = 0; event < KYMO_EVENT_COUNT; event++)
        odds->in_version_10[event] = KYMO_EVENT_COUNT;
    for (kymo_event event = 0; event < KYMO_EVENT_COUNT; event++) {
        if (event_in_version(version, event) != KYMO_EVENT_COUNT)
            odds->in_version_10[event_in_version(version, event)] = (uint16_t)event;
    }
    /* They frame a chunk, as that does. */
    if (version == 9)
        odds->in_version_10[KYMO_V9_PER_CPU_TAIL] = odds->in_version_10[KYMO_V9_PER_CPU_HEAD] =
            KYMO_EVENT_PER_CPU_OVERFLOW;
    for (size_t i = 0; i < COUNT_OF(common); i++)
        odds->of_event[event_in_version(version, common[i])] = COMMON;
}

static int score_timeless(const struct item_odds *odds, struct item_clock *clock, struct item item)
{
    kymo_event event = event_of(odds, item);
    uint32_t time = kymo_word_time(item.word);

    if (event == KYMO_EVENT_THREAD_NAME)
        return time == 0 || time == clock->time || !clock->is_known ? FRAMING : ABSURD;
    if (event == KYMO_EVENT_EMPTY || time != 0)
        return ABSURD;
    if (event == KYMO_EVENT_PROCESSOR) {
        return item.data <= odds->last_processor ? FRAMING : ABSURD;
    }
    if (event == KYMO_EVENT_PER_CPU_OVERFLOW || event == KYMO_EVENT_THREAD_ID)
        return SEEN;
    /* The rest belong to the header, which no item with a time comes before. */
    return odds->is_past_header || clock->is_known ? ABSURD : SEEN;
}

/* As when the word is really a small number, or a small negative one, from an item's data. */
static bool is_trivial(uint32_t time)
{
    return ((time + 16) & KYMO_TIME_MASK) < 32;
}

int item_score(const struct item_odds *odds, struct item_clock *clock, struct item item)
{
    if (!has_time(odds, item))
        return score_timeless(odds, clock, item);

    kymo_event number = kymo_word_event(item.word);
    uint32_t time = kymo_word_time(item.word);
    uint32_t gap = (time - clock->time) & KYMO_TIME_MASK;
    int score = (int)odds->of_event[number];
    /* A gap of n bits is about 2^(19 - n) times likelier in real items than in random ones. */
    int of_time = !clock->is_known ? 0 : 19 - (gap != 0 ? 32 - __builtin_clz(gap) : 0);
    /* Bytes out of step repeat too, so a short gap says less than that, most of all if unrooted. */
    int most = clock->is_rooted ? 10 : score == RARE ? 2 : 4;

    if (score == SEEN)
        score += item.data >> UPPER_DATA_SHIFT == odds->upper_data[number] ? 3 : -3;
    *clock =
        (struct item_clock){true, clock->is_rooted && (gap < SHORT_GAP || !clock->is_known), time};
    if (is_trivial(time) && !(odds->trusted.is_known && is_trivial(odds->trusted.time)))
        return score + ABSURD / 2;
    return score + (of_time < most ? of_time : most);
}

bool is_impossible(const struct item_odds *odds, struct item item)
{
    kymo_event event = event_of(odds, item);

    if (event == KYMO_EVENT_PROCESSOR)
        return kymo_word_time(item.word) != 0 || item.data > odds->last_processor;
    if (event == KYMO_EVENT_THREAD_ID || event == KYMO_EVENT_THREAD_NAME)
        return false;
    if (event == KYMO_EVENT_PER_CPU_OVERFLOW)
        return kymo_word_time(item.word) != 0;
    /* The header's numbers are the lowest, but version 9 has most of them among the others. */
    return event == KYMO_EVENT_EMPTY ||
           (odds->is_past_header && !has_time(odds, item) && kymo_word_event(item.word) == event);
}

bool is_unfamiliar(const struct item_odds *odds, struct item item)
{
    return has_time(odds, item) && odds->of_event[kymo_word_event(item.word)] == RARE;
}

void item_odds_learn(struct item_odds *odds, struct item item)
{
    odds->of_event[kymo_word_event(item.word)] = SEEN;
    odds->upper_data[kymo_word_event(item.word)] = item.data >> UPPER_DATA_SHIFT;
    if (has_time(odds, item))
        odds->trusted = (struct item_clock){true, true, kymo_word_time(item.word)};
    odds->is_past_header |= event_of(odds, item) == KYMO_EVENT_PROCESSOR;
}
