#include "host/input/console_log.h"

#include "host/input/decompress.h"
#include "host/input/dump.h"

#include <inttypes.h>
#include <stdlib.h>

/* The fewest digits that begin a dump: after a marker, and anywhere for each kind of dump. */
#define MARKED_START_DIGITS 4u
#define PLAIN_START_DIGITS 11u
#define ZLIB_START_DIGITS 32u
#define TESTED_DIGITS_MAX 400u

/* A prefix such as a time stamp or a diff's plus sign may touch the first digit. */
#define PREFIX_SIZE_MAX 32u

/* After a marker, a word of this size shows that there is a dump, even if its start is lost. */
#define ROW_LIKE_SIZE 48u

#define LOST_HEADER_ERROR                                                                          \
    "line %" PRIu64 ": the first line of this dump is missing or damaged, and nothing can be "     \
    "read without its header"

struct finder {
    /* The number of the dump to keep in `chosen`, or 0 for the last. */
    uint64_t wanted;
    struct dump chosen;
    uint64_t count;
    /* The line of a last marker that no dump follows, or 0. */
    uint64_t empty_marker_line;
    bool is_open;
    struct dump dump;
    bool has_rows;
    /* The latest word that is long enough to begin a compressed dump. */
    size_t long_word_size;
    uint64_t long_word_line;
    /* How many words of "BEGIN OF RECORDS" or "END OF RECORDS" have just been read. */
    unsigned marker_words;
    bool is_end_marker;
};

/* One reading of a dump, and the stream that it gives. */
struct attempt {
    struct row_options options;
    struct dump_rows rows;
    struct blob stream;
    struct diagnostics problems;
    /* The stream ends with a valid checksum or a fatal error. */
    bool is_complete;
};

struct log {
    struct word_reader reader;
    struct dump dump;
    struct survey *survey;
    bool may_be_cut;
    struct diagnostics *diagnostics;
};

static void close_dump(struct finder *finder)
{
    if (!finder->is_open)
        return;
    finder->is_open = false;
    /* A marker alone, as in a program's source, is not a dump. */
    finder->empty_marker_line = finder->has_rows ? 0 : finder->dump.line;
    if (finder->has_rows && (++finder->count == finder->wanted || finder->wanted == 0))
        finder->chosen = finder->dump;
}

static void open_dump(struct finder *finder, uint64_t line, bool has_marker)
{
    close_dump(finder);
    finder->is_open = true;
    finder->has_rows = false;
    finder->dump = (struct dump){.line = line, .has_begin_marker = has_marker};
}

static bool ends_with(const struct log_word *word, const char *text)
{
    size_t size = strlen(text);

    return word->size >= size && memcmp(word->digits + word->size - size, text, size) == 0;
}

/* Markers are matched word by word, so they are found even if they were folded. */
static void match_marker(struct finder *finder, const struct log_word *word)
{
    if (finder->marker_words == 2 && ends_with(word, "RECORDS")) {
        finder->dump.has_end_marker = finder->is_end_marker;
        finder->dump.words -= finder->dump.words > 3 ? 3 : 0;
        finder->long_word_size = 0;
        close_dump(finder);
        if (!finder->is_end_marker)
            open_dump(finder, word->position.line.line, true);
    }
    if (ends_with(word, "BEGIN") || ends_with(word, "END")) {
        finder->is_end_marker = ends_with(word, "END");
        finder->marker_words = 1;
    } else {
        finder->marker_words = finder->marker_words == 1 && ends_with(word, "OF") ? 2 : 0;
    }
}

