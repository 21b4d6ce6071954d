/*
 * Repairs an RTEMS interval whose counter disagrees with its anchors, because the counter stepped
 * back, stopped, wrapped unseen or runs at another frequency.
 */
#include "host/decode/timestamps.h"

#include <inttypes.h>

#define WRAP ((int64_t)KYMO_TIME_WRAP)

/* A number of ticks this close to whole wraps counts as whole wraps. */
#define WRAP_TOLERANCE (WRAP / 64)
/* A disagreement smaller than this needs no repair. */
#define DRIFT_MAX (WRAP / 256)

#define RANKED_DELTAS 64u

struct survey {
    /* The longest deltas, longest first. */
    uint32_t ranked[RANKED_DELTAS];
    uint64_t near_wraps;
    uint32_t longest_other;
    uint64_t idle_ticks;
    bool begins_idle;
    bool has_switch_or_interrupt;
};

static bool is_near_wrap(uint32_t delta)
{
    return delta >= WRAP - WRAP_TOLERANCE;
}

/* Updates the tracker with an event, and returns whether the delta before it was idle. */
static bool track_idle(struct idle_tracker *idle, enum role role, uint64_t data)
{
    bool was_idle = idle->in_idle_thread && idle->interrupts == 0 && role != ROLE_INTERRUPT_EXIT;

    if (role == ROLE_INTERRUPT_ENTRY) {
        idle->interrupts++;
    } else if (role == ROLE_INTERRUPT_EXIT) {
        idle->interrupts -= idle->interrupts > 0;
    } else if (role == ROLE_SWITCH_IN || role == ROLE_THREAD_BEGIN) {
        *idle = (struct idle_tracker){is_idle_thread(data), 0};
    }
    return was_idle;
}

static void rank_delta(struct survey *survey, uint32_t delta)
{
    for (size_t i = 0; i < RANKED_DELTAS && delta > survey->ranked[RANKED_DELTAS - 1]; i++) {
        if (delta > survey->ranked[i]) {
            memmove(&survey->ranked[i + 1], &survey->ranked[i],
                    (RANKED_DELTAS - 1 - i) * sizeof delta);
            survey->ranked[i] = delta;
            break;
        }
    }
    if (is_near_wrap(delta))
        survey->near_wraps++;
    else if (delta > survey->longest_other)
        survey->longest_other = delta;
}

/*
 * The first thread counts as idle until a switch shows otherwise. With no switch at all, one thread
 * gets the time either way.
 */
static void survey_interval(struct survey *survey, const struct recording *recording,
                            struct item_cursor cursor, const struct interval *interval)
{
    struct idle_tracker idle = {true, 0};
    bool knows_first_thread = false;
    uint32_t last_time = interval->start_time;
    struct item item;

    *survey = (struct survey){.begins_idle = true};
    /* One item more than the interval has, for the delta before the closing anchor. */
    for (uint64_t i = 0; i <= interval->items && item_cursor_next(&cursor, &item); i++) {
        struct event_kind kind = kind_of(&recording->dialect, item.word);
        enum role role = kind.role;
        uint32_t delta = counter_delta(last_time, kymo_word_time(item.word));

        if (kind.traits & TRAIT_TIMELESS)
            continue;
        last_time = kymo_word_time(item.word);
        rank_delta(survey, delta);
        survey->has_switch_or_interrupt |= role >= ROLE_SWITCH_OUT && role <= ROLE_THREAD_BEGIN;
        if (track_idle(&idle, role, item.data) && !is_near_wrap(delta))
            survey->idle_ticks += delta;
        if (!knows_first_thread &&
            (role == ROLE_SWITCH_OUT || role == ROLE_SWITCH_IN || role == ROLE_THREAD_BEGIN)) {
            knows_first_thread = true;
            survey->begins_idle = role == ROLE_SWITCH_OUT && is_idle_thread(item.data);
            survey->idle_ticks = survey->begins_idle ? survey->idle_ticks : 0;
        }
    }
}

/* Takes the `count` longest deltas to be steps back, and finds the longest of the others. */
static void plan_steps_back(struct repair *repair, const struct survey *survey, uint64_t count)
{
    if (count >= RANKED_DELTAS) {
        repair->step_back_delta = WRAP - WRAP_TOLERANCE - 1;
        repair->longest_delta = survey->longest_other;
        return;
    }
    repair->step_back_delta = survey->ranked[count - 1];
    for (uint64_t i = 0; i < count; i++)
        repair->equal_steps_back += survey->ranked[i] == repair->step_back_delta;
    repair->longest_delta = survey->ranked[count];
}

