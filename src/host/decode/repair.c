#include "host/decode/repair.h"

#include <inttypes.h>

#define WRAP ((int64_t)KYMO_TIME_WRAP)

/* How near to whole wraps a difference, and to one wrap a gap, must be to count as such. */
#define WRAP_TOLERANCE (WRAP / 64)
#define DRIFT_MAX (WRAP / 256)

#define RANKED_GAPS 64u

struct survey {
    /* The longest gaps, falling. */
    uint32_t ranked[RANKED_GAPS];
    uint64_t near_wraps;
    uint32_t longest_other;
    uint64_t idle_ticks;
    bool begins_idle;
    bool has_switch_or_interrupt;
};

static bool is_near_wrap(uint32_t gap)
{
    return gap >= WRAP - WRAP_TOLERANCE;
}

/* Takes in an event, and says whether the gap before it was idle. */
static bool watch_event(struct idle_watch *watch, enum role role, uint64_t data)
{
    bool was_idle = watch->in_idle_thread && watch->interrupts == 0 && role != ROLE_INTERRUPT_EXIT;

    if (role == ROLE_INTERRUPT_ENTRY) {
        watch->interrupts++;
    } else if (role == ROLE_INTERRUPT_EXIT) {
        watch->interrupts -= watch->interrupts > 0;
    } else if (role == ROLE_SWITCH_IN || role == ROLE_THREAD_BEGIN) {
        *watch = (struct idle_watch){is_idle_thread(data), 0};
    }
    return was_idle;
}

static void rank_gap(struct survey *survey, uint32_t gap)
{
    for (size_t i = 0; i < RANKED_GAPS && gap > survey->ranked[RANKED_GAPS - 1]; i++) {
        if (gap > survey->ranked[i]) {
            memmove(&survey->ranked[i + 1], &survey->ranked[i], (RANKED_GAPS - 1 - i) * sizeof gap);
            survey->ranked[i] = gap;
            break;
        }
    }
    if (is_near_wrap(gap))
        survey->near_wraps++;
    else if (gap > survey->longest_other)
        survey->longest_other = gap;
}

/*
 * The first thread counts as idle until a switch shows otherwise. With no switch at all, one thread
 * gets the time either way.
 */
static void survey_stretch(struct survey *survey, const struct recording *recording,
                           struct item_cursor cursor, const struct stretch_facts *facts)
{
    struct idle_watch watch = {true, 0};
    bool knows_first_thread = false;
    uint32_t last_time = facts->start_time;
    struct item item;

    *survey = (struct survey){.begins_idle = true};
    /* One more than the stretch has, for the gap before the closing anchor. */
    for (uint64_t i = 0; i <= facts->items && item_cursor_next(&cursor, &item); i++) {
        kymo_event event = kymo_word_event(item.word);
        enum role role = recording->dialect.kinds[event].role;
        uint32_t gap = (kymo_word_time(item.word) - last_time) & KYMO_TIME_MASK;

        if (recording->dialect.kinds[event].traits & TRAIT_TIMELESS)
            continue;
        last_time = kymo_word_time(item.word);
        rank_gap(survey, gap);
        survey->has_switch_or_interrupt |= role >= ROLE_SWITCH_OUT && role <= ROLE_THREAD_BEGIN;
        if (watch_event(&watch, role, item.data) && !is_near_wrap(gap))
            survey->idle_ticks += gap;
        if (!knows_first_thread &&
            (role == ROLE_SWITCH_OUT || role == ROLE_SWITCH_IN || role == ROLE_THREAD_BEGIN)) {
            knows_first_thread = true;
            survey->begins_idle = role == ROLE_SWITCH_OUT && is_idle_thread(item.data);
            survey->idle_ticks = survey->begins_idle ? survey->idle_ticks : 0;
        }
    }
}

