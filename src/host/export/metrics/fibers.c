/* The families of metrics for fiber groups and the stack pool. */
#include "host/export/metrics/metrics.h"
#include "host/export/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Adjacent entries with one name form a family. The first has the help text. */
struct series {
    const char *name;
    const char *labels;
    size_t offset;
    const char *help;
};

#define GROUP(field) offsetof(struct kymo_group_snapshot, field)
#define POOL(field) offsetof(struct kymo_stack_pool_snapshot, field)

static const struct series group_series[] = {
    {"fibers", ",state=\"ready\"", GROUP(ready), "The group's fibers in each state."},
    {"fibers", ",state=\"waiting\"", GROUP(waiting), NULL},
    {"fibers", ",state=\"running\"", GROUP(running), NULL},
    {"fibers", ",state=\"migrating\"", GROUP(migrating), NULL},
    {"fibers", ",state=\"finished\"", GROUP(finished), NULL},
    {"pinned_fibers", "", GROUP(pinned_members), "Fibers that refuse migration."},
    {"waits", ",kind=\"timer\"", GROUP(timer_waits), "Fibers that wait for each kind of thing."},
    {"waits", ",kind=\"descriptor\"", GROUP(descriptor_waits), NULL},
    {"waits", ",kind=\"interrupt\"", GROUP(interrupt_waits), NULL},
    {"waits", ",kind=\"file\"", GROUP(file_waits), NULL},
    {"waits", ",kind=\"file_queue\"", GROUP(pending_file_submissions), NULL},
    {"dormant_stacks", "", GROUP(dormancy_candidates), "Stacks of fibers that sleep."},
    {"dormant_stack_bytes", "", GROUP(dormancy_candidate_bytes), "The size of dormant stacks."},
    {"cold_stacks", "", GROUP(cold_stacks), "Dormant stacks whose advice the kernel took."},
    {"cold_stack_bytes", "", GROUP(cold_stack_bytes), "The size of cold stacks."},
    {"advice_total", ",kind=\"cold\",result=\"accepted\"", GROUP(cold_advice_accepted),
     "Advice to the kernel on dormant stacks."},
    {"advice_total", ",kind=\"cold\",result=\"failed\"", GROUP(cold_advice_failures), NULL},
    {"advice_total", ",kind=\"pageout\",result=\"accepted\"", GROUP(pageout_advice_accepted), NULL},
    {"advice_total", ",kind=\"pageout\",result=\"failed\"", GROUP(pageout_advice_failures), NULL},
    {"dispatches_total", "", GROUP(dispatches), "Times that a fiber was given the thread."},
    {"poll_batches_total", "", GROUP(poll_batches), "Polls for descriptors."},
    {"poll_events_total", "", GROUP(poll_events), "Events that polls gave."},
    {"wakeups_total", "", GROUP(wakeups), "Waits that have ended."},
    {"migrations_total", ",direction=\"in\"", GROUP(migrations_in), "Fibers that came or left."},
    {"migrations_total", ",direction=\"out\"", GROUP(migrations_out), NULL},
    {"uptime_seconds", "", GROUP(uptime_nanoseconds), "Time since its thread entered its loop."},
    {"idle_seconds_total", "", GROUP(idle_nanoseconds), "Time blocked with no fiber ready."},
    {"idle_waits_total", "", GROUP(idle_waits), "Times that it blocked with no fiber ready."},
};

static const struct series pool_series[] = {
    {"arenas", "", POOL(active_arenas), "Mappings that hold stacks."},
    {"stacks", "", POOL(live_stacks), "Stacks of fibers that have not finished."},
    {"usable_bytes", "", POOL(live_usable_bytes), "The size of those stacks."},
    {"reserved_bytes", "", POOL(reserved_bytes), "The arenas' address space, guards included."},
    {"arena_mappings_total", "", POOL(arena_mappings), "Arenas that were mapped."},
    {"arena_unmappings_total", "", POOL(arena_unmappings), "Arenas that were unmapped."},
    {"shared_stacks_total", "", POOL(shared_stacks), "Stacks placed in an arena that was there."},
    {"discarded_stacks_total", "", POOL(discarded_stacks), "Stacks whose memory was given back."},
};

