#include "host/model/profile.h"

#include "host/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void name_task(struct task *task, const char *name)
{
    free(task->name);
    task->name = format_text("%s", name);
    memset(task->comm, 0, sizeof task->comm);
    memcpy(task->comm, name, text_prefix_size(name, sizeof task->comm));
    trim_trailing_blanks(task->name);
}

static int worst_first(const void *left, const void *right)
{
    const struct stall *a = left;
    const struct stall *b = right;

    if (a->duration_ns != b->duration_ns)
        return RISING(b->duration_ns, a->duration_ns);
    return a->start_ns != b->start_ns ? RISING(a->start_ns, b->start_ns)
                                      : RISING(a->executor, b->executor);
}

/* The heap has the least stall at its root. */
static void sift_down(struct stall *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && worst_first(&heap[child + 1], &heap[child]) > 0)
            child++;
        if (worst_first(&heap[child], &heap[at]) <= 0)
            break;

        struct stall parent = heap[at];

        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static int latest_first(const void *left, const void *right)
{
    const struct stall *a = left;
    const struct stall *b = right;

    return RISING(b->start_ns + b->duration_ns, a->start_ns + a->duration_ns);
}

static void keep_if_recent(struct profile *profile, struct stall stall)
{
    struct stall *recent = profile->recent_stalls.items;
    size_t oldest = 0;

    if (profile->recent_stalls.count < RECENT_STALLS_KEPT) {
        *LIST_ADD(profile->recent_stalls) = stall;
        return;
    }
    for (size_t i = 1; i < RECENT_STALLS_KEPT; i++)
        oldest = latest_first(&recent[i], &recent[oldest]) > 0 ? i : oldest;
    if (latest_first(&stall, &recent[oldest]) < 0)
        recent[oldest] = stall;
}

void add_stall(struct profile *profile, struct stall stall)
{
    if (!reaches_into(profile->range, stall.start_ns, stall.end_ns))
        return;
    profile->stall_count++;
    keep_if_recent(profile, stall);
    if (profile->stalls.count < STALLS_KEPT) {
        *LIST_ADD(profile->stalls) = stall;
        for (size_t at = STALLS_KEPT / 2; profile->stalls.count == STALLS_KEPT && at-- > 0;)
            sift_down(profile->stalls.items, STALLS_KEPT, at);
    } else if (worst_first(&stall, &profile->stalls.items[0]) < 0) {
        profile->stalls.items[0] = stall;
        sift_down(profile->stalls.items, STALLS_KEPT, 0);
    }
}

void add_histograms(struct profile *profile, struct task *task)
{
    if (task->histograms == NULL && profile->histograms_wanted++ < HISTOGRAMS_MAX)
        task->histograms = allocate(1, sizeof *task->histograms);
}

uint64_t percentile_ns(const uint64_t counts[KYMO_HISTOGRAM_BUCKETS], unsigned percent,
                       uint64_t max_ns)
{
    double rank = 0;

    for (unsigned bucket = 0; bucket < KYMO_HISTOGRAM_BUCKETS; bucket++)
        rank += (double)counts[bucket];
    rank = rank * percent / 100;
    for (unsigned bucket = 0; bucket < KYMO_HISTOGRAM_BUCKETS; rank -= (double)counts[bucket++]) {
        if (counts[bucket] == 0 || rank > (double)counts[bucket])
            continue;

        uint64_t low = kymo_bucket_start_ns(bucket);
        uint64_t high =
            bucket + 1 < KYMO_HISTOGRAM_BUCKETS ? kymo_bucket_start_ns(bucket + 1) : UINT64_MAX;

        /* The longest is known exactly, and may be alone in its bucket. */
        if (max_ns < high && (max_ns <= low || rank > (double)counts[bucket] - 1))
            return max_ns;
        high = max_ns < high ? max_ns : high;
        return low + (uint64_t)((long double)(high - low - 1) * rank / (long double)counts[bucket]);
    }
    return UINT64_MAX;
}

static int costliest_first(const void *left, const void *right)
{
    const struct function *a = left;
    const struct function *b = right;

    return a->self_ns != b->self_ns ? RISING(b->self_ns, a->self_ns)
                                    : RISING(a->code.address, b->code.address);
}

