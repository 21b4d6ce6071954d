/*
 * The stages that read a Base64 dump out of a console log. console_log.c finds the dump and runs
 * them:
 *
 *   log_words.c      splits the log into words, which are runs of Base64 digits
 *   word_scores.c    scores how much each word looks like the dump's
 *   dump_rows.c      picks the words that are the dump's, and decodes them
 *   dump_recovery.c  keeps the intact items of an uncompressed dump, and resumes after damage
 *
 * A "line" is a line of the log. A "row" is a line as the target printed it, which the log may have
 * prefixed, folded or interrupted.
 *
 * - Other output within a line can read as damage. In plain Base64 it does if it touches the digits
 *   and has no line break, and at times if it begins with a letter or a number. With zlib that is
 *   rare.
 * - A prefix that touches the digits must keep its length, or be a number that gains one place at a
 *   time before the last line.
 * - Without markers, lines must be at least 32 digits wide, and the dump ends after 100 lines of
 *   other output.
 * - These give an error or a warning of damage, and may not be read: repeated lines, a line of
 *   other output that is also 76 Base64 digits, quoted-printable text, Telnet commands among the
 *   digits, and a file that begins as UTF-16 and goes on in another encoding.
 * - A saved e-mail, and UTF-16 or UTF-32 without a byte-order mark, are refused with a message that
 *   says so.
 * - After damage in RTEMS's plain format, kymo finds the items again by how likely they look. Now
 *   and then that leaves a false event near the line that the warning names, or more among events
 *   of kinds that the dump has not had before.
 *
 * This damage cannot be seen in RTEMS's plain format. kymo's own streams have a checksum for each
 * block, which reveals all of it.
 *
 * - A digit that became another digit, also where a word of other output took the place of as many.
 * - Missing lines that hold a whole number of items: a multiple of 8 lines from a 32-bit target, or
 *   of 4 from a 64-bit one. Version 9 reveals these, as its chunks state their length.
 * - Two losses within a few lines that together hold a whole number of items.
 * - Lines that changed places.
 * - A cut exactly between two items of a raw stream, or of a dump with neither marker. Such a dump
 *   gets a note if it ends with a full line and no fatal error.
 */
#ifndef KYMO_HOST_INPUT_DUMP_H
#define KYMO_HOST_INPUT_DUMP_H

#include "host/input/text_lines.h"
#include "host/region/item_format.h"

#define BITS_PER_DIGIT 6u

/* RTEMS and kymo both print rows of this many digits. */
#define STANDARD_ROW_WIDTH 76u

/* The most characters of other output that may touch a row's digits and still be cut off. */
#define TOUCHING_TEXT_MAX 24u

/* The bits that do not fill a byte yet. */
struct base64_decoder {
    uint32_t bits;
    unsigned count;
};

/* Returns -1 for a character that is not a Base64 digit. */
int base64_value(char digit);

/* `out` needs room for `size` bytes. Returns the number of bytes written. */
size_t base64_decode(struct base64_decoder *decoder, const char *digits, size_t size, uint8_t *out);

struct word_position {
    struct text_position line;
    size_t column;
};

struct log_word {
    /* Valid until the next word is read. */
    const char *digits;
    size_t size;
    /* The number of '=' after it. */
    size_t padding;
    struct word_position position;
    /*
     * Hashes of its surroundings, which stay the same from line to line while a time stamp changes.
     * They cover the punctuation on each side, and the number of words before it.
     */
    uint32_t left;
    uint32_t right;
};

struct word_reader {
    struct text_lines lines;
    /* The rest of the current line, or NULL before the first. */
    const char *next;
    uint32_t words_before;
};

/* Returns false at the end of the log, and after an error. */
bool next_word(struct word_reader *reader, struct log_word *word);

/* Reads an earlier word again, and goes on from there. */
bool seek_word(struct word_reader *reader, struct word_position position, struct log_word *word);

/* Where a dump is in the log. */
struct dump {
    /* The line of its marker, or else of its first digits. */
    uint64_t line;
    bool has_begin_marker;
    bool has_end_marker;
    /* False if its first row is lost. The other members are then not set. */
    bool has_start;
    /* The size of an item if it is uncompressed, or 0 for zlib. */
    uint32_t item_size;
    struct word_position start;
    /* How many characters of its first word are a prefix that touches the digits. */
    size_t prefix_size;
    /* The number of words from the first to the end marker, the next dump or the end of the log. */
    uint64_t words;
};

