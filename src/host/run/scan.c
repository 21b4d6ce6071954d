#include "host/run/scan.h"

#include "format/monotonic.h"
#include "host/base/text.h"
#include "host/run/descendants.h"

#include <stdlib.h>
#include <unistd.h>

#define INTERVAL_MIN_NS 50000000u
#define INTERVAL_MAX_NS UINT64_C(5000000000)

/* Scans take one part in so many of a processor: for a while after a change, and otherwise. */
#define ACTIVE_PARTS 100u
#define IDLE_PARTS 10000u
#define ACTIVE_NS UINT64_C(2000000000)

uint64_t next_scan_ns(const struct scan *scan, const struct family *family)
{
    bool is_active = scan->began_ns < family->changed_ns + ACTIVE_NS;
    uint64_t interval_ns = scan->cost_ns * (is_active ? ACTIVE_PARTS : IDLE_PARTS);

    return scan->began_ns + (interval_ns < INTERVAL_MIN_NS   ? INTERVAL_MIN_NS
                             : interval_ns > INTERVAL_MAX_NS ? INTERVAL_MAX_NS
                                                             : interval_ns);
}

static uint64_t processor_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000u + (uint64_t)used.tv_nsec;
}

static void check_image(struct family *family, struct image *image)
{
    pid_t pid = image->arrival.pid;

    image_check_life(image);
    if (image->ending != KYMO_ENDING_REPLACED || !is_agents(image))
        return;

    char *name = text_from_bytes(image->watch.process.name, sizeof image->watch.process.name);

    sight_unwatched(&family->unwatched, pid, family_replace(family, image) ? name : NULL);
    free(name);
}

static bool is_watched(const struct family *family, pid_t pid)
{
    return find_image(family, pid, true) != NULL || find_image(family, pid, false) != NULL;
}

void scan_processes(struct scan *scan, struct family *family)
{
    uint64_t before_ns = processor_ns();
    pid_list pids = {0};

    scan->began_ns = monotonic_ns();
    for (size_t i = family->images.count; i-- > 0;) {
        if (i < family->images.count)
            check_image(family, family->images.items[i]);
    }
    *LIST_ADD(pids) = family->launched;
    for (size_t i = 0; i < family->images.count; i++) {
        if (!family->images.items[i]->is_launched)
            *LIST_ADD(pids) = family->images.items[i]->arrival.pid;
    }
    if (family->settings.pid_namespace == 0)
        pids.count = 0;
    add_descendants(&pids);
    /* If the command has never had the agent, that has a remark of its own. */
    for (size_t i = !family->has_agent; i < pids.count; i++) {
        if (pids.items[i] != getpid() && !is_watched(family, pids.items[i]))
            sight_unwatched(&family->unwatched, pids.items[i], NULL);
    }
    free(pids.items);
    scan->cost_ns = processor_ns() - before_ns;
}