/* Whether these digits can begin a stream, uncompressed or not. Gives the dump's `item_size`. */
static bool begins_stream(const char *digits, size_t size, size_t plain_least, size_t zlib_least,
                          uint32_t *item_size)
{
    /* These are the first digits of the four byte formats, and of zlib's usual header. */
    static const char first_digits[] = "EIMRe";
    const char *kind = strchr(first_digits, digits[0]);
    bool is_zlib = digits[0] == 'e';
    size_t most = is_zlib ? TESTED_DIGITS_MAX : PLAIN_START_DIGITS;
    uint8_t bytes[TESTED_DIGITS_MAX];

    if (kind == NULL || size < (is_zlib ? zlib_least : plain_least))
        return false;
    *item_size = is_zlib ? 0 : item_formats[kind - first_digits].size;
    size = base64_decode(&(struct base64_decoder){0}, digits, size < most ? size : most, bytes);
    return is_zlib ? may_inflate_to_stream(bytes, size) : may_begin_stream(bytes, size);
}

static void match_start(struct finder *finder, const struct log_word *word)
{
    uint64_t line = word->position.line.line;
    bool is_expected = finder->is_open && !finder->has_rows;
    /* Now and then a row passes for the start of zlib data, so none is sought among rows. */
    bool is_among_rows =
        (finder->is_open && finder->dump.has_begin_marker) ||
        (word->size == finder->long_word_size && line <= finder->long_word_line + 2);
    size_t prefix_max = word->size >= ZLIB_START_DIGITS ? PREFIX_SIZE_MAX : 0;
    uint32_t item_size;

    for (size_t prefix = 0; prefix <= prefix_max && prefix < word->size; prefix++) {
        bool is_marked = is_expected && prefix == 0;

        if (!begins_stream(word->digits + prefix, word->size - prefix,
                           is_marked ? MARKED_START_DIGITS : PLAIN_START_DIGITS,
                           is_marked                       ? MARKED_START_DIGITS
                           : is_expected || !is_among_rows ? ZLIB_START_DIGITS
                                                           : SIZE_MAX,
                           &item_size))
            continue;
        if (!is_expected) {
            finder->dump.words -= finder->dump.words != 0;
            open_dump(finder, line, false);
        }
        finder->has_rows = finder->dump.has_start = true;
        finder->dump.item_size = item_size;
        finder->dump.start = word->position;
        finder->dump.prefix_size = prefix;
        finder->dump.words = 1;
        break;
    }
    if (word->size >= ZLIB_START_DIGITS) {
        finder->long_word_size = word->size;
        finder->long_word_line = line;
    }
}

static bool choose_dump(struct log *log, const struct source_choice *choice)
{
    struct diagnostics *diagnostics = log->diagnostics;
    uint64_t wanted = choice->dump != 0 ? choice->dump : choice->prefers_first_dump;
    struct finder finder = {.wanted = wanted};

    for (struct log_word word; next_word(&log->reader, &word);) {
        finder.dump.words++;
        match_marker(&finder, &word);
        match_start(&finder, &word);
        finder.has_rows = finder.has_rows || (word.size >= ROW_LIKE_SIZE &&
                                              score_characters(NULL, word.digits, word.size) > 0);
    }
    close_dump(&finder);
    log->dump = finder.chosen;

    uint64_t lines = log->reader.lines.next.line - 1 + (log->reader.lines.next.line == 1);

    if (finder.count == 0 && finder.empty_marker_line != 0)
        return fail_with(diagnostics, "line %" PRIu64 ": no dump follows this marker",
                         finder.empty_marker_line);
    if (finder.count == 0)
        return fail_with(diagnostics,
                         "no record stream at byte 0, and no dump in its %" PRIu64
                         " line%s; one begins with \"*** BEGIN OF RECORDS BASE64\"",
                         lines, plural(lines));
    if (wanted > finder.count)
        return fail_with(diagnostics, "there is no dump %" PRIu64 "; the log has %" PRIu64, wanted,
                         finder.count);
    if (finder.count > 1 && wanted == 0)
        warn_user(diagnostics,
                  "the log has %" PRIu64 " dumps, and this is the last, at line %" PRIu64
                  "; --dump 1 picks the first",
                  finder.count, log->dump.line);
    else if (finder.count > 1 && choice->dump == 0)
        warn_user(diagnostics,
                  "the log has %" PRIu64 " dumps, and this is the first; --dump %" PRIu64
                  " picks the last",
                  finder.count, finder.count);
    if (finder.empty_marker_line != 0 && wanted == 0)
        warn_user(diagnostics,
                  "line %" PRIu64
                  ": no dump follows this marker, so this is the one before, at line %" PRIu64,
                  finder.empty_marker_line, log->dump.line);
    return log->dump.has_start || fail_with(diagnostics, LOST_HEADER_ERROR, log->dump.line);
}

