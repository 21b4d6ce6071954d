#include "host/input/dump_finder.h"

#include "host/input/base64.h"
#include "host/input/inflater.h"
#include "host/input/word_kinds.h"
#include "host/region/item_format.h"

/* A word this long is unlikely to be prose. */
#define LONG_WORD 16u

/* Without a marker, this much must look like the start of zlib's data. */
#define UNMARKED_ZLIB_DIGITS 32u
#define PLAIN_PREFIX_DIGITS 11u

/* A prefix such as a time stamp or a diff's plus sign may touch the first digit. */
#define GLUED_MAX 32u
#define TRIAL_DIGITS 400u

struct finder {
    uint64_t wanted;
    struct dump *chosen;
    struct dump_count count;
    bool is_open;
    struct dump dump;
    bool saw_long_word;
    /* The longest word of the latest part that had a long one. */
    size_t previous_size;
    uint64_t parts_since_long;
    /* Such parts since the open dump's start. */
    uint64_t long_parts;
};

static void close_dump(struct finder *finder, struct log_position end)
{
    if (!finder->is_open)
        return;
    finder->is_open = false;
    finder->dump.end = end;
    /* A marker alone, as in a program's source, is no dump. */
    if (!finder->dump.has_start && !finder->saw_long_word) {
        finder->count.empty_marker_line = finder->dump.line;
        return;
    }
    finder->count.empty_marker_line = 0;
    if (++finder->count.dumps == finder->wanted || finder->wanted == 0)
        *finder->chosen = finder->dump;
}

static void open_dump(struct finder *finder, const struct log_part *part)
{
    close_dump(finder, part->position);
    finder->is_open = true;
    finder->saw_long_word = false;
    finder->dump = (struct dump){.line = part->position.line.line,
                                 .has_begin_marker = part->kind == PART_BEGIN};
}

/* `least` is the fewest digits that prove a plain start, and a compressed one. */
static bool begins_dump(const char *digits, size_t size, const size_t least[2], bool *is_compressed)
{
    uint8_t bytes[TRIAL_DIGITS];
    size_t count = base64_decode(&(struct base64_decoder){0}, digits,
                                 size < PLAIN_PREFIX_DIGITS ? size : PLAIN_PREFIX_DIGITS, bytes);

    *is_compressed = size < least[0] || !may_begin_stream(bytes, count);
    if (!*is_compressed)
        return true;
    if (size < least[1] || !may_inflate_to_stream(bytes, count))
        return false;
    count = base64_decode(&(struct base64_decoder){0}, digits,
                          size < TRIAL_DIGITS ? size : TRIAL_DIGITS, bytes);
    return may_inflate_to_stream(bytes, count);
}

static bool try_word(struct finder *finder, const struct log_part *part, const struct word *word)
{
    bool is_awaited = finder->is_open && !finder->dump.has_start && !finder->saw_long_word;
    /* One line in some thousands of any Base64 could pass for zlib's start, so ask only where one
     * may begin. */
    bool is_in_run = (word->size == finder->previous_size && finder->parts_since_long < 2) ||
                     (finder->is_open && finder->dump.has_begin_marker);
    /* A short word passes for a start only where a marker has announced one, and on a line that it
     * ends or with the first digit that RTEMS's dumps have. */
    size_t least_awaited =
        word->after == 0 || strchr("EIMRe", word->digits[0]) != NULL ? 4 : LONG_WORD;
    const size_t least[2] = {is_awaited ? least_awaited : PLAIN_PREFIX_DIGITS,
                             is_awaited  ? least_awaited
                             : is_in_run ? SIZE_MAX
                                         : UNMARKED_ZLIB_DIGITS};
    size_t glued_max = word->size >= 2 * LONG_WORD ? GLUED_MAX : 0;
    bool is_compressed;

    for (size_t glued = 0; glued <= glued_max && (glued == 0 || glued + LONG_WORD <= word->size);
         glued++) {
        /* With digits before it, only the header that zlib writes by default is taken. */
        if (!begins_dump(word->digits + glued, word->size - glued, least, &is_compressed) ||
            (is_compressed && glued > 0 && word->digits[glued] != 'e'))
            continue;
        /* Two loggers on one console write the first line twice. */
        if (finder->is_open && finder->dump.has_start && finder->long_parts == 1 &&
            word->size == finder->previous_size && word->size <= 2 * RTEMS_LINE_WIDTH)
            return true;
        finder->long_parts = 0;
        if (!is_awaited)
            open_dump(finder, part);
        finder->dump.has_start = true;
        finder->dump.is_compressed = is_compressed;
        finder->dump.start = part->position;
        finder->dump.start_offset = (size_t)(word->digits - part->text);
        finder->dump.glued = glued;
        return true;
    }
    return false;
}

static void search_text(struct finder *finder, const struct log_part *part)
{
    struct word_reader reader = words_of(part->text, part->size);
    bool has_started = false;
    size_t longest = 0;

    for (struct word word; next_word(&reader, &word);) {
        if (word.size >= 4 && !has_started)
            has_started = try_word(finder, part, &word);
        if (word.size > longest && !is_hexadecimal(word.digits, word.size) &&
            !is_long_text(word.digits, word.size))
            longest = word.size;
    }
    finder->saw_long_word |= longest >= 3 * LONG_WORD;
    finder->parts_since_long++;
    if (longest >= LONG_WORD) {
        finder->previous_size = longest;
        finder->parts_since_long = 0;
        finder->long_parts++;
    }
}

struct dump_count find_dump(struct log_text *log, uint64_t wanted, struct dump *dump)
{
    struct finder finder = {.wanted = wanted, .chosen = dump};

    for (struct log_part part; log_next_part(log, &part);) {
        finder.count.lines = part.position.line.line;
        if (part.kind == PART_BEGIN) {
            open_dump(&finder, &part);
        } else if (part.kind == PART_END) {
            finder.dump.has_end_marker = true;
            close_dump(&finder, part.position);
            finder.previous_size = 0;
        } else {
            search_text(&finder, &part);
        }
    }
    close_dump(&finder, (struct log_position){{UINT64_MAX, finder.count.lines}, 0});
    return finder.count;
}
