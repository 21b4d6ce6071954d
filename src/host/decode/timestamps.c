#include "host/decode/timestamps.h"

#include <inttypes.h>

#define ANCHOR_ITEMS 2u

/* A delta within this of a whole wrap may be the counter stepping back. */
#define STEP_BACK_MAX (KYMO_TIME_WRAP / 256)

/* What the cursor has passed since the start of the interval. */
struct scan {
    uint64_t items;
    uint64_t ticks;
    /* This is exact only if it is long enough to be a step back. */
    uint32_t longest_delta;
    bool has_time;
    uint32_t first_time;
    uint32_t last_time;
    /* The last item was UPTIME_LOW, with this data. */
    bool after_low;
    uint32_t low;
    uint64_t ticks_before_low;
    /* The scan ended at an anchor, which is not counted in `items`. */
    bool found_anchor;
    uint64_t anchor_ns;
    bool crossed_gap;
};

/*
 * Skips items up to the first UPTIME_LOW, item with no time, or wrap of the counter. Until then the
 * counter only rises, so the deltas need not be summed. This is a hot loop.
 */
ALWAYS_INLINE size_t scan_plain(struct item_format format, struct scan *scan,
                                const struct dialect *dialect, const uint8_t *bytes, size_t count)
{
    uint32_t last_time = scan->last_time;
    size_t plain = 0;

#pragma GCC unroll 4
    for (; plain < count; plain++, bytes += format.size) {
        uint32_t word = item_word(format, bytes);

        if ((kind_of(dialect, word).traits & (TRAIT_TIMELESS | TRAIT_ANCHOR)) ||
            kymo_word_time(word) < last_time)
            break;
        last_time = kymo_word_time(word);
    }
    scan->ticks += last_time - scan->last_time;
    scan->last_time = last_time;
    scan->items += plain;
    return plain;
}

static void scan_one(struct scan *scan, const struct dialect *dialect, struct item item)
{
    kymo_event event = kymo_word_event(item.word);
    uint32_t time = kymo_word_time(item.word);

    if (scan->after_low && dialect->kinds[event].role == ROLE_UPTIME_HIGH) {
        scan->found_anchor = true;
        scan->anchor_ns = kymo_uptime_to_ns(item.data << 32 | scan->low);
        scan->items--;
        return;
    }
    scan->after_low = dialect->kinds[event].role == ROLE_UPTIME_LOW;
    scan->low = (uint32_t)item.data;
    scan->ticks_before_low = scan->ticks;
    scan->items++;
    if (dialect->kinds[event].traits & TRAIT_TIMELESS)
        return;
    if (!scan->has_time)
        scan->first_time = scan->last_time = time;

    uint32_t delta = counter_delta(scan->last_time, time);

    scan->has_time = true;
    scan->ticks += delta;
    scan->longest_delta = delta > scan->longest_delta ? delta : scan->longest_delta;
    scan->last_time = time;
}

/* Scans to the next anchor, gap or end. Until an anchor is known, it crosses gaps to find one. */
static void scan_interval(struct timestamper *timestamper, struct scan *scan)
{
    const struct recording *recording = timestamper->recording;

    while (!scan->found_anchor) {
        const uint8_t *bytes;
        size_t count = item_cursor_peek(&timestamper->ahead, &bytes);
        uint64_t lost = 0;

        if (count == 0) {
            if ((scan->items > 0 && (timestamper->has_seen_anchor || timestamper->resumes)) ||
                !item_cursor_cross_gap(&timestamper->ahead, &lost))
                return;
            scan->crossed_gap |= scan->items > 0;
            scan->after_low = false;
            continue;
        }

        /* Just after a wrap, a step back would look like a rise. */
        size_t done = scan->has_time && !scan->after_low && scan->last_time >= STEP_BACK_MAX
                          ? WITH_FORMAT(recording->format, scan_plain, scan, &recording->dialect,
                                        bytes, count)
                          : 0;

        if (done < count)
            scan_one(scan, &recording->dialect,
                     item_at(recording->format, bytes + done++ * recording->format.size));
        item_cursor_skip(&timestamper->ahead, done);
    }
}

/* Firmware writes each ring with interrupts masked, so a sound counter never goes back in one. */
static void warn_of_firmware_counter(const struct timestamper *timestamper,
                                     const struct interval *interval)
{
    warn_damage(timestamper->diagnostics,
                "the times cannot be true: the counter goes back after %s s. If it is SysTick, "
                "its reload value is the likely cause: define KYMO_SYSTICK_HZ in place of "
                "KYMO_COUNTER. Any other must count up through all of KYMO_COUNTER_BITS, with "
                "kymo_tick called twice a wrap",
                seconds_text(interval->start_ns).text);
}

static void time_between_anchors(struct timestamper *timestamper, const struct item_cursor *start,
                                 struct scan *scan, struct interval *interval)
{
    uint64_t by_counter = interval->start_ns + scale_ticks(scan->ticks, interval->scale);
    bool goes_back = timestamper->has_seen_anchor && scan->anchor_ns < interval->start_ns;