void profile_sort(struct profile *profile)
{
    sort_items(profile->stalls.items, profile->stalls.count, sizeof(struct stall), worst_first);
    sort_items(profile->recent_stalls.items, profile->recent_stalls.count, sizeof(struct stall),
               latest_first);
    sort_items(profile->functions.items, profile->functions.count, sizeof(struct function),
               costliest_first);
}

static int busiest_first(const void *left, const void *right, void *context)
{
    const struct task *tasks = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return tasks[a].run_ns != tasks[b].run_ns ? RISING(tasks[b].run_ns, tasks[a].run_ns)
                                              : RISING(a, b);
}

uint32_t *rank_tasks(const struct profile *profile, size_t *count)
{
    uint32_t *ranking = allocate(profile->tasks.count, sizeof *ranking);

    *count = 0;
    for (uint32_t i = 0; i < profile->tasks.count; i++) {
        if (!profile->tasks.items[i].is_unused)
            ranking[(*count)++] = i;
    }
    qsort_r(ranking, *count, sizeof *ranking, busiest_first, profile->tasks.items);
    return ranking;
}

char *signal_name(uint32_t signal)
{
    const char *name = sigabbrev_np((int)signal);

    return name != NULL ? format_text("SIG%s", name) : format_text("signal %" PRIu32, signal);
}

char *fatal_reason(const struct fatal *fatal)
{
    static const char *const sources[] = {
        "core",
        "RTEMS API",
        "POSIX API",
        "bdbuf",
        "application",
        "exit",
        "BSP",
        "assert",
        "stack checker",
        "exception",
        "SMP",
        "panic",
        "invalid heap free",
        "heap",
        "spurious interrupt",
    };

    if (fatal->signal != 0)
        return signal_name(fatal->signal);
    if (fatal->source < COUNT_OF(sources))
        return format_text("%s", sources[fatal->source]);
    return format_text("source %" PRIu64, fatal->source);
}

#define COPY_LIST(to, from)                                                                        \
    for (size_t at = 0; at < (from).count; at++)                                                   \
    *LIST_ADD(to) = (from).items[at]

void profile_copy(struct profile *copy, const struct profile *profile)
{
    *copy = (struct profile){
        .stall_ns = profile->stall_ns,
        .range = profile->range,
        .stall_count = profile->stall_count,
        .long_passes.count = profile->long_passes.count,
        .long_wakes.count = profile->long_wakes.count,
        .histograms_wanted = profile->histograms_wanted,
        .fatal = profile->fatal,
    };
    copy->fatal.stack = (code_list){0};
    COPY_LIST(copy->tasks, profile->tasks);
    COPY_LIST(copy->executors, profile->executors);
    COPY_LIST(copy->recent_stalls, profile->recent_stalls);
    COPY_LIST(copy->long_passes.list, profile->long_passes.list);
    COPY_LIST(copy->long_wakes.list, profile->long_wakes.list);
    for (size_t i = 0; i < copy->tasks.count; i++) {
        struct task *task = &copy->tasks.items[i];

        task->name = task->name != NULL ? format_text("%s", task->name) : NULL;
        if (task->histograms != NULL)
            task->histograms = memcpy(allocate(1, sizeof *task->histograms), task->histograms,
                                      sizeof *task->histograms);
    }
    for (size_t i = 0; i < copy->executors.count; i++)
        copy->executors.items[i].name = format_text("%s", copy->executors.items[i].name);
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->tasks.count; i++) {
        free(profile->tasks.items[i].name);
        free(profile->tasks.items[i].histograms);
    }
    for (size_t i = 0; i < profile->executors.count; i++)
        free(profile->executors.items[i].name);
    free(profile->tasks.items);
    free(profile->executors.items);
    free(profile->stalls.items);
    free(profile->recent_stalls.items);
    free(profile->long_passes.list.items);
    free(profile->long_wakes.list.items);
    free(profile->functions.items);
    free(profile->fatal.stack.items);
    free(profile->last_events.items);
}
