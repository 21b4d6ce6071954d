#include "host/export/html/timeline.h"

#include "host/util/time_range.h"

#include <stdlib.h>

struct kept_stretch {
    uint64_t first;
    uint64_t last;
};

struct name_sum {
    uint64_t name;
    uint64_t ns;
};

static int earliest_first(const void *left, const void *right)
{
    return RISING(((const struct focus *)left)->ns, ((const struct focus *)right)->ns);
}

static int first_first(const void *left, const void *right)
{
    return RISING(((const struct kept_stretch *)left)->first,
                  ((const struct kept_stretch *)right)->first);
}

void strip_begin_counting(struct strip *strip)
{
    sort_items(strip->foci.items, strip->foci.count, sizeof *strip->foci.items, earliest_first);
}

/* Turns each focus up to `ns` into a stretch of kept slices around the next slice. */
static void place_foci(struct strip *strip, uint64_t ns)
{
    for (; strip->next < strip->foci.count && strip->foci.items[strip->next].ns <= ns;
         strip->next++) {
        uint64_t reach = strip->foci.items[strip->next].reach;

        *LIST_ADD(strip->kept) =
            (struct kept_stretch){earlier_by(strip->count, reach), strip->count + reach};
    }
}

static struct piece after_last(const struct strip *strip, struct piece piece)
{
    piece.start_ns = later_of(piece.start_ns, strip->count != 0 ? strip->last.end_ns : 0);
    piece.end_ns = later_of(piece.end_ns, piece.start_ns);
    return piece;
}

static unsigned joining_level(const struct piece *a, const struct piece *b)
{
    uint64_t bits =
        (a->end_ns - a->start_ns) | (b->end_ns - b->start_ns) | (a->start_ns ^ b->start_ns);

    return 64 - (unsigned)__builtin_clzll(bits | 1);
}

void strip_count(struct strip *strip, struct piece piece, struct joins *joins)
{
    piece = after_last(strip, piece);
    place_foci(strip, piece.end_ns);
    if (strip->count++ != 0)
        joins->at_level[joining_level(&strip->last, &piece)]++;
    joins->slices++;
    strip->last = piece;
}

unsigned level_for(const struct joins *joins, uint64_t items)
{
    unsigned level = 0;

    for (uint64_t left = joins->slices; left > items && level + 1 < LEVELS;)
        left -= joins->at_level[++level];
    return level;
}

void strip_begin_making(struct strip *strip)
{
    place_foci(strip, UINT64_MAX);
    sort_items(strip->kept.items, strip->kept.count, sizeof *strip->kept.items, first_first);
    strip->foci.count = strip->next = strip->items.count = strip->count = 0;
    strip->is_open = false;
}

static bool is_kept(struct strip *strip)
{
    while (strip->next < strip->kept.count && strip->kept.items[strip->next].last < strip->count)
        strip->next++;
    return strip->next < strip->kept.count && strip->kept.items[strip->next].first <= strip->count;
}

/* Only the first NAMES_IN_BLOCK names can label a block. The winner's time is still exact. */
static void add_to_names(struct strip *strip, struct strip_item *block, const struct piece *piece)
{
    size_t at = 0;

    while (at < strip->sums.count && strip->sums.items[at].name != piece->name)
        at++;
    if (at == NAMES_IN_BLOCK)
        return;
    if (at == strip->sums.count)
        LIST_ADD(strip->sums)->name = piece->name;
    strip->sums.items[at].ns += piece->own_ns;
    if (strip->sums.items[at].ns > block->named_ns) {
        block->named_ns = strip->sums.items[at].ns;
        block->piece.name = piece->name;
    }
}

void strip_add(struct strip *strip, struct piece piece, unsigned level)
{
    bool may_join = !is_kept(strip);

    piece = after_last(strip, piece);
    if (strip->is_open && may_join && joining_level(&strip->last, &piece) <= level) {
        struct strip_item *block = &strip->items.items[strip->items.count - 1];

        if (block->count++ == 1) {
            strip->sums.count = 0;
            add_to_names(strip, block, &strip->last);
        }
        block->piece.end_ns = piece.end_ns;
        block->piece.own_ns += piece.own_ns;
        add_to_names(strip, block, &piece);
    } else {
        *LIST_ADD(strip->items) = (struct strip_item){piece, 1, 0};
    }
    strip->is_open = may_join;
    strip->last = piece;
    strip->count++;
}

void strip_free(struct strip *strip)
{
    free(strip->foci.items);
    free(strip->kept.items);
    free(strip->sums.items);
    free(strip->items.items);
}
