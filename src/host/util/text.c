#include "host/util/text.h"

#include "host/util/memory.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REPLACEMENT "\xef\xbf\xbd"

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The size of the character at `bytes`, or 0 if it is not valid UTF-8. */
static size_t decode_character(const uint8_t *bytes, size_t left, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > left)
        return 0;
    *character &= 0xffu >> (size + 1);
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(bytes[i]))
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3fu);
    }
    if (*character < least[size] || *character > 0x10ffff || (*character & ~0x7ffu) == 0xd800)
        return 0;
    return size;
}

char *text_from_bytes(const void *bytes, size_t size)
{
    size = size != 0 ? strnlen(bytes, size) : 0;

    char *text = allocate(3 * size + 1, 1);
    char *out = text;

    for (size_t at = 0; at < size;) {
        uint32_t character;
        size_t length = decode_character((const uint8_t *)bytes + at, size - at, &character);

        out =
            length != 0 ? mempcpy(out, (const char *)bytes + at, length) : stpcpy(out, REPLACEMENT);
        at += length != 0 ? length : 1;
    }
    return text;
}

static bool steers_terminal(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static char *escape(const char *text, bool is_json)
{
    size_t size = strlen(text);
    char *result = allocate(6 * size + 1, 1);
    char *out = result;

    for (size_t at = 0; at < size;) {
        uint32_t character;
        size_t length = decode_character((const uint8_t *)text + at, size - at, &character);

        if (length != 0 && !steers_terminal(character)) {
            out = mempcpy(out, text + at, length);
            at += length;
        } else if (is_json && length != 0) {
            out += snprintf(out, 7, "\\u%04x", character & 0xffff);
            at += length;
        } else {
            out += snprintf(out, 5, "\\x%02x", (uint8_t)text[at++]);
        }
    }
    return result;
}

char *printable_text(const char *text)
{
    return escape(text, false);
}

char *printable_json(const char *json)
{
    return escape(json, true);
}

void trim_trailing_blanks(char *text)
{
    for (size_t size = strlen(text); size > 0 && text[size - 1] == ' '; size--)
        text[size - 1] = '\0';
}

size_t text_prefix_size(const char *text, size_t limit)
{
    size_t size = strnlen(text, limit);

    while (size > 0 && is_continuation((uint8_t)text[size]))
        size--;
    return size;
}

size_t text_characters(const char *text)
{
    size_t count = 0;

    for (; *text != '\0'; text++)
        count += !is_continuation((uint8_t)*text);
    return count;
}

struct short_text duration_text(uint64_t ns)
{
    static const char *const units[] = {"us", "ms", "s"};
    struct short_text result;
    size_t unit = 0;
    uint64_t thousandths = ns;

    for (uint64_t step = 1000; unit + 1 < COUNT_OF(units) && thousandths >= 1000000; step *= 1000) {
        thousandths = ns / step + (ns % step >= step / 2);
        unit++;
    }
    if (ns < 1000)
        snprintf(result.text, sizeof result.text, "%" PRIu64 " ns", ns);
    else
        snprintf(result.text, sizeof result.text, "%" PRIu64 ".%03" PRIu64 " %s",
                 thousandths / 1000, thousandths % 1000, units[unit]);
    return result;
}

struct short_text seconds_text(uint64_t ns)
{
    struct short_text result;

    snprintf(result.text, sizeof result.text, "%" PRIu64 ".%09" PRIu64, ns / 1000000000,
             ns % 1000000000);
    return result;
}

static struct short_text date_text(uint64_t unix_ns, bool is_local)
{
    struct short_text result;
    struct tm parts = {0};

    (is_local ? localtime_r : gmtime_r)(&(time_t){(time_t)(unix_ns / 1000000000)}, &parts);

    size_t size = strftime(result.text, sizeof result.text, "%FT%T", &parts);
    long minutes = labs(parts.tm_gmtoff) / 60;

    snprintf(result.text + size, sizeof result.text - size,
             minutes == 0 ? ".%03uZ" : ".%03u%c%02u:%02u", (unsigned)(unix_ns / 1000000 % 1000),
             parts.tm_gmtoff < 0 ? '-' : '+', (unsigned)(minutes / 60), (unsigned)(minutes % 60));
    return result;
}

struct short_text utc_text(uint64_t unix_ns)
{
    return date_text(unix_ns, false);
}

struct short_text local_time_text(uint64_t unix_ns)
{
    return date_text(unix_ns, true);
}

void write_hex(char *out, const void *bytes, size_t size)
{
    *out = '\0';
    for (size_t i = 0; i < size; i++)
        snprintf(out + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
}

struct short_text count_text(uint64_t count)
{
    struct short_text result = {{0}};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    char *out = result.text;

    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

struct short_text share_text(uint64_t part, uint64_t whole)
{
    struct short_text result = {"-"};

    if (whole != 0)
        snprintf(result.text, sizeof result.text, "%.1f%%", 100.0 * (double)part / (double)whole);
    return result;
}

struct short_text binary_size_text(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes / 1024;
    struct short_text result;
    size_t unit = 0;

    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit != 0, value, units[unit]);
    return result;
}

struct short_text bytes_text(uint64_t bytes)
{
    struct short_text result;

    if (bytes >= 1u << 20)
        return binary_size_text(bytes);
    snprintf(result.text, sizeof result.text, "%.9s B", count_text(bytes).text);
    return result;
}

FILE *text_buffer_open(struct text_buffer *buffer)
{
    buffer->file = require_memory(open_memstream(&buffer->text, &buffer->size));
    return buffer->file;
}

char *text_buffer_close(struct text_buffer *buffer)
{
    bool is_whole = !ferror(buffer->file);

    return require_memory(fclose(buffer->file) == 0 && is_whole ? buffer->text : NULL);
}
