/* Whatever the encoder is given, zlib gives back. */
#include "core/deflate.h"

#include "fuzz.h"

#include <string.h>
#include <zlib.h>

static void append(void *end, uint8_t byte)
{
    *(*(uint8_t **)end)++ = byte;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct kymo_deflater deflater;
    size_t split = size > 0 ? size * bytes[0] / 255 : 0;
    uint8_t *packed = malloc(2 * size + 256);
    uint8_t *unpacked = malloc(size + 1);
    uint8_t *end = packed;
    uLongf unpacked_size = size + 1;

    kymo_deflate_begin(&deflater, append, &end);
    kymo_deflate_add(&deflater, bytes, split);
    kymo_deflate_add(&deflater, bytes + split, size - split);
    kymo_deflate_end(&deflater);
    if (uncompress(unpacked, &unpacked_size, packed, (uLong)(end - packed)) != Z_OK ||
        unpacked_size != size || memcmp(unpacked, bytes, size) != 0)
        abort();
    free(packed);
    free(unpacked);
    return 0;
}
