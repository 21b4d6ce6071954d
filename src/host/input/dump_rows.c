/*
 * Picks a dump's digits out of the words of a log, by one rule: take the most likely sequence of
 * words that fills rows of one width.
 *
 * A word scores by how much more it looks like the dump's digits than like text, and by whether it
 * has the surroundings that the dump's words usually have. Joining words, cutting text off a word,
 * and leaving a row unfilled each have a cost. The Viterbi algorithm finds the best sequence, with
 * the column in the row as its state. A row is ambiguous if another sequence was almost as good.
 *
 * All scores and costs are logarithms of odds, in bits.
 */
#include "host/input/dump.h"

#include <math.h>
#include <stdlib.h>

/* For joining two words in a row: if most rows are one word, and if most are folded. */
#define JOIN_COST 10
#define FOLDED_JOIN_COST 1

/* For a word with both usual sides that continues a row which other output interrupted. */
#define RESUMED_ROW_BONUS 6

/* For cutting text off a word: on an unusual side, and at a start or an end that looks as usual. */
#define CUT_COST 3
#define USUAL_START_CUT_COST 24
#define USUAL_END_CUT_COST 18

/* For a row that is not filled. If rows may have any width, each one costs nearly as much. */
#define DAMAGE_COST 14
#define FREE_WIDTH_COST 10

/* For ending with the right padding, and for ending inside an item before an end marker. */
#define PADDING_BONUS 10
#define BAD_END_COST 10

/* A choice that wins by less than this makes its row ambiguous. */
#define SAFE_MARGIN 5

/* Words and sequences that are this far behind are dropped. */
#define BEAM 30

/* The best sequence is made final after this many words, which keeps the memory use flat. */
#define PENDING_WORDS_MIN 256u
#define PENDING_WORDS_MAX 2048u

/* A dump without an end marker ends after this many lines that add nothing to it. */
#define SILENT_LINES_MAX 100u

#define NO_STEP UINT32_MAX

/* One thing that can be done with a word, and what the word's surroundings say about it. */
struct candidate {
    struct word_choice choice;
    double score;
    uint64_t line;
    size_t padding;
    bool has_usual_sides;
    bool is_interrupted;
};

/* What one sequence does with one word. */
struct move {
    uint32_t previous_step;
    uint32_t start;
    uint32_t size;
    /* The row before it stays unfilled, and is damaged. */
    bool abandons_row;
};

struct step {
    struct move move;
    /* The second best way to the same column, and how far behind it is. */
    struct move rival;
    double lead;
    /* The least lead of this step's sequence over one that treats this word differently. */
    double margin;
};

/* The best sequence that ends in one column. */
struct path {
    double score;
    double rival_score;
    struct move move;
    struct move rival;
    uint32_t step;
    uint64_t digits;
    /* The digits in its unfinished row. */
    uint64_t column;
    uint64_t last_line;
    /* Other output follows its last digits, so the row is expected to go on later. */
    bool is_interrupted;
    bool is_padded;
};

struct pending_word {
    uint64_t number;
    uint64_t line;
    size_t offset;
    size_t size;
};

struct picker {
    const struct survey *survey;
    struct row_options options;
    /* By column. The one at `options.width` is for a row that is too long. */
    struct path paths[WIDTH_MAX + 1];
    struct path next_paths[WIDTH_MAX + 1];
    LIST(struct step) steps;
    LIST(struct pending_word) words;
    LIST(char) word_digits;

    /* The row that is being put together from the choices that are final. */
    struct row row;
    LIST(char) row_digits;
    unsigned row_cuts;
    struct base64_decoder decoder;
    struct blob_writer *bytes;
    struct blob_writer *rows;
    struct dump_rows result;
};

static bool fills_rows(const struct picker *picker, uint64_t digits)
{
    return picker->options.width <= 1 || digits % picker->options.width == 0;
}

static void offer_path(struct picker *picker, struct path path)
{
    size_t width = picker->options.width;
    struct path *best = &picker->next_paths[path.column < width ? path.column : width];

    if (path.score > best->score) {
        path.rival_score = best->score;
        path.rival = best->move;
        *best = path;
    } else if (path.score > best->rival_score) {
        best->rival_score = path.score;
        best->rival = path.move;
    }
}

