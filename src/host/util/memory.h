/* Allocation for the command. Without memory it says so and exits with status 1. */
#ifndef KYMO_HOST_UTIL_MEMORY_H
#define KYMO_HOST_UTIL_MEMORY_H

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Returns zeroed memory. */
void *allocate(size_t count, size_t size);

/* Checks a library's allocation: exits if `pointer` is NULL, and otherwise returns it. */
void *require_memory(void *pointer);

char *format_text(const char *format, ...) PRINTF_LIKE(1, 2);
char *format_text_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* A copy of a text, or NULL for NULL. */
char *copy_text(const char *text);

/* A growing array. It starts as zeros, and is freed with free(list.items). */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t room;                                                                               \
    }

/* Makes the list at least `wanted` long. New items are zeroed. */
#define LIST_EXTEND(list, wanted)                                                                  \
    ((void)((list).items = extend_list((list).items, &(list).count, &(list).room, wanted,          \
                                       sizeof *(list).items)))

/* Adds a zeroed item, and returns a pointer that is valid until the list grows again. */
#define LIST_ADD(list) (LIST_EXTEND(list, (list).count + 1), &(list).items[(list).count - 1])

/* Adds copies of all the items of another list. */
#define LIST_APPEND(list, other)                                                                   \
    for (size_t at_ = 0; at_ < (other).count; at_++)                                               \
    *LIST_ADD(list) = (other).items[at_]

/* Calls a function with each item, and leaves the list empty. */
#define LIST_FREE_EACH(list, free_item)                                                            \
    do {                                                                                           \
        while ((list).count > 0)                                                                   \
            free_item((list).items[--(list).count]);                                               \
        free((list).items);                                                                        \
        (list).items = NULL;                                                                       \
    } while (0)

void *extend_list(void *items, size_t *count, size_t *room, size_t wanted, size_t size)
    __attribute__((returns_nonnull));

/* qsort, also for an empty list that has no array. */
void sort_items(void *items, size_t count, size_t size, int (*order)(const void *, const void *));

/* Compares two numbers for an ascending sort: negative if `a` is less. */
#define RISING(a, b) (((a) > (b)) - ((a) < (b)))

#endif
