#include "host/input/salvage.h"

#include "host/input/checked_dump.h"
#include "host/util/text.h"

#include <inttypes.h>

/* Items are written this far behind, since damage shows only some items after its place. */
#define LAG_ITEMS 32u

/* The evidence, in bits, that raises a suspicion. */
#define SUSPICION 24
#define UNFAMILIAR_DOUBT 4

#define HEADER_ITEMS_SEARCHED 4u

/* RTEMS 6 opens a new chunk after at most this many items. */
#define FETCH_ITEMS 128u
#define OWNER_SEARCH_ITEMS (1u << 16)

#define NO_PROCESSOR UINT64_MAX

struct salvage {
    struct plain_dump *dump;
    struct blob_writer *out;
    struct diagnostics *diagnostics;
    /* The first item that is not yet written. */
    uint64_t written;
    uint64_t processor;
    kymo_event last_event;
    bool owes_remark;
    /* The next mark that has something left out before it. */
    uint64_t clue;
};

static void write_item(struct salvage *salvage, struct item item)
{
    uint8_t bytes[ITEM_SIZE_MAX];

    put_item(salvage->dump->format, bytes, item);
    blob_write(salvage->out, bytes, salvage->dump->format.size);
}

static void write_remark(struct salvage *salvage)
{
    unsigned version = salvage->dump->version;

    if (salvage->processor == NO_PROCESSOR)
        salvage->processor = 0;
    write_item(salvage,
               (struct item){event_in_version(version, KYMO_EVENT_PROCESSOR), salvage->processor});
    write_item(salvage,
               (struct item){kymo_item_word(event_in_version(version, KYMO_EVENT_PER_CPU_OVERFLOW),
                                            REMARK_DAMAGE),
                             0});
    salvage->owes_remark = false;
}

static void write_up_to(struct salvage *salvage, uint64_t end)
{
    struct plain_dump *dump = salvage->dump;

    for (; salvage->written + dump->item_bits <= end; salvage->written += dump->item_bits) {
        struct item item = item_at_bit(dump, salvage->written);
        kymo_event event = event_of(&dump->odds, item);

        /* The rest of a name whose start is lost. */
        if (event == KYMO_EVENT_THREAD_NAME && salvage->last_event == KYMO_EVENT_EMPTY)
            continue;
        /* In the header, the remark waits for the first chunk. */
        if (salvage->owes_remark &&
            (salvage->processor != NO_PROCESSOR || has_time(&dump->odds, item) ||
             event == KYMO_EVENT_PROCESSOR || event == KYMO_EVENT_PER_CPU_OVERFLOW))
            write_remark(salvage);
        if (event == KYMO_EVENT_PROCESSOR)
            salvage->processor = item.data;
        else
            salvage->last_event = event;
        item_odds_learn(&dump->odds, item);
        write_item(salvage, item);
    }
}

/*
 * Adds the item at `bit` to the doubt. Whole bytes out of step can have times that run smoothly, so
 * an unfamiliar event always adds some.
 */
static int add_doubt(const struct plain_dump *dump, struct item_clock *clock, uint64_t bit,
                     int doubt)
{
    struct item item = item_at_bit(dump, bit);
    int score = item_score(&dump->odds, clock, item);

    doubt -=
        is_unfamiliar(&dump->odds, item) && score > -UNFAMILIAR_DOUBT ? -UNFAMILIAR_DOUBT : score;
    return doubt > 0 ? doubt : 0;
}

/* The items from a place of damage to the next PROCESSOR, or to more damage. */
struct orphans {
    uint64_t end;
    uint64_t count;
    uint64_t next_processor;
    bool end_in_fatal_event;
    bool end_in_damage;
    /* Ticks from the item before the damage to the first, and from the last to the one after them.
     */
    uint32_t gap_before;
    uint32_t gap_after;
};

static struct orphans survey_orphans(const struct salvage *salvage, uint64_t bit)
{
    const struct plain_dump *dump = salvage->dump;
    struct orphans orphans = {.end = bit, .next_processor = NO_PROCESSOR};
    uint32_t time = dump->odds.trusted.time;
    struct item_clock clock = {0};
    bool is_first = true;
    int doubt = 0;

    for (; bit + dump->item_bits <= dump->bits && orphans.count < OWNER_SEARCH_ITEMS;
         bit += dump->item_bits) {
        struct item item = item_at_bit(dump, bit);
        uint32_t gap = (kymo_word_time(item.word) - time) & KYMO_TIME_MASK;

        doubt = add_doubt(dump, &clock, bit, doubt);
        if (doubt >= SUSPICION && orphans.next_processor == NO_PROCESSOR) {
            orphans.end_in_damage = find_step(dump, bit, bit, dump->bits, false) != bit;
            if (orphans.end_in_damage)
                break;
            doubt = 0;
        }
        if (orphans.next_processor != NO_PROCESSOR) {
            orphans.gap_after = gap;
            if (has_time(&dump->odds, item))
                break;
        } else if (item.word == event_in_version(dump->version, KYMO_EVENT_PROCESSOR) &&
                   item.data <= dump->odds.last_processor) {
            orphans.next_processor = item.data;
        } else {
            orphans.end = bit + dump->item_bits;
            orphans.count++;
            orphans.end_in_fatal_event = event_of(&dump->odds, item) == KYMO_EVENT_FATAL_CODE;
            if (has_time(&dump->odds, item)) {
                orphans.gap_before = is_first ? gap : orphans.gap_before;
                time = kymo_word_time(item.word);
                is_first = false;
            }
        }
    }
    return orphans;
}

