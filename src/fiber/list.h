/* A list whose links are inside its members. It is empty as zeros, and its first member knows its
 * last. */
#ifndef KYMO_FIBER_LIST_H
#define KYMO_FIBER_LIST_H

#include <stddef.h>

struct link {
    struct link *next;
    /* NULL while it is in no list. */
    struct link *previous;
};

struct list {
    struct link *first;
};

#define OWNER_OF(link, type, member) ((type *)(void *)((char *)(link)-offsetof(type, member)))

static inline void list_append(struct list *list, struct link *link)
{
    struct link *first = list->first;

    link->next = NULL;
    if (first == NULL) {
        list->first = link->previous = link;
        return;
    }
    link->previous = first->previous;
    first->previous->next = link;
    first->previous = link;
}

static inline void list_remove(struct list *list, struct link *link)
{
    struct link *follower = link->next != NULL ? link->next : list->first;

    if (link == list->first)
        list->first = link->next;
    else
        link->previous->next = link->next;
    follower->previous = link->previous;
    link->previous = NULL;
}

#endif
