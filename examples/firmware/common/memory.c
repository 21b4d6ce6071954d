/* All that kymo needs of a C library. Leave this file out if you link one. */
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t __attribute__((may_alias)) word;

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memset(void *to, int byte, size_t size);

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    if (((uintptr_t)to | (uintptr_t)from | size) % sizeof(word) == 0) {
        for (size_t i = 0; i < size / sizeof(word); i++)
            ((word *)to)[i] = ((const word *)from)[i];
    } else {
        for (size_t i = 0; i < size; i++)
            ((char *)to)[i] = ((const char *)from)[i];
    }
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    if (((uintptr_t)to | size) % sizeof(word) == 0 && byte == 0) {
        for (size_t i = 0; i < size / sizeof(word); i++)
            ((word *)to)[i] = 0;
    } else {
        for (size_t i = 0; i < size; i++)
            ((char *)to)[i] = (char)byte;
    }
    return to;
}
