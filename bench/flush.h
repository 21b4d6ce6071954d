/* Flushing the caches as a busy program does: by going through a large working set. */
#ifndef KYMO_BENCH_FLUSH_H
#define KYMO_BENCH_FLUSH_H

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#define LINE_SIZE 64u
#define WORKING_SET_MIN ((size_t)64 << 20)
#define WORKING_SET_MAX ((size_t)256 << 20)

/* The working set is twice the last cache, within those bounds. */
static inline void flush_caches(void)
{
    static volatile char *working_set;
    static size_t size;

    if (working_set == NULL) {
        long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);

        size = cache > (long)WORKING_SET_MIN / 2 ? 2 * (size_t)cache : WORKING_SET_MIN;
        size = size < WORKING_SET_MAX ? size : WORKING_SET_MAX;
        if ((working_set = calloc(size, 1)) == NULL)
            errx(1, "no memory for a working set");
    }
    for (size_t i = 0; i < size; i += LINE_SIZE)
        working_set[i]++;
}

#endif