/* Extends one sequence with a part of a word, which continues its row or else begins the next. */
static void offer_take(struct picker *picker, const struct path *from,
                       const struct candidate *candidate, bool abandons_row)
{
    const size_t width = picker->options.width;
    const struct word_choice *choice = &candidate->choice;
    struct path path = {
        .score = from->score + candidate->score - (width == 1 ? FREE_WIDTH_COST : 0),
        .move = {from->step, choice->start, choice->size, abandons_row},
        .digits = from->digits + choice->size + (abandons_row ? width - from->column : 0),
        .column = choice->size + (abandons_row ? 0 : from->column),
        .last_line = candidate->line,
        .is_interrupted = candidate->is_interrupted,
    };

    /* Only a word that begins a row may run on into further rows. */
    if (path.column > width && path.column != choice->size)
        return;
    path.column = fills_rows(picker, path.column) ? 0 : path.column;
    path.is_padded = candidate->padding != 0 && candidate->padding <= 2 &&
                     (path.digits + candidate->padding) % 4 == 0;
    path.score += (path.is_padded - from->is_padded) * PADDING_BONUS;
    if (abandons_row)
        path.score -= DAMAGE_COST;
    else if (from->column != 0 && from->is_interrupted)
        path.score += candidate->has_usual_sides ? RESUMED_ROW_BONUS : 0;
    else if (from->column != 0)
        path.score -= picker->survey->usual_width == width ? JOIN_COST : FOLDED_JOIN_COST;
    offer_path(picker, path);
}

static void offer_candidate(struct picker *picker, struct candidate candidate)
{
    const struct word_choice *forbidden = picker->options.forbidden;

    if (forbidden != NULL && memcmp(forbidden, &candidate.choice, sizeof *forbidden) == 0)
        return;
    for (const struct path *from = picker->paths; from <= picker->paths + picker->options.width;
         from++) {
        if (from->score == -INFINITY)
            continue;
        if (candidate.choice.size == 0) {
            struct path path = *from;

            path.move = (struct move){.previous_step = from->step};
            offer_path(picker, path);
            continue;
        }
        if (from->column != 0)
            offer_take(picker, from, &candidate, true);
        offer_take(picker, from, &candidate, false);
    }
}

static struct path *best_path(struct path *paths, size_t width)
{
    struct path *best = paths;

    for (size_t column = 1; column <= width; column++)
        best = paths[column].score > best->score ? &paths[column] : best;
    return best;
}

/* Offers the word with other output cut off its start or its end. */
static void offer_cuts(struct picker *picker, struct candidate whole, const char *digits,
                       bool at_end, double cost)
{
    const uint32_t size = whole.choice.size;

    for (uint32_t cut = 2; cut <= TOUCHING_TEXT_MAX && cut < size; cut++) {
        struct candidate candidate = whole;

        candidate.choice.start = at_end ? 0 : cut;
        candidate.choice.size = size - cut;
        candidate.score -=
            cost + score_characters(picker->survey, digits + (at_end ? size - cut : 0), cut);
        candidate.is_interrupted |= at_end;
        candidate.padding = at_end ? 0 : whole.padding;
        if (candidate.score < whole.score - BEAM)
            break;
        offer_candidate(picker, candidate);
    }
}

/* Fills `next_paths`, or returns false if the word cannot be the dump's. The first word always is.
 */
static bool offer_word(struct picker *picker, uint64_t number, const struct log_word *word)
{
    const struct survey *survey = picker->survey;
    const struct word_score scored = score_word(survey, word);
    const struct candidate whole = {
        .choice = {number, 0, (uint32_t)word->size},
        .score = scored.score,
        .line = word->position.line.line,
        .padding = word->padding,
        .has_usual_sides = scored.has_usual_left && scored.has_usual_right,
        .is_interrupted = !scored.has_usual_right,
    };

    if (word->size == 0 || (number != 0 && whole.score < -BEAM) ||
        (picker->options.is_strict &&
         (word->left != survey->first_left || word->right != survey->first_right)))
        return false;
    for (size_t column = 0; column <= picker->options.width; column++)
        picker->next_paths[column].score = picker->next_paths[column].rival_score = -INFINITY;
    offer_candidate(picker, whole);
    if (number != 0)
        offer_candidate(picker, (struct candidate){.choice.word = number});
    if (number != 0 && !scored.is_usual)
        offer_cuts(picker, whole, word->digits, false,
                   scored.has_usual_left ? USUAL_START_CUT_COST : CUT_COST);
    if (!scored.is_usual)
        offer_cuts(picker, whole, word->digits, true,
                   scored.has_usual_right ? USUAL_END_CUT_COST : CUT_COST);
    return true;
}