/* A dump has its processors in order, and the damage may have taken the step from one to the next.
 */
static uint64_t owner_of_orphans(const struct salvage *salvage, const struct orphans *orphans)
{
    const struct plain_dump *dump = salvage->dump;
    uint64_t current = salvage->processor;
    uint64_t next = orphans->next_processor;

    if (next == current || orphans->count == 0 || orphans->count == OWNER_SEARCH_ITEMS)
        return current;
    if (next == NO_PROCESSOR && dump->reaches_end && !orphans->end_in_damage)
        return dump->odds.last_processor;
    if (next == NO_PROCESSOR)
        return orphans->gap_before < KYMO_TIME_WRAP / 64 ? current : NO_PROCESSOR;

    bool closes_processor =
        dump->version == 9 || orphans->count > FETCH_ITEMS || orphans->end_in_fatal_event;

    if (next > current && closes_processor)
        return next - 1;
    if (next == current + 1 && orphans->gap_before < orphans->gap_after / 16)
        return current;
    return next > current && orphans->gap_after < orphans->gap_before / 16 ? next : NO_PROCESSOR;
}

/* Returns where reading goes on. */
static uint64_t pass_damage(struct salvage *salvage, struct damage damage)
{
    write_up_to(salvage, damage.end);
    salvage->dump->is_sound = false;
    salvage->written = damage.resume;
    salvage->last_event = KYMO_EVENT_EMPTY;
    salvage->owes_remark = true;
    if (salvage->processor == NO_PROCESSOR ||
        salvage->processor >= salvage->dump->odds.last_processor)
        return salvage->written;

    struct orphans orphans = survey_orphans(salvage, damage.resume);
    uint64_t owner = owner_of_orphans(salvage, &orphans);

    if (owner != NO_PROCESSOR)
        salvage->processor = owner;
    else
        salvage->written = orphans.end;
    return salvage->written;
}

/* The first mark from `index` on that has something left out before it. */
static uint64_t next_clue(const struct plain_dump *dump, uint64_t index)
{
    while (index < mark_count(dump) && mark_at(dump, index).skipped_digits == 0)
        index++;
    return index;
}

/* Something was left out inside the item at `bit`. Returns where reading goes on. */
static uint64_t follow_clue(struct salvage *salvage, uint64_t bit)
{
    const struct plain_dump *dump = salvage->dump;
    struct line_mark mark = mark_at(dump, salvage->clue);
    uint64_t later = salvage->clue = next_clue(dump, salvage->clue + 1);

    while (later < mark_count(dump) && later < salvage->clue + FETCH_ITEMS &&
           mark_at(dump, later).skipped_digits < SUSPECT_DIGITS)
        later = next_clue(dump, later + 1);
    if (mark.bit < salvage->written || (dump->is_sound && mark.skipped_digits < dump->width / 2))
        return bit;

    /* The items just before it are the best guide to those after. */
    if (mark.skipped_digits >= SUSPECT_DIGITS)
        write_up_to(salvage, mark.bit);

    uint64_t limit = later < mark_count(dump) ? mark_at(dump, later).bit : dump->bits;
    uint64_t in_step = bit >= mark.bit ? bit : bit + dump->item_bits;
    bool is_suspect = mark.skipped_digits >= SUSPECT_DIGITS;
    uint64_t resume = find_step(dump, mark.bit, in_step, limit, is_suspect);
    /* Some losses leave the items in step. Then only its length tells a line from other output. */
    bool could_hide = dump->width * BITS_PER_DIGIT % dump->item_bits == 0 ||
                      mark.skipped_digits * BITS_PER_DIGIT % dump->item_bits == 0;

    if (resume == in_step && !(is_suspect && mark.skipped_digits >= dump->width / 2 &&
                               (could_hide || mark.skipped_digits > dump->width)))
        return bit;
    if (!is_suspect) {
        /* A short word may be mere output, with the loss a little further on. */
        struct damage damage = locate_damage(dump, salvage->written,
                                             resume + FETCH_ITEMS / 8 * dump->item_bits < limit
                                                 ? resume + FETCH_ITEMS / 8 * dump->item_bits
                                                 : resume);

        if (damage.end != mark.bit)
            return bit;
    }
    warn_damage(salvage->diagnostics,
                "line %" PRIu64 ": this line of the dump is damaged, and is left out",
                mark.skipped_line);
    return pass_damage(salvage, (struct damage){.end = mark.bit, .resume = resume});
}