/* Takes the `count` longest gaps as steps back, and leaves the longest of the others. */
static void plan_steps_back(struct repair *repair, const struct survey *survey, uint64_t count)
{
    if (count >= RANKED_GAPS) {
        repair->step_back_gap = WRAP - WRAP_TOLERANCE - 1;
        repair->longest_gap = survey->longest_other;
        return;
    }
    repair->step_back_gap = survey->ranked[count - 1];
    for (uint64_t i = 0; i < count; i++)
        repair->equal_steps_back += survey->ranked[i] == repair->step_back_gap;
    repair->longest_gap = survey->ranked[count];
}

static void announce(const struct recording *recording, const struct stretch_facts *facts,
                     const char *finding, uint64_t ticks, const char *inference,
                     struct diagnostics *diagnostics)
{
    warn_user(diagnostics, "processor %" PRIu32 ", from %s s to %s s: %s %s; inferred: %s",
              facts->processor, seconds_text(facts->start_ns).text,
              seconds_text(facts->end_ns).text, finding,
              duration_text(ticks_to_ns(recording, ticks)).text, inference);
}

static void plan_extra_time(struct repair *repair, const struct survey *survey,
                            const struct recording *recording, const struct stretch_facts *facts,
                            int64_t ahead, struct diagnostics *diagnostics)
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
    announce(recording, facts, "uptime is ahead of the counter by", (uint64_t)ahead, inference,
             diagnostics);
}

uint64_t plan_repair(struct repair *repair, const struct recording *recording,
                     const struct item_cursor *start, const struct stretch_facts *facts,
                     struct diagnostics *diagnostics)
{
    __uint128_t elapsed = (__uint128_t)(facts->end_ns - facts->start_ns) * recording->frequency;
    uint64_t true_ticks =
        elapsed / 1000000000u < INT64_MAX / 2 ? (uint64_t)(elapsed / 1000000000u) : INT64_MAX / 2;
    int64_t ahead = (int64_t)true_ticks - (int64_t)facts->ticks;
    struct survey survey;

    *repair = (struct repair){.step_back_gap = KYMO_TIME_WRAP};
    if (ahead > -DRIFT_MAX && ahead < DRIFT_MAX)
        return 0;
    survey_stretch(&survey, recording, *start, facts);
    repair->longest_gap = survey.ranked[0];
    repair->watch.in_idle_thread = survey.begins_idle;

    uint64_t steps = ahead < 0 ? (uint64_t)((-ahead - WRAP_TOLERANCE + WRAP - 1) / WRAP) : 0;

    if (steps > survey.near_wraps || steps >= RANKED_GAPS)
        steps = survey.near_wraps;
    if (steps > 0) {
        plan_steps_back(repair, &survey, steps);
        announce(recording, facts, "the counter is ahead of uptime by", (uint64_t)-ahead,
                 "it stepped back a little, so time is held until it has caught up", diagnostics);
        ahead += (int64_t)steps * WRAP;
    }
    if (ahead >= DRIFT_MAX)
        plan_extra_time(repair, &survey, recording, facts, ahead, diagnostics);
    if (ahead > -DRIFT_MAX)
        return 0;
    announce(recording, facts, "the counter is ahead of uptime by", (uint64_t)-ahead,
             "it runs faster than the header says, so times are scaled to fit", diagnostics);
    return true_ticks + (uint64_t)-ahead;
}

static uint64_t idle_share(const struct repair *repair)
{
    return (uint64_t)((__uint128_t)repair->idle_extra * repair->idle_ticks_seen /
                      repair->idle_ticks);
}

int64_t repaired_gap(struct repair *repair, uint32_t gap, enum role role, uint64_t data)
{
    bool is_idle = watch_event(&repair->watch, role, data);
    uint64_t extra = 0;

    if (gap > repair->step_back_gap)
        return gap - WRAP;
    if (gap == repair->step_back_gap && repair->equal_steps_back > 0) {
        repair->equal_steps_back--;
        return gap - WRAP;
    }
    if (gap == repair->longest_gap && gap != 0) {
        extra = repair->longest_extra;
        repair->longest_extra = 0;
    }
    if (is_idle && repair->idle_extra != 0 && !is_near_wrap(gap)) {
        extra -= idle_share(repair);
        repair->idle_ticks_seen += gap;
        extra += idle_share(repair);
    }
    return (int64_t)(gap + extra);
}
