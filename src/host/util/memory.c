#include "host/util/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *require_memory(void *pointer)
{
    if (pointer == NULL) {
        fputs("kymo: out of memory\n", stderr);
        exit(1);
    }
    return pointer;
}

void *allocate(size_t count, size_t size)
{
    return require_memory(calloc(count != 0 ? count : 1, size));
}

char *format_text_list(const char *format, va_list arguments)
{
    char *text;

    return require_memory(vasprintf(&text, format, arguments) >= 0 ? text : NULL);
}

char *format_text(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_text_list(format, arguments);

    va_end(arguments);
    return text;
}

char *copy_text(const char *text)
{
    return text != NULL ? require_memory(strdup(text)) : NULL;
}

void *extend_list(void *items, size_t *count, size_t *room, size_t wanted, size_t size)
{
    if (wanted > *room || items == NULL) {
        *room = wanted + wanted / 2 + 4;
        items = require_memory(reallocarray(items, *room, size));
    }
    if (wanted > *count) {
        memset((char *)items + *count * size, 0, (wanted - *count) * size);
        *count = wanted;
    }
    return items;
}

void sort_items(void *items, size_t count, size_t size, int (*order)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, order);
}
