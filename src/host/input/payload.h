/* Takes a dump's digits once they are sorted from the rest of the log, and decodes them. */
#ifndef KYMO_HOST_INPUT_PAYLOAD_H
#define KYMO_HOST_INPUT_PAYLOAD_H

#include "host/input/base64.h"
#include "host/input/inflater.h"
#include "host/region/item_format.h"

/* Where a line's digits begin among all that were taken. */
struct line_mark {
    uint64_t bit;
    uint64_t line;
    /* Just before it, the longest run of digits that was left out, and its line. */
    uint64_t skipped_digits;
    uint64_t skipped_line;
};

struct payload {
    bool is_compressed;
    /* Both NULL for a trial. Plain bytes have their marks; compressed ones are inflated. */
    struct blob_writer *bytes;
    struct blob_writer *marks;
    struct inflater inflater;
    struct base64_decoder decoder;
    uint8_t prefix[KYMO_STREAM_PREFIX_SIZE];
    uint64_t digits;
    struct line_mark next_mark;
    uint64_t last_line;
    /* Padding follows the latest digits. */
    bool is_padded;
    /* What was left out although it was long enough to be part of the dump. */
    uint64_t suspects;
    uint64_t suspect_digits;
    /* The first such line, and how much had been inflated before it. */
    uint64_t first_suspect_line;
    uint64_t size_before_suspect;
    /* Something shorter was left out that does not read like a word. */
    bool has_odd_stray;
    /* Anything was, even a word that only stood in another place. */
    bool has_left_out;
    /* The latest line that can be read in two ways, or 0. */
    uint64_t doubtful_line;
};

/* Shorter than this, a word alone on its line is taken for other output. */
#define SUSPECT_DIGITS 16u

void payload_init(struct payload *payload, bool is_compressed, bool is_trial,
                  struct diagnostics *diagnostics);
void payload_take(struct payload *payload, const char *digits, size_t size, uint64_t line);
void payload_skip(struct payload *payload, size_t size, uint64_t line);

/* Takes back the latest skip, if it was of these digits. */
void payload_forgive_skip(struct payload *payload, size_t size, uint64_t line);

/* Compressed data knows its own end, and cannot go on after a fault. */
static inline bool payload_is_over(const struct payload *payload)
{
    return payload->is_compressed && payload->inflater.state != INFLATING;
}

/* Whether these few digits would make a proper end: of zlib's data, or of an item. */
bool payload_would_end(struct payload *payload, const char *digits, size_t size);

/* The blobs are closed ones for a trial. */
void payload_finish(struct payload *payload, struct blob *bytes, struct blob *marks);

#endif
