#include "host/input/console_log.h"

#include "host/input/dump_lines.h"
#include "host/input/mail.h"
#include "host/input/salvage.h"

#include <inttypes.h>
#include <stdlib.h>

struct reading {
    struct log_text log;
    struct dump dump;
    bool may_be_cut;
    struct diagnostics *diagnostics;
};

struct trial {
    bool has_proper_end;
    /* Nearly all that could be the dump's fitted the layout. */
    bool is_regular;
    /* All of it did. */
    bool is_flawless;
    /* And no word at all was left out. */
    bool is_spotless;
};

static struct trial try_layout(struct reading *reading, struct layout layout, bool is_compressed)
{
    struct payload payload;
    struct blob none;

    payload_init(&payload, is_compressed, true, reading->diagnostics);

    bool has_proper_end = read_dump_lines(&reading->log, &reading->dump, layout, &payload);

    payload_finish(&payload, &none, &none);
    return (struct trial){
        .has_proper_end = has_proper_end,
        .is_regular = payload.digits >= layout.width &&
                      payload.digits > payload.suspect_digits * (payload.suspects <= 2 ? 1 : 4),
        /* Taking every word is blind to output within a line, but for the digits that it displaces.
         */
        .is_flawless =
            has_proper_end && payload.suspects == 0 &&
            !((layout.scope == ALL_WORDS || layout.scope == KEYED_WORDS) && payload.has_odd_stray),
        .is_spotless = has_proper_end && payload.digits >= layout.width && !payload.has_left_out,
    };
}

/* A checksum can prove a layout. Without one, or where none passes, the lines' widths decide. */
static struct layout choose_layout(struct reading *reading)
{
    size_t usual = find_usual_width(&reading->log, &reading->dump);
    const size_t widths[] = {RTEMS_LINE_WIDTH, usual, 0};
    const enum scope scopes[] = {LIKELY_WORDS, PLACED_WORDS, COMMON_WORDS, ALL_WORDS, LONG_WORDS};
    const size_t fixed_widths = usual == RTEMS_LINE_WIDTH || usual == 0 ? 1 : 2;

    for (size_t i = 0; reading->dump.is_compressed && i < 2 * COUNT_OF(scopes) * COUNT_OF(widths);
         i++) {
        size_t width = i % COUNT_OF(widths);
        size_t round = i / COUNT_OF(widths);
        struct layout layout = {widths[width], scopes[round / 2], round % 2, false};

        if ((width < fixed_widths || layout.width == 0) &&
            try_layout(reading, layout, true).has_proper_end)
            return layout;
    }
    if (!reading->dump.is_compressed && reading->dump.has_end_marker) {
        struct layout literal = {RTEMS_LINE_WIDTH, PLACED_WORDS, .is_literal = true};
        struct layout keyed = {RTEMS_LINE_WIDTH, KEYED_WORDS, .is_literal = true};

        if (try_layout(reading, keyed, false).is_spotless)
            return keyed;
        if (try_layout(reading, literal, false).is_spotless)
            return literal;
        keyed.is_literal = false;
        if (try_layout(reading, keyed, false).is_flawless)
            return keyed;
    }
    for (size_t width = 0; width < fixed_widths; width++) {
        struct layout regular = {0};

        for (size_t i = 0; scopes[i] != LONG_WORDS; i++) {
            struct layout layout = {widths[width], scopes[i], false, false};
            struct trial trial = try_layout(reading, layout, false);

            if (trial.is_flawless && trial.is_regular && !reading->dump.is_compressed)
                return layout;
            if (trial.is_regular && regular.width == 0 && layout.scope != PLACED_WORDS)
                regular = layout;
        }
        if (regular.width != 0)
            return regular;
    }

    struct layout long_words = {.scope = LONG_WORDS};

    return try_layout(reading, long_words, false).has_proper_end ? long_words : (struct layout){0};
}

static void warn_of_cut(const struct reading *reading, uint64_t line)
{
    if (!reading->may_be_cut)
        warn_damage(reading->diagnostics, "line %" PRIu64 ": the dump is cut short here", line);
}

static void judge_compressed(const struct reading *reading, const struct payload *payload,
                             struct blob *stream)
{
    if (payload->inflater.state == INFLATED)
        return;
    /* What zlib makes of the data after a gap is made up, even where it finds no fault. */
    if (payload->suspects != 0 && payload->first_suspect_line <= payload->last_line) {
        stream->size = payload->size_before_suspect;
        warn_damage(
            reading->diagnostics,
            "line %" PRIu64
            ": this line of the dump is damaged, and compressed data cannot be read past it",
            payload->first_suspect_line);
    } else if (payload->inflater.state == INFLATION_FAILED || reading->dump.has_end_marker) {
        warn_damage(reading->diagnostics,
                    "line %" PRIu64 ": the compressed data fails its check, so it is damaged here "
                    "or before, and events may be wrong",
                    payload->last_line);
    } else {
        warn_of_cut(reading, payload->last_line);
    }
}

static struct blob mend_plain(const struct reading *reading, const struct payload *payload,
                              struct plain_dump *plain, bool has_proper_end)
{
    const struct dump *dump = &reading->dump;
    bool ends_in_fatal_event;

