#include "host/input/base64.h"

#define ONE_WORD (UINT64_C(1) << 32)

/* Negative for any other character. */
static int value_of(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

bool is_base64_digit(char character)
{
    return value_of(character) >= 0;
}

size_t base64_decode(struct base64_decoder *decoder, const char *digits, size_t size, uint8_t *out)
{
    size_t count = 0;

    for (size_t i = 0; i < size; i++) {
        decoder->bits = decoder->bits << BITS_PER_DIGIT | (uint32_t)value_of(digits[i]);
        decoder->count += BITS_PER_DIGIT;
        if (decoder->count >= 8) {
            decoder->count -= 8;
            out[count++] = (uint8_t)(decoder->bits >> decoder->count);
        }
        decoder->bits &= (1u << decoder->count) - 1;
    }
    return count;
}

bool next_word(struct word_reader *reader, struct word *word)
{
    for (; reader->next < reader->end && !is_base64_digit(*reader->next); reader->next++)
        reader->shape_so_far += *reader->next != ' ' && *reader->next != '=';
    *word = (struct word){.digits = reader->next, .before = reader->shape_so_far};
    while (reader->next < reader->end && is_base64_digit(*reader->next))
        reader->next++;
    word->size = (size_t)(reader->next - word->digits);
    word->is_padded = reader->next < reader->end && *reader->next == '=';
    reader->shape_so_far += word->size != 0 ? ONE_WORD : 0;
    word->after = reader->whole_shape - reader->shape_so_far;
    return word->size != 0;
}

struct word_reader words_of(const char *text, size_t size)
{
    struct word_reader counter = {text, text + size, 0, 0};
    struct word word;

    while (next_word(&counter, &word))
        continue;
    return (struct word_reader){text, text + size, 0, counter.shape_so_far};
}