static void warn_of_cut(const struct log *log, struct attempt *attempt)
{
    if (!log->may_be_cut)
        warn_damage(&attempt->problems, "line %" PRIu64 ": the dump is cut short here",
                    attempt->rows.last_line);
}

static void decode_zlib(const struct log *log, struct attempt *attempt, const struct row *bad)
{
    struct blob bytes = {attempt->rows.bytes.descriptor, attempt->rows.bits / 8};
    struct decompressed result = inflate_blob(bytes, log->diagnostics);

    attempt->stream = result.output;
    attempt->is_complete = result.status == DECOMPRESS_COMPLETE;
    if (attempt->is_complete)
        return;
    if (bad != NULL && bad->start / 8 <= result.input_used) {
        /* What zlib makes of the data after a gap is wrong, even where it reports no error. */
        bytes.size = bad->start / 8;
        blob_close(&attempt->stream);
        attempt->stream = inflate_blob(bytes, log->diagnostics).output;
        warn_damage(&attempt->problems,
                    "line %" PRIu64 ": this line of the dump is damaged, and compressed data "
                    "cannot be read past it",
                    bad->line);
    } else if (result.status == DECOMPRESS_DAMAGED || log->dump.has_end_marker) {
        warn_damage(&attempt->problems,
                    "line %" PRIu64 ": the compressed data fails its check, so it is damaged here "
                    "or before, and events may be wrong",
                    attempt->rows.last_line);
    } else {
        warn_of_cut(log, attempt);
    }
}

static void decode_plain(const struct log *log, struct attempt *attempt)
{
    const struct dump *dump = &log->dump;
    struct dump_rows rows = attempt->rows;
    uint64_t digits = rows.bits / BITS_PER_DIGIT;
    bool is_last_row_full = digits % STANDARD_ROW_WIDTH == 0;

    attempt->stream =
        recover_stream(dump, &rows, &attempt->is_complete, &attempt->problems, log->diagnostics);
    if (dump->has_end_marker || attempt->is_complete)
        return;
    if (ends_with_item(dump, digits) && (rows.is_padded || !dump->has_begin_marker)) {
        if (is_last_row_full && !log->may_be_cut)
            warn_user(&attempt->problems,
                      "line %" PRIu64 ": the dump ends with a full line and no fatal error, so it "
                      "may be cut here",
                      rows.last_line);
        return;
    }
    /* The next boot's first word may touch the last digits, so the items in those are left out. */
    if (!is_last_row_full && digits > STANDARD_ROW_WIDTH + TOUCHING_TEXT_MAX) {
        rows.bits -= TOUCHING_TEXT_MAX * BITS_PER_DIGIT;
        blob_close(&attempt->stream);
        diagnostics_free(&attempt->problems);
        attempt->stream =
            recover_stream(dump, &rows, &(bool){false}, &attempt->problems, log->diagnostics);
    }
    warn_of_cut(log, attempt);
}

static struct attempt make_attempt(struct log *log, struct row_options options)
{
    struct attempt attempt = {.options = options,
                              .rows = read_dump_rows(&log->reader, log->survey, options)};
    struct blob_reader *rows = blob_reader_open(attempt.rows.rows, log->diagnostics);
    struct row bad;
    bool has_bad_row = next_bad_row(rows, &(uint64_t){0}, &bad);