    /* The counter ran ahead before a pause. cpu_stream.c holds time until uptime catches up. */
    if (goes_back && scan->anchor_ns >= timestamper->anchor_ns)
        return;
    if (goes_back && is_firmware(timestamper->recording))
        warn_of_firmware_counter(timestamper, interval);
    else if (goes_back)
        warn_user(timestamper->diagnostics,
                  "processor %" PRIu32 ": uptime goes back by %s after %s s; inferred: time went "
                  "on as the counter says",
                  timestamper->processor, duration_text(interval->start_ns - scan->anchor_ns).text,
                  seconds_text(interval->start_ns).text);
    /* Times that have been delivered must continue, even if they began at zero with no anchor. */
    if (goes_back || !timestamper->has_seen_anchor) {
        timestamper->shift_ns += by_counter - scan->anchor_ns;
        scan->anchor_ns = by_counter;
        return;
    }
    /* kymo writes an anchor before any event whose time the counter alone would get wrong. */
    if (timestamper->recording->is_kymo)
        return;
    interval->end_ns = scan->anchor_ns;
    if (plan_repair(timestamper, start, scan->ticks, interval))
        timestamper->counter_was_wrong = true;
    else
        timestamper->counter_was_right = true;
}

static void time_back_from_anchor(const struct timestamper *timestamper, const struct scan *scan,
                                  struct interval *interval)
{
    uint64_t length = scale_ticks(scan->ticks, interval->scale);

    interval->start_ns = scan->anchor_ns > length ? scan->anchor_ns - length : 0;
    if (scan->crossed_gap)
        warn_user(timestamper->diagnostics,
                  "processor %" PRIu32 ": events between losses have no uptime of their own; "
                  "inferred: they lead up to those after them",
                  timestamper->processor);
    /* The margin allows for drift since the anchor before the loss. */
    if (length > scan->anchor_ns ||
        interval->start_ns + scale_ticks(KYMO_TIME_WRAP / 256, interval->scale) <
            timestamper->last_ns)
        warn_user(timestamper->diagnostics,
                  "processor %" PRIu32 ": by the counter, the events before %s s begin earlier "
                  "than they can have; their times are not reliable",
                  timestamper->processor, seconds_text(scan->anchor_ns).text);
}

static void time_without_anchor(const struct timestamper *timestamper, const struct scan *scan,
                                struct interval *interval)
{
    uint32_t delta = scan->has_time ? counter_delta(timestamper->last_time, scan->first_time) : 0;

    if (!timestamper->has_seen_anchor) {
        warn_user(timestamper->diagnostics,
                  "processor %" PRIu32 " has no uptime event, so its times are relative and start "
                  "at zero",
                  timestamper->processor);
        return;
    }
    interval->start_ns = timestamper->last_ns + scale_ticks(delta, interval->scale);
    warn_user(timestamper->diagnostics,
              "processor %" PRIu32 ": the events after the loss at %s s have no uptime of their "
              "own; inferred: they continue from those before",
              timestamper->processor, seconds_text(timestamper->last_ns).text);
}

/* kymo's events are less than a wrap after their anchor, so any whole wrap is a step back. */
static void drop_false_wraps(struct scan *scan, struct interval *interval)
{
    uint64_t ticks = scan->after_low ? scan->ticks_before_low : scan->ticks;

    interval->steps_back = ticks >= KYMO_TIME_WRAP;
    scan->ticks -= ticks - ticks % KYMO_TIME_WRAP;
}

void next_interval(struct timestamper *timestamper, const struct item_cursor *start,
                   struct interval *interval)
{
    uint32_t frequency = timestamper->recording->frequency;
    bool from_anchor = timestamper->at_anchor || timestamper->resumes;
    struct scan scan = {0};

    if (from_anchor) {
        scan.items = timestamper->at_anchor ? ANCHOR_ITEMS : 0;
        scan.has_time = true;
        scan.first_time = scan.last_time = timestamper->last_time;
    }
    scan_interval(timestamper, &scan);
    scan.anchor_ns += timestamper->shift_ns;
    *interval = (struct interval){
        .items = scan.items,
        .start_ns = timestamper->at_anchor ? timestamper->anchor_ns
                    : timestamper->resumes ? timestamper->last_ns
                                           : 0,
        .start_time = scan.first_time,
        .scale = ((UINT64_C(1000000000) << 32) + frequency - 1) / frequency,
    };

    if (from_anchor && timestamper->recording->is_kymo)
        drop_false_wraps(&scan, interval);
    if (interval->steps_back && is_firmware(timestamper->recording))
        warn_of_firmware_counter(timestamper, interval);
    if (from_anchor && scan.found_anchor)
        time_between_anchors(timestamper, start, &scan, interval);
    else if (scan.found_anchor)
        time_back_from_anchor(timestamper, &scan, interval);
    else if (!from_anchor)
        time_without_anchor(timestamper, &scan, interval);
    if (!(from_anchor && scan.found_anchor) && !timestamper->recording->is_kymo &&
        scan.longest_delta >= KYMO_TIME_WRAP - STEP_BACK_MAX)
        warn_user(timestamper->diagnostics,
                  "processor %" PRIu32 ": a gap of %s after %s s may only be the counter stepping "
                  "back; there are no anchors on both sides to tell",
                  timestamper->processor,
                  duration_text(scale_ticks(scan.longest_delta, interval->scale)).text,
                  seconds_text(interval->start_ns).text);

    timestamper->has_seen_anchor |= scan.found_anchor;
    timestamper->at_anchor = scan.found_anchor;
    timestamper->resumes = false;
    timestamper->anchor_ns = scan.found_anchor ? scan.anchor_ns : timestamper->anchor_ns;
    timestamper->last_time = scan.has_time ? scan.last_time : timestamper->last_time;
    timestamper->last_ns = interval->start_ns + scale_ticks(scan.ticks, interval->scale);
}
