/* A user's program, in what C and C++ share. It exits while a fiber holds memory. */
#include <kymo/fiber.h>
#include <kymo/snapshot.h>

#include <errno.h>
#include <stdlib.h>

/* As they are promised. */
static int (*const spawn)(kymo_fiber **, const struct kymo_fiber_options *, void (*)(void *),
                          void *) = kymo_spawn;
static int (*const join)(kymo_fiber *) = kymo_join;
static void (*const yield)(void) = kymo_yield;
static int (*const sleep_ns)(uint64_t) = kymo_sleep;
static int (*const snapshot)(unsigned, struct kymo_group_snapshot *, size_t) = kymo_group_snapshot;

static void hold_memory(void *unused)
{
    void *volatile held = malloc(100);

    (void)unused;
    sleep_ns(UINT64_MAX);
    free(held);
}

static void nap(void *result)
{
    yield();
    *(int *)result = sleep_ns(1000);
}

int main(void)
{
    struct kymo_group_snapshot group;
    kymo_fiber *fiber;
    int result = -1;

    if (snapshot(0, &group, sizeof group) != -ENOENT || spawn(NULL, NULL, hold_memory, NULL) != 0 ||
        spawn(&fiber, NULL, nap, &result) != 0 || join(fiber) != 0)
        return 1;
    return result != 0 || snapshot(0, &group, sizeof group) != 0 || group.dispatches != 4;
}
