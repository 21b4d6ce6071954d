/* Base64 digits, and runs of them in a line of other text. */
#ifndef KYMO_HOST_INPUT_BASE64_H
#define KYMO_HOST_INPUT_BASE64_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BITS_PER_DIGIT 6u
#define RTEMS_LINE_WIDTH 76u

bool is_base64_digit(char character);

/* The bits that do not yet fill a byte. A line may end anywhere. */
struct base64_decoder {
    uint32_t bits;
    unsigned count;
};

/* `out` needs room for `size` bytes. Returns how many it got. */
size_t base64_decode(struct base64_decoder *decoder, const char *digits, size_t size, uint8_t *out);

struct word {
    const char *digits;
    size_t size;
    bool is_padded;
    /*
     * The shape of the line's text before and after it, as counts of words and of punctuation.
     * Those stay the same from line to line where a time stamp's digits and blanks do not.
     */
    uint64_t before;
    uint64_t after;
};

struct word_reader {
    const char *next;
    const char *end;
    uint64_t shape_so_far;
    uint64_t whole_shape;
};

struct word_reader words_of(const char *text, size_t size);
bool next_word(struct word_reader *reader, struct word *word);

#endif