static uint64_t pass_unmarked_damage(struct salvage *salvage, uint64_t later)
{
    const struct plain_dump *dump = salvage->dump;
    struct damage damage = locate_damage(dump, salvage->written, later);
    uint64_t line = mark_at(dump, find_mark(dump, damage.bit)).line;

    /* Near the end, too few items are left to vouch for each other. */
    while (damage.resume + dump->item_bits <= dump->bits &&
           damage.resume + LAG_ITEMS / 4 * dump->item_bits > dump->bits &&
           item_score(&dump->odds, &(struct item_clock){0}, item_at_bit(dump, damage.resume)) < 0)
        damage.resume += dump->item_bits;
    if (damage.missing_lines != 0)
        warn_damage(salvage->diagnostics,
                    "line %" PRIu64 ": the dump lacks at least %u line%s before this one", line,
                    damage.missing_lines, plural(damage.missing_lines));
    else
        warn_damage(salvage->diagnostics,
                    "line %" PRIu64 ": part of the dump is missing in or near this line", line);
    return pass_damage(salvage, damage);
}

static void salvage_items(struct salvage *salvage)
{
    const struct plain_dump *dump = salvage->dump;
    const uint64_t size = dump->item_bits;
    struct item_clock clock = {0};
    int doubt = 0;

    for (uint64_t bit = salvage->written;
         bit + size <= dump->bits && salvage->diagnostics->error == NULL;) {
        uint64_t next = bit + size;

        if (mark_at(dump, salvage->clue).bit < bit + size) {
            next = follow_clue(salvage, bit);
            doubt = next != bit ? 0 : doubt;
            clock.is_known &= next == bit;
        } else if (!dump->is_sound && (doubt = add_doubt(dump, &clock, bit, doubt)) >= SUSPICION) {
            /* Damage that a line marks is better found there. */
            struct line_mark clue = mark_at(dump, salvage->clue);
            uint64_t later =
                find_step(dump, next, next,
                          clue.skipped_digits >= SUSPECT_DIGITS ? clue.bit : dump->bits, false);

            next = later != next ? pass_unmarked_damage(salvage, later) : next;
            doubt = 0;
            clock.is_known = false;
        }
        bit = next;
        clock.is_rooted |= doubt == 0;
        if (bit > salvage->written + LAG_ITEMS * size)
            write_up_to(salvage, bit - LAG_ITEMS * size);
    }
}

/* A loss too near the end to have shown otherwise still leaves the end out of step. */
static void salvage_end(struct salvage *salvage)
{
    const struct plain_dump *dump = salvage->dump;

    if (dump->reaches_end && salvage->written < dump->bits &&
        (dump->bits - salvage->written) % dump->item_bits >= BITS_PER_DIGIT)
        pass_unmarked_damage(salvage, find_end(dump));
    write_up_to(salvage, dump->bits);
    if (salvage->owes_remark && salvage->processor != NO_PROCESSOR)
        write_remark(salvage);
}

static bool read_start(struct plain_dump *dump)
{
    const uint8_t *prefix;

    if (dump->bits < 8 * KYMO_STREAM_PREFIX_SIZE ||
        blob_peek(dump->bytes, 0, KYMO_STREAM_PREFIX_SIZE, &prefix) == 0 ||
        !find_format(prefix, &dump->format))
        return false;
    dump->item_bits = 8 * (uint64_t)dump->format.size;
    dump->version = item_at_bit(dump, 8 * KYMO_STREAM_PREFIX_SIZE).data == 9 ? 9 : 10;
    item_odds_init(&dump->odds, dump->version);
    for (uint64_t i = 1; i < HEADER_ITEMS_SEARCHED; i++) {
        struct item item = item_at_bit(dump, 8 * KYMO_STREAM_PREFIX_SIZE + i * dump->item_bits);

        if (event_of(&dump->odds, item) == KYMO_EVENT_PROCESSOR_MAXIMUM)
            dump->odds.last_processor = item.data;
    }
    return true;
}

struct blob salvage_dump(struct plain_dump *dump, bool *ends_in_fatal_event,
                         struct diagnostics *diagnostics)
{
    struct salvage salvage = {
        .dump = dump,
        .out = blob_writer_open(diagnostics),
        .diagnostics = diagnostics,
        .written = 8 * KYMO_STREAM_PREFIX_SIZE,
        .processor = NO_PROCESSOR,
        .clue = next_clue(dump, 0),
    };
    const uint8_t *prefix;

    if (read_start(dump) && blob_peek(dump->bytes, 0, KYMO_STREAM_PREFIX_SIZE, &prefix) != 0) {
        blob_write(salvage.out, prefix, KYMO_STREAM_PREFIX_SIZE);
        if (is_checked_dump(dump)) {
            *ends_in_fatal_event = copy_whole_blocks(dump, salvage.out);
            return blob_writer_finish(salvage.out);
        }
        dump->is_sound = reads_in_one_step(dump, salvage.written);
        salvage_items(&salvage);
        salvage_end(&salvage);
    }
    *ends_in_fatal_event = salvage.last_event == KYMO_EVENT_FATAL_CODE &&
                           salvage.processor == dump->odds.last_processor;
    return blob_writer_finish(salvage.out);
}