#define WIDTH_MAX 256u
#define SIDE_BUCKETS 4093u

/* How many words with one kind of left or right side look like the dump's, and how many do not. */
struct side_counts {
    float digits;
    float text;
};

/* What the first words of a dump show of the rest. */
struct survey {
    const struct dump *dump;
    size_t prefix_size;
    uint32_t first_left;
    uint32_t first_right;
    /* The information in each Base64 digit. Uncompressed dumps have many zeros, which are 'A'. */
    double digit_bits[64];
    float digit_words;
    /* The most common size of the dump's words, or 0. */
    size_t usual_width;
    struct side_counts left[SIDE_BUCKETS];
    struct side_counts right[SIDE_BUCKETS];
};

struct word_score {
    double score;
    bool has_usual_left;
    bool has_usual_right;
    /* It also has the usual size. */
    bool is_usual;
};

/* The caller frees the result. */
struct survey *survey_dump(struct word_reader *reader, const struct dump *dump);

/* Reads the dump's words in order from number 0, without any prefix that touches them. */
bool read_dump_word(struct survey *survey, struct word_reader *reader, uint64_t number,
                    struct log_word *word);

struct word_score score_word(const struct survey *survey, const struct log_word *word);

/* Without a survey, all Base64 digits are taken to be equally likely. */
double score_characters(const struct survey *survey, const char *digits, size_t size);

/* The part of a word that is taken as the dump's. A size of 0 skips the word. */
struct word_choice {
    uint64_t word;
    uint32_t start;
    uint32_t size;
};

struct row_options {
    /* Up to WIDTH_MAX. 1 allows rows of any width. */
    size_t width;
    /* Take only words that have the same surroundings as the first. */
    bool is_strict;
    /* Do not prefer a reading that ends with a whole item, which lost rows would prevent. */
    bool ignores_end;
    /* A choice that must not be made, or NULL. */
    const struct word_choice *forbidden;
};

enum row_state {
    ROW_INTACT,
    /* Another reading is almost as likely. Its digits are decoded, for a checksum to verify. */
    ROW_AMBIGUOUS,
    /* It has too few or too many digits, which are left out. */
    ROW_DAMAGED
};

struct row {
    /* Where its digits are in the decoded bits. */
    uint64_t start;
    uint64_t end;
    uint64_t line;
    /* An enum row_state. */
    uint64_t state;
};

struct close_choice {
    struct word_choice choice;
    double margin;
};

#define CLOSE_CHOICES_MAX 16u

/* One way to read a dump's words. The caller closes both blobs. */
struct dump_rows {
    /* The decoded bits. The last byte may be partly filled. */
    struct blob bytes;
    uint64_t bits;
    /* An array of struct row. */
    struct blob rows;
    uint64_t last_line;
    bool is_padded;
    /* How likely this reading is, in bits. */
    double score;
    /* The choices that won by the least, closest first. */
    struct close_choice close_choices[CLOSE_CHOICES_MAX];
    size_t close_count;
};

struct dump_rows read_dump_rows(struct word_reader *reader, struct survey *survey,
                                struct row_options options);

/* Whether this many digits of an uncompressed dump end with the last byte of an item. */
static inline bool ends_with_item(const struct dump *dump, uint64_t digits)
{
    return dump->item_size != 0 && digits % 4 != 1 &&
           digits * BITS_PER_DIGIT / 8 % dump->item_size ==
               KYMO_STREAM_PREFIX_SIZE % dump->item_size;
}

/* Finds the first row from number `*index` on that is not intact, and steps past it. */
bool next_bad_row(struct blob_reader *rows, uint64_t *index, struct row *row);

/*
 * Returns the stream of an uncompressed dump, with a remark at each place of damage. Warnings go to
 * `problems`. `is_complete` tells whether the stream ends with a fatal error or a valid checksum.
 */
struct blob recover_stream(const struct dump *dump, const struct dump_rows *rows, bool *is_complete,
                           struct diagnostics *problems, struct diagnostics *diagnostics);

#endif