static void add_word(struct picker *picker, uint64_t number, const struct log_word *word)
{
    if (!offer_word(picker, number, word))
        return;

    double least = best_path(picker->next_paths, picker->options.width)->score - BEAM;
    size_t offset = picker->word_digits.count;

    LIST_EXTEND(picker->word_digits, offset + word->size);
    memcpy(picker->word_digits.items + offset, word->digits, word->size);
    *LIST_ADD(picker->words) =
        (struct pending_word){number, word->position.line.line, offset, word->size};
    for (size_t column = 0; column <= picker->options.width; column++) {
        const struct path *next = &picker->next_paths[column];

        picker->paths[column].score = -INFINITY;
        if (next->score < least || next->score == -INFINITY)
            continue;
        picker->paths[column] = *next;
        picker->paths[column].step = (uint32_t)picker->steps.count;
        *LIST_ADD(picker->steps) =
            (struct step){next->move, next->rival, next->score - next->rival_score, INFINITY};
    }
}

static void write_row(struct picker *picker)
{
    uint8_t bytes[1024];
    size_t size = picker->row.state == ROW_DAMAGED ? 0 : picker->row_digits.count;

    for (size_t done = 0, part; done < size; done += part) {
        part = size - done < sizeof bytes ? size - done : sizeof bytes;
        blob_write(picker->bytes, bytes,
                   base64_decode(&picker->decoder, picker->row_digits.items + done, part, bytes));
    }
    picker->row.end = picker->result.bits += size * BITS_PER_DIGIT;
    blob_write(picker->rows, &picker->row, sizeof picker->row);
    picker->row = (struct row){.start = picker->row.end};
    picker->row_digits.count = picker->row_cuts = 0;
}

static void note_close_choice(struct dump_rows *result, struct close_choice choice)
{
    size_t at = result->close_count;

    result->close_count += at < CLOSE_CHOICES_MAX;
    for (; at > 0 && result->close_choices[at - 1].margin > choice.margin; at--) {
        if (at < CLOSE_CHOICES_MAX)
            result->close_choices[at] = result->close_choices[at - 1];
    }
    if (at < CLOSE_CHOICES_MAX)
        result->close_choices[at] = choice;
}

static void apply_step(struct picker *picker, const struct step *step,
                       const struct pending_word *word)
{
    const struct move *move = &step->move;
    size_t count = picker->row_digits.count;

    if (move->size != 0) {
        if (move->abandons_row)
            picker->row.state = ROW_DAMAGED;
        if (move->abandons_row || (count != 0 && fills_rows(picker, count))) {
            write_row(picker);
            count = 0;
        }
        picker->row.line = count == 0 ? word->line : picker->row.line;
        picker->row_cuts += move->size != word->size;
        /* Output in the middle of a line may touch the digits on both of its sides. */
        picker->row_cuts += picker->row_cuts != 0 && count != 0 && word->line == picker->row.line;
        LIST_EXTEND(picker->row_digits, count + move->size);
        memcpy(picker->row_digits.items + count,
               picker->word_digits.items + word->offset + move->start, move->size);
    }

    /* A word that is skipped after a full row does not put that row in doubt. */
    bool concerns_row = move->size != 0 || !fills_rows(picker, count) || picker->options.width == 1;

    /* The width fixes the size of one cut in a row, but not the sizes of two. */
    if ((concerns_row && step->margin < SAFE_MARGIN) || picker->row_cuts > 1)
        picker->row.state = ROW_AMBIGUOUS;
    if (step->margin < BEAM)
        note_close_choice(
            &picker->result,
            (struct close_choice){{word->number, move->start, move->size}, step->margin});
}