    plain->bits = payload->digits * BITS_PER_DIGIT;
    plain->reaches_end = dump->has_end_marker && payload->next_mark.skipped_digits < SUSPECT_DIGITS;

    struct blob stream = salvage_dump(plain, &ends_in_fatal_event, reading->diagnostics);
    bool is_padded = has_proper_end && payload->is_padded;

    if (payload->doubtful_line != 0)
        warn_damage(reading->diagnostics,
                    "line %" PRIu64 ": other output may have displaced this line's last digits, so "
                    "an event here may be wrong",
                    payload->doubtful_line);
    if (payload->next_mark.skipped_digits >= SUSPECT_DIGITS && !ends_in_fatal_event)
        warn_damage(reading->diagnostics,
                    "line %" PRIu64 ": this line of the dump is damaged, and is left out",
                    payload->next_mark.skipped_line);
    else if (!dump->has_end_marker && (!has_proper_end || (dump->has_begin_marker && !is_padded)) &&
             !ends_in_fatal_event)
        warn_of_cut(reading, payload->last_line);
    else if (!dump->has_end_marker && !ends_in_fatal_event && !reading->may_be_cut &&
             plain->width == RTEMS_LINE_WIDTH && payload->digits % RTEMS_LINE_WIDTH == 0)
        warn_user(reading->diagnostics,
                  "line %" PRIu64
                  ": the dump ends with a full line and no fatal error, so it may be cut here",
                  payload->last_line);
    return stream;
}

static struct blob read_dump(struct reading *reading)
{
    struct layout layout = choose_layout(reading);
    struct payload payload;
    struct blob bytes;
    struct blob marks;

    payload_init(&payload, reading->dump.is_compressed, false, reading->diagnostics);

    bool has_proper_end = read_dump_lines(&reading->log, &reading->dump, layout, &payload);

    payload_finish(&payload, &bytes, &marks);
    if (payload.is_compressed) {
        judge_compressed(reading, &payload, &bytes);
        return bytes;
    }

    struct plain_dump plain = {
        .bytes = blob_reader_open(bytes, reading->diagnostics),
        .marks = blob_reader_open(marks, reading->diagnostics),
        .width = layout.width,
    };
    struct blob stream = mend_plain(reading, &payload, &plain, has_proper_end);

    free(plain.bytes);
    free(plain.marks);
    blob_close(&bytes);
    blob_close(&marks);
    return stream;
}

static bool choose_dump(struct reading *reading, const struct source_choice *choice)
{
    struct diagnostics *diagnostics = reading->diagnostics;
    uint64_t wanted = choice->dump != 0 ? choice->dump : choice->prefers_first_dump;
    struct dump_count count = find_dump(&reading->log, wanted, &reading->dump);

    if (count.dumps == 0 && count.empty_marker_line != 0)
        return fail_with(diagnostics, "line %" PRIu64 ": no dump follows this marker",
                         count.empty_marker_line);
    if (count.dumps == 0)
        return fail_with(diagnostics,
                         "no record stream at byte 0, and no dump in its %" PRIu64
                         " line%s; one begins with \"*** BEGIN OF RECORDS BASE64\"",
                         count.lines, plural(count.lines));
    if (wanted > count.dumps)
        return fail_with(diagnostics, "there is no dump %" PRIu64 "; the log has %" PRIu64, wanted,
                         count.dumps);
    if (count.dumps > 1 && wanted == 0)
        warn_user(diagnostics,
                  "the log has %" PRIu64 " dumps, and this is the last, at line %" PRIu64
                  "; --dump 1 picks the first",
                  count.dumps, reading->dump.line);
    else if (count.dumps > 1 && choice->dump == 0)
        warn_user(diagnostics,
                  "the log has %" PRIu64 " dumps, and this is the first; --dump %" PRIu64
                  " picks the last",
                  count.dumps, count.dumps);
    if (count.empty_marker_line != 0 && wanted == 0)
        warn_user(diagnostics,
                  "line %" PRIu64
                  ": no dump follows this marker, so this is the one before, at line %" PRIu64,
                  count.empty_marker_line, reading->dump.line);
    return reading->dump.has_start ||
           fail_with(diagnostics,
                     "line %" PRIu64 ": the first line of this dump is missing or damaged, and "
                     "nothing can be read without its header",
                     reading->dump.line);
}

struct blob read_console_log(struct blob text, const struct source_choice *choice, bool may_be_cut,
                             uint64_t *first_line, struct diagnostics *diagnostics)
{
    struct reading reading = {.may_be_cut = may_be_cut, .diagnostics = diagnostics};
    struct blob stream = {-1, 0};
    struct blob mail = decode_mail(text, diagnostics);

    text_lines_open(&reading.log.lines, mail.descriptor >= 0 ? mail : text, diagnostics);
    if (choose_dump(&reading, choice) && diagnostics->error == NULL)
        stream = read_dump(&reading);
    *first_line = reading.dump.line;
    text_lines_close(&reading.log.lines);
    blob_close(&mail);
    return stream;
}
