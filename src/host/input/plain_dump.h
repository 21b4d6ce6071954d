/* A plain dump's digits as bits, in which items may begin anywhere once some are missing. */
#ifndef KYMO_HOST_INPUT_PLAIN_DUMP_H
#define KYMO_HOST_INPUT_PLAIN_DUMP_H

#include "host/input/item_odds.h"
#include "host/input/payload.h"

struct plain_dump {
    struct blob_reader *bytes;
    struct blob_reader *marks;
    uint64_t bits;
    /* Its digits go on to the dump's real end, so the last item ends there. */
    bool reaches_end;
    /* All its items can be read in one step, so odds alone are no reason to leave that. */
    bool is_sound;
    /* The digits in a whole line, or 0 if its lines have no one width. */
    size_t width;
    struct item_format format;
    uint64_t item_bits;
    unsigned version;
    struct item_odds odds;
};

/* Items are whole up to `end`, and again from `resume`. */
struct damage {
    uint64_t end;
    uint64_t resume;
    /* Its likeliest place. */
    uint64_t bit;
    /* The fewest whole lines that are missing there, or 0 if it is within a line. */
    unsigned missing_lines;
};

struct item item_at_bit(const struct plain_dump *dump, uint64_t bit);

static inline uint64_t mark_count(const struct plain_dump *dump)
{
    return dump->marks->blob.size / sizeof(struct line_mark);
}

struct line_mark mark_at(const struct plain_dump *dump, uint64_t index);

/* The index of the last mark at or before `bit`. */
uint64_t find_mark(const struct plain_dump *dump, uint64_t bit);

/* Whether the items from `bit` on fill the digits exactly, and none is impossible. */
bool reads_in_one_step(const struct plain_dump *dump, uint64_t bit);

/*
 * Where, from `bit` on, items begin, judging by those up to `limit`. That is `in_step` unless
 * another place is clearly better, or just better where a line was left out.
 */
uint64_t find_step(const struct plain_dump *dump, uint64_t bit, uint64_t in_step, uint64_t limit,
                   bool has_clue);

/* Where the last item ends, if the digits reach the end: up to four bits only fill a digit. */
uint64_t find_end(const struct plain_dump *dump);

/* Where the items that begin at `start` give way to those in step with `later`. */
struct damage locate_damage(const struct plain_dump *dump, uint64_t start, uint64_t later);

#endif