    if (log->dump.item_size == 0)
        decode_zlib(log, &attempt, has_bad_row ? &bad : NULL);
    else
        decode_plain(log, &attempt);
    if (has_bad_row && bad.start == 0 && (attempt.problems.damaged || attempt.stream.size == 0))
        fail_with(&attempt.problems, LOST_HEADER_ERROR, bad.line);
    free(rows);
    blob_close(&attempt.rows.bytes);
    blob_close(&attempt.rows.rows);
    return attempt;
}

static bool is_intact(const struct attempt *attempt)
{
    return !attempt->problems.damaged && attempt->problems.error == NULL;
}

/* Tries another reading, unless `best` is intact, and keeps the better of the two. */
static void try_reading(struct log *log, struct attempt *best, struct row_options options)
{
    if (is_intact(best) || options.width == 0 || log->diagnostics->error != NULL)
        return;

    struct attempt other = make_attempt(log, options);
    /* Rows of any width hide lost digits, so they prove nothing unless there is a checksum. */
    bool is_proven =
        is_intact(&other) && other.is_complete && (options.width != 1 || log->dump.item_size == 0);

    if (is_proven || other.rows.score > best->rows.score) {
        struct attempt worse = *best;

        *best = other;
        other = worse;
    }
    blob_close(&other.stream);
    diagnostics_free(&other.problems);
}

/* Takes the first reading that gives an intact stream, or else the most likely one. */
static struct blob read_dump(struct log *log)
{
    log->survey = survey_dump(&log->reader, &log->dump);

    struct attempt best = make_attempt(log, (struct row_options){.width = STANDARD_ROW_WIDTH});

    if (log->survey->usual_width != STANDARD_ROW_WIDTH)
        try_reading(log, &best, (struct row_options){.width = log->survey->usual_width});
    try_reading(log, &best, (struct row_options){.width = 1});

    const struct attempt likeliest = best;
    const size_t width = best.options.width;
    const bool is_zlib = log->dump.item_size == 0;

    try_reading(log, &best, (struct row_options){width, .is_strict = true});
    if (!is_zlib)
        try_reading(log, &best, (struct row_options){width, .ignores_end = true});
    for (size_t i = 0; is_zlib && i < likeliest.rows.close_count; i++)
        try_reading(
            log, &best,
            (struct row_options){width, .forbidden = &likeliest.rows.close_choices[i].choice});
    diagnostics_take(log->diagnostics, &best.problems);
    diagnostics_free(&best.problems);
    free(log->survey);
    return best.stream;
}

/* Whether the lines before the first empty one include a MIME header. */
static bool is_mail(struct text_lines *lines)
{
    const struct text_position start = lines->next;
    bool is_found = false;

    for (uint64_t last_line = 0;
         !is_found && text_lines_next(lines) && lines->current.line <= last_line + 1;) {
        const char *text = lines->text.items;

        last_line = *text != '\0' ? lines->current.line : last_line;
        is_found = strncasecmp(text, "MIME-Version:", strlen("MIME-Version:")) == 0;
    }
    lines->next = start;
    return is_found;
}

struct blob read_console_log(struct blob text, const struct source_choice *choice, bool may_be_cut,
                             uint64_t *first_line, struct diagnostics *diagnostics)
{
    struct log log = {.may_be_cut = may_be_cut, .diagnostics = diagnostics};
    struct blob stream = {-1, 0};

    text_lines_open(&log.reader.lines, text, diagnostics);
    if (is_mail(&log.reader.lines))
        fail_with(diagnostics, "it is a saved e-mail; save its attachment, or copy the log out of "
                               "its text, and give kymo that file");
    else if (choose_dump(&log, choice) && diagnostics->error == NULL)
        stream = read_dump(&log);
    *first_line = log.dump.line;
    text_lines_close(&log.reader.lines);
    return stream;
}
