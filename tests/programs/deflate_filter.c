/* Compresses standard input to standard output with the core's encoder. */
#include "core/deflate.h"

#include <stdio.h>

static void put_byte(void *file, uint8_t byte)
{
    putc_unlocked(byte, file);
}

int main(void)
{
    struct kymo_deflater deflater;
    uint8_t bytes[4096];

    kymo_deflate_begin(&deflater, put_byte, stdout);
    for (size_t size; (size = fread(bytes, 1, sizeof bytes, stdin)) > 0;)
        kymo_deflate_add(&deflater, bytes, size);
    kymo_deflate_end(&deflater);
    return ferror(stdin) || fflush(stdout) != 0;
}