/* NULL unless the process has been read, and has groups. */
static const struct fibers *fibers_of(const struct metric_process *process)
{
    return process->is_read && process->figures.fibers.groups.count != 0 ? &process->figures.fibers
                                                                         : NULL;
}

static void write_family(const char *prefix, const struct series *series, FILE *out)
{
    char *name = format_text("%s%s", prefix, series->name);

    write_metric_heading(name, strstr(name, "_total") != NULL ? "counter" : "gauge", series->help,
                         out);
    free(name);
}

static void end_with_figure(const struct series *series, const void *snapshot, FILE *out)
{
    uint64_t value;

    memcpy(&value, (const char *)snapshot + series->offset, sizeof value);
    if (strstr(series->name, "_seconds") != NULL)
        fprintf(out, "%s} %s\n", series->labels, seconds_text(value).text);
    else
        fprintf(out, "%s} %" PRIu64 "\n", series->labels, value);
}

typedef void group_writer(const struct series *series, const struct kymo_group_snapshot *group,
                          const char *start, FILE *out);

static void write_figure(const struct series *series, const struct kymo_group_snapshot *group,
                         const char *start, FILE *out)
{
    fputs(start, out);
    end_with_figure(series, group, out);
}

static void write_state(const struct series *series, const struct kymo_group_snapshot *group,
                        const char *start, FILE *out)
{
    (void)series;
    for (uint32_t state = 0; state <= KYMO_THREAD_STOPPED; state++)
        fprintf(out, "%s,state=\"%s\"} %d\n", start, thread_state_word(state),
                group->thread_state == state);
}

static void write_reserved(const struct series *series, const struct kymo_group_snapshot *group,
                           const char *start, FILE *out)
{
    (void)series;
    fprintf(out, "%s} %d\n", start, group->reserved != 0);
}

static void write_groups(const struct metrics *metrics, const struct series *series,
                         group_writer *write, FILE *out)
{
    if (series->help != NULL)
        write_family("kymo_group_", series, out);
    for (size_t i = 0; i < metrics->processes.count; i++) {
        const struct metric_process *process = &metrics->processes.items[i];
        const struct fibers *fibers = fibers_of(process);

        for (size_t at = 0; fibers != NULL && at < fibers->groups.count; at++) {
            const struct kymo_group_snapshot *group = &fibers->groups.items[at];
            char *start = format_text("kymo_group_%s{%s,group=\"%" PRIu32 "\"", series->name,
                                      process->labels, group->group);

            write(series, group, start, out);
            free(start);
        }
    }
}

static void write_pools(const struct metrics *metrics, const struct series *series, FILE *out)
{
    write_family("kymo_stack_pool_", series, out);
    for (size_t i = 0; i < metrics->processes.count; i++) {
        const struct metric_process *process = &metrics->processes.items[i];

        if (fibers_of(process) == NULL)
            continue;
        fprintf(out, "kymo_stack_pool_%s{%s", series->name, process->labels);
        end_with_figure(series, &process->figures.fibers.pool, out);
    }
}

void write_fiber_metrics(const struct metrics *metrics, FILE *out)
{
    static const struct series state = {.name = "thread_state",
                                        .help = "1 for the state that its thread is in, else 0."};
    static const struct series reserved = {.name = "reserved",
                                           .help = "1 if a fiber has reserved it, else 0."};
    bool has_any = false;

    for (size_t i = 0; i < metrics->processes.count; i++)
        has_any |= fibers_of(&metrics->processes.items[i]) != NULL;
    if (!has_any)
        return;
    write_groups(metrics, &state, write_state, out);
    write_groups(metrics, &reserved, write_reserved, out);
    for (size_t i = 0; i < COUNT_OF(group_series); i++)
        write_groups(metrics, &group_series[i], write_figure, out);
    for (size_t i = 0; i < COUNT_OF(pool_series); i++)
        write_pools(metrics, &pool_series[i], out);
}
