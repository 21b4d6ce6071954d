#include "fiber/leak_checker.h"

#include "fiber/group.h"

#include <stdlib.h>

__attribute__((weak, visibility("default"))) void __lsan_register_root_region(const void *start,
                                                                              size_t size);

static void show_fibers(void)
{
    for (unsigned id = 0; id < KYMO_GROUPS && !kymo_is_forked_child; id++) {
        struct group *group = kymo_find_group(id);

        if (group == NULL)
            continue;
        spin_lock(&group->lock);
        for (struct link *link = group->members.first; link != NULL; link = link->next) {
            const struct kymo_fiber *fiber = OWNER_OF(link, struct kymo_fiber, membership);

            if (fiber->state == KYMO_TASK_FINISHED)
                continue;
            /* Its record has its argument and its arena. */
            __lsan_register_root_region(fiber, sizeof *fiber);
            __lsan_register_root_region(fiber->stack.bottom, fiber->stack.size);
        }
        spin_unlock(&group->lock);
    }
}

void kymo_prepare_leak_checker(void)
{
    if (__lsan_register_root_region != NULL)
        atexit(show_fibers);
}
