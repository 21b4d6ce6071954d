#include "host/input/payload.h"

#include <stdlib.h>

#define DIGITS_AT_ONCE 4096u

void payload_init(struct payload *payload, bool is_compressed, bool is_trial,
                  struct diagnostics *diagnostics)
{
    *payload = (struct payload){.is_compressed = is_compressed};
    if (!is_trial) {
        payload->bytes = blob_writer_open(diagnostics);
        payload->marks = is_compressed ? NULL : blob_writer_open(diagnostics);
    }
    if (is_compressed)
        inflater_init(&payload->inflater, payload->bytes);
}

void payload_take(struct payload *payload, const char *digits, size_t size, uint64_t line)
{
    uint8_t bytes[DIGITS_AT_ONCE];

    if (payload_is_over(payload))
        return;
    payload->next_mark.bit = payload->digits * BITS_PER_DIGIT;
    payload->next_mark.line = payload->last_line = line;
    if (payload->marks != NULL)
        blob_write(payload->marks, &payload->next_mark, sizeof payload->next_mark);
    payload->next_mark = (struct line_mark){0};
    for (size_t done = 0, part; done < size; done += part, payload->digits += part) {
        part = size - done < DIGITS_AT_ONCE ? size - done : DIGITS_AT_ONCE;

        size_t count = base64_decode(&payload->decoder, digits + done, part, bytes);
        uint64_t before = payload->digits * BITS_PER_DIGIT / 8;

        for (size_t i = 0; i < count && before + i < sizeof payload->prefix; i++)
            payload->prefix[before + i] = bytes[i];
        if (payload->is_compressed)
            inflater_feed(&payload->inflater, bytes, count);
        else if (payload->bytes != NULL)
            blob_write(payload->bytes, bytes, count);
    }
}

void payload_skip(struct payload *payload, size_t size, uint64_t line)
{
    if (payload_is_over(payload))
        return;
    payload->has_left_out = true;
    if (size > payload->next_mark.skipped_digits)
        payload->next_mark = (struct line_mark){.skipped_digits = size, .skipped_line = line};
    if (size < SUSPECT_DIGITS)
        return;
    payload->suspect_digits += size;
    if (payload->suspects++ == 0) {
        payload->first_suspect_line = line;
        payload->size_before_suspect = payload->inflater.stream.total_out;
    }
}

void payload_forgive_skip(struct payload *payload, size_t size, uint64_t line)
{
    if (payload->next_mark.skipped_line != line || payload->next_mark.skipped_digits != size)
        return;
    payload->next_mark = (struct line_mark){0};
    if (size >= SUSPECT_DIGITS) {
        payload->suspects--;
        payload->suspect_digits -= size;
    }
}

bool payload_would_end(struct payload *payload, const char *digits, size_t size)
{
    struct base64_decoder decoder = payload->decoder;
    uint8_t *bytes = allocate(size, 1);
    size_t count = base64_decode(&decoder, digits, size, bytes);
    uint64_t total = (payload->digits + size) * BITS_PER_DIGIT / 8;
    struct item_format format;
    bool ends;

    if (payload->is_compressed)
        ends = inflater_would_end(&payload->inflater, bytes, count);
    else
        ends = find_format(payload->prefix, &format) &&
               (total - KYMO_STREAM_PREFIX_SIZE) % format.size == 0 &&
               decoder.count < BITS_PER_DIGIT && decoder.bits == 0;
    free(bytes);
    return ends;
}

void payload_finish(struct payload *payload, struct blob *bytes, struct blob *marks)
{
    *bytes = *marks = (struct blob){-1, 0};
    if (payload->is_compressed)
        inflater_free(&payload->inflater);
    if (payload->marks != NULL) {
        /* The bits that fill no byte matter where damage has shifted all that follows it. */
        blob_write(payload->bytes,
                   &(uint8_t){(uint8_t)(payload->decoder.bits << (8 - payload->decoder.count))}, 1);
        *marks = blob_writer_finish(payload->marks);
    }
    if (payload->bytes != NULL)
        *bytes = blob_writer_finish(payload->bytes);
}