/* Follows two sequences back until they meet, and notes the lead wherever they differ. */
static void note_rival(struct step *steps, uint32_t index, struct move rival, double lead)
{
    while (lead < BEAM) {
        struct step *step = &steps[index];

        if ((step->move.start != rival.start || step->move.size != rival.size) &&
            lead < step->margin)
            step->margin = lead;
        if (step->move.previous_step == rival.previous_step)
            return;
        index = step->move.previous_step;
        rival = steps[rival.previous_step].move;
    }
}

/* Makes the best sequence final, and drops the others. */
static void commit(struct picker *picker, struct path *best)
{
    struct step *steps = picker->steps.items;
    uint32_t *order = allocate(picker->words.count + 1, sizeof *order);

    order[picker->words.count] = best->step;
    for (size_t i = picker->words.count; i > 0; i--) {
        const struct step *step = &steps[order[i]];

        note_rival(steps, order[i], step->rival, step->lead);
        order[i - 1] = step->move.previous_step;
    }
    for (size_t i = 0; i < picker->words.count; i++)
        apply_step(picker, &steps[order[i + 1]], &picker->words.items[i]);
    free(order);
    for (struct path *path = picker->paths; path <= picker->paths + picker->options.width; path++)
        path->score = path == best ? path->score : -INFINITY;
    best->step = NO_STEP;
    picker->steps.count = picker->words.count = picker->word_digits.count = 0;
}

static void finish(struct picker *picker)
{
    const struct dump *dump = picker->survey->dump;
    struct path *end = picker->paths + picker->options.width;

    for (struct path *path = picker->paths; path <= end && !picker->options.ignores_end; path++) {
        if (!ends_with_item(dump, path->digits))
            path->score -= dump->has_end_marker ? BAD_END_COST : 1;
    }

    struct path *best = best_path(picker->paths, picker->options.width);

    /* Without an end marker the last row may be cut anywhere, which is not an ambiguity. */
    for (struct path *path = picker->paths; path <= end && picker->words.count != 0; path++) {
        if (path != best && path->score != -INFINITY)
            note_rival(picker->steps.items, best->step, picker->steps.items[path->step].move,
                       best->score - path->score + (dump->has_end_marker ? 0 : SAFE_MARGIN));
    }
    commit(picker, best);
    write_row(picker);
    /* The bits that fill no byte matter if damage has shifted the items. */
    blob_write(picker->bytes,
               &(uint8_t){(uint8_t)(picker->decoder.bits << (8 - picker->decoder.count))}, 1);
    picker->result.bytes = blob_writer_finish(picker->bytes);
    picker->result.rows = blob_writer_finish(picker->rows);
    picker->result.last_line = best->last_line;
    picker->result.is_padded = best->is_padded;
    picker->result.score = best->score;
}

struct dump_rows read_dump_rows(struct word_reader *reader, struct survey *survey,
                                struct row_options options)
{
    struct picker *picker = allocate(1, sizeof *picker);
    struct path *best = picker->paths;
    struct log_word word;

    picker->survey = survey;
    picker->options = options;
    picker->bytes = blob_writer_open(reader->lines.reader->diagnostics);
    picker->rows = blob_writer_open(reader->lines.reader->diagnostics);
    for (size_t column = 1; column <= WIDTH_MAX; column++)
        picker->paths[column].score = -INFINITY;
    best->step = NO_STEP;
    for (uint64_t number = 0; read_dump_word(survey, reader, number, &word); number++) {
        if (number != 0 && !survey->dump->has_end_marker &&
            (best->is_padded || word.position.line.line > best->last_line + SILENT_LINES_MAX))
            break;
        add_word(picker, number, &word);
        best = best_path(picker->paths, options.width);
        /* The end of a row that nothing interrupted is a safe place to decide. */
        if (picker->words.count >= PENDING_WORDS_MAX ||
            (picker->words.count >= PENDING_WORDS_MIN && best->column == 0 &&
             best->move.size != 0 && !best->is_interrupted))
            commit(picker, best);
    }
    finish(picker);

    struct dump_rows result = picker->result;

    free(picker->steps.items);
    free(picker->words.items);
    free(picker->word_digits.items);
    free(picker->row_digits.items);
    free(picker);
    return result;
}
