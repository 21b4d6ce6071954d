#include "host/decode/timestamps.h"

#include <inttypes.h>

#define ANCHOR_ITEMS 2u

/* A gap this much short of a wrap may be the counter stepping back. */
#define STEP_BACK_MAX (KYMO_TIME_WRAP / 256)

/* What the cursor has passed since the start of the stretch. */
struct scan {
    uint64_t items;
    uint64_t ticks;
    /* Exact only if it may be a step back. */
    uint32_t longest_gap;
    bool has_time;
    uint32_t first_time;
    uint32_t last_time;
    /* The last item was UPTIME_LOW, with this data. */
    bool after_low;
    uint32_t low;
    uint64_t ticks_before_low;
    /* It ended at an anchor, which is not counted in `items`. */
    bool found_anchor;
    uint64_t anchor_ns;
    bool crossed_gap;
};

void dating_init(struct dating *dating, const struct recording *recording, uint32_t processor,
                 struct item_reader *reader, struct diagnostics *diagnostics)
{
    *dating =
        (struct dating){.recording = recording, .diagnostics = diagnostics, .processor = processor};
    item_cursor_init(&dating->ahead, &recording->processors[processor].extents, &recording->spill,
                     reader);
}

/*
 * Passes the items before the first UPTIME_LOW, the first with no time, and the counter's wrap.
 * Until then times only rise, so their gaps need no summing. This is a hot loop.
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

    uint32_t gap = (time - scan->last_time) & KYMO_TIME_MASK;

    scan->has_time = true;
    scan->ticks += gap;
    scan->longest_gap = gap > scan->longest_gap ? gap : scan->longest_gap;
    scan->last_time = time;
}

/* Goes to the next anchor, gap or end. Before any anchor is known, it crosses gaps to find one. */
static void scan_stretch(struct dating *dating, struct scan *scan)
{
    const struct recording *recording = dating->recording;

    while (!scan->found_anchor) {
        const uint8_t *bytes;
        size_t count = item_cursor_peek(&dating->ahead, &bytes);
        uint64_t lost = 0;

        if (count == 0) {
            if ((scan->items > 0 && (dating->has_seen_anchor || dating->resumes)) ||
                !item_cursor_cross_gap(&dating->ahead, &lost))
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
        item_cursor_skip(&dating->ahead, done);
    }
}

static void date_between_anchors(struct dating *dating, const struct item_cursor *start,
                                 struct scan *scan, struct stretch *stretch)
{
    uint64_t by_counter = stretch->start_ns + scale_ticks(scan->ticks, stretch->scale);

    /* Times that began at zero for want of an anchor have been handed on, and so must go on. */
    if (!dating->has_seen_anchor) {
        dating->shift_ns += by_counter - scan->anchor_ns;
        scan->anchor_ns = by_counter;
        return;
    }
    /* The counter had drifted ahead by the pause, and the lane holds time until it is caught up. */
    if (scan->anchor_ns < stretch->start_ns && scan->anchor_ns >= dating->anchor_ns)
        return;
    if (scan->anchor_ns < stretch->start_ns) {
        warn_user(dating->diagnostics,
                  "processor %" PRIu32 ": uptime goes back by %s after %s s; inferred: time went "
                  "on as the counter says",
                  dating->processor, duration_text(stretch->start_ns - scan->anchor_ns).text,
                  seconds_text(stretch->start_ns).text);
        dating->shift_ns += by_counter - scan->anchor_ns;
        scan->anchor_ns = by_counter;
        return;
    }
    /* kymo's writer puts an anchor before any event that the counter alone would date wrongly. */
    if (dating->recording->is_kymo)
        return;

    const struct stretch_facts facts = {dating->processor, scan->items,     scan->ticks,
                                        stretch->start_ns, scan->anchor_ns, stretch->start_time};
    struct repair *repair = &stretch->repair;
    uint64_t fast_ticks =
        plan_repair(repair, dating->recording, start, &facts, dating->diagnostics);

    stretch->end_ns = facts.end_ns;
    stretch->needs_repair = repair->step_back_gap != KYMO_TIME_WRAP || repair->longest_extra != 0 ||
                            repair->idle_extra != 0;
    *(stretch->needs_repair || fast_ticks != 0 ? &dating->counter_was_wrong
                                               : &dating->counter_was_right) = true;
    if (fast_ticks != 0)
        stretch->scale =
            (tick_scale)(((__uint128_t)(facts.end_ns - facts.start_ns) << 32) / fast_ticks);
}

static void date_backwards(const struct dating *dating, const struct scan *scan,
                           struct stretch *stretch)
{
    uint64_t length = scale_ticks(scan->ticks, stretch->scale);

    stretch->start_ns = scan->anchor_ns > length ? scan->anchor_ns - length : 0;
    if (scan->crossed_gap)
        warn_user(dating->diagnostics,
                  "processor %" PRIu32 ": events between losses have no uptime of their own; "
                  "inferred: they lead up to those after them",
                  dating->processor);
    /* Beyond drift, which the anchor before a loss may have left. */
    if (length > scan->anchor_ns ||
        stretch->start_ns + scale_ticks(KYMO_TIME_WRAP / 256, stretch->scale) < dating->last_ns)
        warn_user(dating->diagnostics,
                  "processor %" PRIu32 ": by the counter, the events before %s s begin earlier "
                  "than they can have; their times are not reliable",
                  dating->processor, seconds_text(scan->anchor_ns).text);
}

static void date_without_anchor(const struct dating *dating, const struct scan *scan,
                                struct stretch *stretch)
{
    uint32_t gap = scan->has_time ? (scan->first_time - dating->last_time) & KYMO_TIME_MASK : 0;

    if (!dating->has_seen_anchor) {
        warn_user(dating->diagnostics,
                  "processor %" PRIu32 " has no uptime event, so its times are relative and start "
                  "at zero",
                  dating->processor);
        return;
    }
    stretch->start_ns = dating->last_ns + scale_ticks(gap, stretch->scale);
    warn_user(dating->diagnostics,
              "processor %" PRIu32 ": the events after the loss at %s s have no uptime of their "
              "own; inferred: they continue from those before",
              dating->processor, seconds_text(dating->last_ns).text);
}

/* kymo's events are less than a wrap after their anchor, so any whole wrap is a step back. */
static void drop_false_wraps(struct scan *scan, struct stretch *stretch)
{
    uint64_t ticks = scan->after_low ? scan->ticks_before_low : scan->ticks;

    stretch->steps_back = ticks >= KYMO_TIME_WRAP;
    scan->ticks -= ticks - ticks % KYMO_TIME_WRAP;
}

static void open_at_anchor(const struct dating *dating, struct scan *scan)
{
    *scan = (struct scan){.items = dating->at_anchor ? ANCHOR_ITEMS : 0, .has_time = true};
    scan->first_time = scan->last_time = dating->last_time;
}

void date_stretch(struct dating *dating, const struct item_cursor *start, struct stretch *stretch)
{
    uint32_t frequency = dating->recording->frequency;
    bool from_anchor = dating->at_anchor || dating->resumes;
    struct scan scan = {0};

    if (from_anchor)
        open_at_anchor(dating, &scan);
    scan_stretch(dating, &scan);
    scan.anchor_ns += dating->shift_ns;
    *stretch = (struct stretch){
        .items = scan.items,
        .start_ns = dating->at_anchor ? dating->anchor_ns
                    : dating->resumes ? dating->last_ns
                                      : 0,
        .start_time = scan.first_time,
        .scale = ((UINT64_C(1000000000) << 32) + frequency - 1) / frequency,
    };

    if (from_anchor && dating->recording->is_kymo)
        drop_false_wraps(&scan, stretch);
    if (from_anchor && scan.found_anchor)
        date_between_anchors(dating, start, &scan, stretch);
    else if (scan.found_anchor)
        date_backwards(dating, &scan, stretch);
    else if (!from_anchor)
        date_without_anchor(dating, &scan, stretch);
    if (!(from_anchor && scan.found_anchor) && !dating->recording->is_kymo &&
        scan.longest_gap >= KYMO_TIME_WRAP - STEP_BACK_MAX)
        warn_user(dating->diagnostics,
                  "processor %" PRIu32 ": a gap of %s after %s s may only be the counter stepping "
                  "back; there are no anchors on both sides to tell",
                  dating->processor,
                  duration_text(scale_ticks(scan.longest_gap, stretch->scale)).text,
                  seconds_text(stretch->start_ns).text);

    dating->has_seen_anchor |= scan.found_anchor;
    dating->at_anchor = scan.found_anchor;
    dating->resumes = false;
    dating->anchor_ns = scan.found_anchor ? scan.anchor_ns : dating->anchor_ns;
    dating->last_time = scan.has_time ? scan.last_time : dating->last_time;
    dating->last_ns = stretch->start_ns + scale_ticks(scan.ticks, stretch->scale);
}