static void warn_of_repair(const struct timestamper *timestamper, const struct interval *interval,
                           int64_t ahead, const char *inference)
{
    warn_user(
        timestamper->diagnostics, "processor %" PRIu32 ", from %s s to %s s: %s %s; inferred: %s",
        timestamper->processor, seconds_text(interval->start_ns).text,
        seconds_text(interval->end_ns).text,
        ahead > 0 ? "uptime is ahead of the counter by" : "the counter is ahead of uptime by",
        duration_text(ticks_to_ns(timestamper->recording, (uint64_t)(ahead > 0 ? ahead : -ahead)))
            .text,
        inference);
}

/* Places the ticks by which uptime is `ahead` of the counter. Returns the reason, for a warning. */
static const char *plan_extra_time(struct repair *repair, const struct survey *survey,
                                   int64_t ahead)
{
    int64_t wraps = (ahead + WRAP / 2) / WRAP * WRAP;
    const char *inference;

    if (wraps > 0 && ahead - wraps <= WRAP_TOLERANCE && wraps - ahead <= WRAP_TOLERANCE) {
        repair->longest_extra = (uint64_t)wraps;
        inference = "whole wraps of the counter passed with no event, in the longest gap";
    } else if (survey->idle_ticks != 0) {
        repair->idle_extra = (uint64_t)ahead;
        repair->idle_ticks = survey->idle_ticks;
        inference = "the counter stopped while idle, so the idle gaps share that time";
    } else {
        repair->longest_extra = (uint64_t)ahead;
        inference = "the counter stopped during the longest gap";
    }
    if (!survey->has_switch_or_interrupt)
        repair->missed_in_place = repair->longest_extra + repair->idle_extra;
    return inference;
}

bool plan_repair(const struct timestamper *timestamper, const struct item_cursor *start,
                 uint64_t ticks, struct interval *interval)
{
    struct repair *repair = &interval->repair;
    uint64_t length_ns = interval->end_ns - interval->start_ns;
    __uint128_t elapsed = (__uint128_t)length_ns * timestamper->recording->frequency / 1000000000u;
    uint64_t true_ticks = elapsed < INT64_MAX / 2 ? (uint64_t)elapsed : INT64_MAX / 2;
    int64_t ahead = (int64_t)true_ticks - (int64_t)ticks;
    struct survey survey;

    if (ahead > -DRIFT_MAX && ahead < DRIFT_MAX)
        return false;
    survey_interval(&survey, timestamper->recording, *start, interval);
    *repair = (struct repair){.step_back_delta = KYMO_TIME_WRAP,
                              .longest_delta = survey.ranked[0],
                              .idle.in_idle_thread = survey.begins_idle};

    uint64_t steps = ahead < 0 ? (uint64_t)((-ahead - WRAP_TOLERANCE + WRAP - 1) / WRAP) : 0;

    if (steps > survey.near_wraps || steps >= RANKED_DELTAS)
        steps = survey.near_wraps;
    if (steps > 0) {
        plan_steps_back(repair, &survey, steps);
        warn_of_repair(timestamper, interval, ahead,
                       "it stepped back a little, so time is held until it has caught up");
        ahead += (int64_t)steps * WRAP;
    }
    interval->needs_repair = steps > 0 || ahead >= DRIFT_MAX;
    if (ahead >= DRIFT_MAX) {
        warn_of_repair(timestamper, interval, ahead, plan_extra_time(repair, &survey, ahead));
    } else if (ahead <= -DRIFT_MAX) {
        warn_of_repair(timestamper, interval, ahead,
                       "it runs faster than the header says, so times are scaled to fit");
        interval->scale =
            (uint64_t)(((__uint128_t)length_ns << 32) / (true_ticks + (uint64_t)-ahead));
    }
    return true;
}

static uint64_t idle_share(const struct repair *repair)
{
    return (uint64_t)((__uint128_t)repair->idle_extra * repair->idle_ticks_seen /
                      repair->idle_ticks);
}

int64_t repaired_delta(struct repair *repair, uint32_t delta, enum role role, uint64_t data)
{
    bool is_idle = track_idle(&repair->idle, role, data);
    uint64_t extra = 0;

    if (delta > repair->step_back_delta)
        return delta - WRAP;
    if (delta == repair->step_back_delta && repair->equal_steps_back > 0) {
        repair->equal_steps_back--;
        return delta - WRAP;
    }
    if (delta == repair->longest_delta && delta != 0) {
        extra = repair->longest_extra;
        repair->longest_extra = 0;
    }
    if (is_idle && repair->idle_extra != 0 && !is_near_wrap(delta)) {
        extra -= idle_share(repair);
        repair->idle_ticks_seen += delta;
        extra += idle_share(repair);
    }
    return (int64_t)(delta + extra);
}
