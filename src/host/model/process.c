#include "host/model/process.h"

#include "host/util/time_range.h"

#include <stdlib.h>

const struct kymo_group_snapshot *find_fiber_group(const struct fibers *fibers, uint32_t number)
{
    for (size_t i = 0; i < fibers->groups.count; i++) {
        if (fibers->groups.items[i].group == number)
            return &fibers->groups.items[i];
    }
    return NULL;
}

struct fibers fibers_copy(const struct fibers *fibers)
{
    struct fibers copy = {.pool = fibers->pool, .last_fatal = fibers->last_fatal};

    LIST_APPEND(copy.groups, fibers->groups);
    return copy;
}

struct process process_copy(const struct process *process)
{
    struct process copy = *process;

    copy.name = copy_text(process->name);
    copy.host = copy_text(process->host);
    copy.clocks = (clock_list){0};
    LIST_APPEND(copy.clocks, process->clocks);
    copy.fibers = fibers_copy(&process->fibers);
    return copy;
}

void process_free(struct process *process)
{
    free(process->name);
    free(process->host);
    free(process->clocks.items);
    free(process->fibers.groups.items);
}

/* Converts between uptime and time of day, using the reading that is nearest to `ns`. */
static uint64_t convert(const clock_list *clocks, uint64_t ns, bool is_uptime)
{
    uint64_t nearest_ns = UINT64_MAX;
    uint64_t result = 0;

    for (size_t i = 0; i < clocks->count; i++) {
        const struct kymo_clock_note *clock = &clocks->items[i];
        uint64_t from = is_uptime ? clock->uptime_ns : clock->unix_ns;
        uint64_t to = is_uptime ? clock->unix_ns : clock->uptime_ns;
        uint64_t distance_ns = later_of(ns, from) - earlier_of(ns, from);

        if (distance_ns < nearest_ns) {
            nearest_ns = distance_ns;
            result = ns < from ? earlier_by(to, distance_ns) : to + distance_ns;
        }
    }
    return result;
}

uint64_t time_of_day(const clock_list *clocks, uint64_t uptime_ns)
{
    return convert(clocks, uptime_ns, true);
}

uint64_t uptime_at(const clock_list *clocks, uint64_t unix_ns)
{
    return convert(clocks, unix_ns, false);
}

const char *ending_word(enum kymo_ending ending)
{
    static const char *const words[KYMO_ENDINGS + 1] = {
        [KYMO_ENDING_SAVED] = "running",   [KYMO_ENDING_WATCHED] = "running",
        [KYMO_ENDING_STOPPED] = "stopped", [KYMO_ENDING_CLOSED] = "exited",
        [KYMO_ENDING_DEAD] = "dead",       [KYMO_ENDING_REPLACED] = "exec",
        [KYMO_ENDINGS] = "unknown",
    };

    return words[ending];
}

const char *limit_key(enum kymo_shortfall kind)
{
    static const char *const keys[KYMO_SHORTFALL_KINDS] = {
        [KYMO_SHORT_OF_EXECUTORS] = "executors",
        [KYMO_SHORT_OF_NODES] = "nodes",
        [KYMO_SHORT_OF_TASKS] = "tasks",
        [KYMO_SHORT_OF_CELLS] = "totals",
        [KYMO_SHORT_OF_MODULES] = "modules",
        [KYMO_SHORT_OF_NESTING] = "nesting",
        [KYMO_UNPAIRED_HOOKS] = "unpaired_hooks",
        [KYMO_UNREADABLE_TOTALS] = "unreadable_totals",
        [KYMO_SHORT_OF_NAMES] = "names",
        [KYMO_UNFINISHED_INTERRUPTS] = "unfinished_interrupts",
    };

    return keys[kind];
}
