/* Scores how likely a word is to be part of a dump, as a logarithm of odds, in bits. */
#include "host/input/dump.h"

#include <math.h>

#define SURVEYED_WORDS 4000u

/* For each side of a word that is, or is not, as the dump's words usually have it. */
#define USUAL_SIDE_BONUS 1
#define UNUSUAL_SIDE_COST 4

/* The least score of a word with both usual sides and the usual size, whatever its characters. */
#define USUAL_WORD_BONUS 16

/* Within 0.05, which saves loading libm. */
static double rough_log2(double value)
{
    int exponent;
    double fraction = frexp(value, &exponent);

    return exponent + 2 * fraction - 1.957;
}

/*
 * Scores a word by its characters alone. Text seldom changes between small letters, capitals,
 * decimal digits and symbols, prefers certain letters, and may repeat a character or be
 * hexadecimal.
 */
double score_characters(const struct survey *survey, const char *digits, size_t size)
{
    /* The cost of each of those four classes after each of them, and at the start of a word. */
    static const double class_bits[5][4] = {
        {0.1, 5.6, 5, 5}, {1.2, 1.2, 3.8, 5}, {4, 5, 0.2, 5}, {0.7, 3.6, 3, 2.3}, {0.9, 2, 2.6, 5}};
    /* A bit for each of a, c, d, e, i, l, n, o, r, s and t. */
    const uint32_t common_letters = 0xe691d;
    double as_text = 0;
    double as_dump = 0;
    bool is_hexadecimal = true;

    for (size_t i = 0, previous = 4; i < size; i++) {
        unsigned value = (unsigned)base64_value(digits[i]) % 64;
        size_t class = value < 26 ? 1 : value < 52 ? 0 : value < 62 ? 2 : 3;
        double bits = class == 3                         ? 1
                      : class == 2                       ? 3.3
                      : common_letters >> value % 26 & 1 ? 3.9
                                                         : 5.9;
        bool is_repeat =
            i > 1 && value != 0 && digits[i] == digits[i - 1] && digits[i] == digits[i - 2];

        as_text += is_repeat ? 2 : class_bits[previous][class] + bits;
        as_dump += survey != NULL ? survey->digit_bits[value] : BITS_PER_DIGIT;
        is_hexadecimal &= class == 2 || (class < 2 && value % 26 < 6) || digits[i] == 'x';
        previous = class;
    }
    if (is_hexadecimal && as_text > 4 * (double)size + 6)
        as_text = 4 * (double)size + 6;
    return as_text - as_dump;
}

bool read_dump_word(struct survey *survey, struct word_reader *reader, uint64_t number,
                    struct log_word *word)
{
    if (number >= survey->dump->words ||
        !(number == 0 ? seek_word(reader, survey->dump->start, word) : next_word(reader, word)))
        return false;
    if (number == 0) {
        survey->first_left = word->left;
        survey->first_right = word->right;
        survey->prefix_size = survey->dump->prefix_size;
    }
    if (word->left == survey->first_left && survey->prefix_size != 0) {
        /* A prefix that is a counter grows, as from 999 to 1000. */
        survey->prefix_size += word->size == survey->prefix_size + 1 + STANDARD_ROW_WIDTH &&
                               word->digits[0] == '1' &&
                               strspn(word->digits, "0123456789") > survey->prefix_size;

        size_t size = word->size < survey->prefix_size ? word->size : survey->prefix_size;

        word->digits += size;
        word->size -= size;
    }
    return true;
}

struct survey *survey_dump(struct word_reader *reader, const struct dump *dump)
{
    struct survey *survey = allocate(1, sizeof *survey);
    double counts[64] = {0};
    double total = 0;
    size_t digits_by_width[WIDTH_MAX + 1] = {0};
    size_t first_size = 0;
    struct log_word word;

    survey->dump = dump;
    /* Words with the place and the size of the first one are taken as samples of the digits. */
    for (uint64_t n = 0; n < SURVEYED_WORDS && read_dump_word(survey, reader, n, &word); n++) {
        first_size = n == 0 ? word.size : first_size;
        if (word.left != survey->first_left || word.size != first_size)
            continue;
        for (size_t i = 0; i < word.size; i++)
            counts[base64_value(word.digits[i]) & 63]++;
        total += (double)word.size;
    }
    for (size_t i = 0; i < 64; i++)
        survey->digit_bits[i] =
            survey->dump->item_size != 0 ? rough_log2((total + 2 * 64) / (counts[i] + 2)) : 6;
    for (uint64_t n = 0; n < SURVEYED_WORDS && read_dump_word(survey, reader, n, &word); n++) {
        double score = score_characters(survey, word.digits, word.size);
        /* A word that only slightly looks like digits counts as a fraction of one. */
        float share = score <= 0                 ? 0
                      : score < USUAL_WORD_BONUS ? (float)score / USUAL_WORD_BONUS
                                                 : 1;
        struct side_counts *sides[] = {&survey->left[word.left % SIDE_BUCKETS],
                                       &survey->right[word.right % SIDE_BUCKETS]};

        for (size_t i = 0; i < COUNT_OF(sides); i++) {
            sides[i]->digits += share;
            sides[i]->text += 1 - share;
        }
        survey->digit_words += share;
        if (score > 0 && word.size <= WIDTH_MAX &&
            (digits_by_width[word.size] += word.size) > digits_by_width[survey->usual_width])
            survey->usual_width = word.size;
    }
    return survey;
}

/* Positive if the dump's words usually have this side. */
static double score_side(const struct survey *survey, struct side_counts counts, bool is_like_first)
{
    if (is_like_first || (counts.digits > 1 && counts.digits > survey->digit_words / 6))
        return USUAL_SIDE_BONUS;
    return -UNUSUAL_SIDE_COST - rough_log2((counts.text + 1.0) / (counts.digits + 1.0) + 1);
}

struct word_score score_word(const struct survey *survey, const struct log_word *word)
{
    double left = score_side(survey, survey->left[word->left % SIDE_BUCKETS],
                             word->left == survey->first_left);
    double right = score_side(survey, survey->right[word->right % SIDE_BUCKETS],
                              word->right == survey->first_right);
    double score = score_characters(survey, word->digits, word->size) + left + right;
    bool is_usual = left > 0 && right > 0 && word->size == survey->usual_width;

    return (struct word_score){is_usual ? (score > 0 ? score : 0) + USUAL_WORD_BONUS : score,
                               left > 0, right > 0, is_usual};
}
