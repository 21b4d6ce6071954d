#include "host/analyse/findings.h"

#include "host/base/text.h"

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

static void keep_if_recent(struct findings *findings, struct stall stall)
{
    struct stall *recent = findings->recent_stalls.items;
    size_t oldest = 0;

    if (findings->recent_stalls.count < RECENT_STALLS_KEPT) {
        *LIST_ADD(findings->recent_stalls) = stall;
        return;
    }
    for (size_t i = 1; i < RECENT_STALLS_KEPT; i++)
        oldest = latest_first(&recent[i], &recent[oldest]) > 0 ? i : oldest;
    if (latest_first(&stall, &recent[oldest]) < 0)
        recent[oldest] = stall;
}

void add_stall(struct findings *findings, struct stall stall)
{
    if (!reaches_into(findings->range, stall.start_ns, stall.end_ns))
        return;
    findings->stall_count++;
    keep_if_recent(findings, stall);
    if (findings->stalls.count < STALLS_KEPT) {
        *LIST_ADD(findings->stalls) = stall;
        for (size_t at = STALLS_KEPT / 2; findings->stalls.count == STALLS_KEPT && at-- > 0;)
            sift_down(findings->stalls.items, STALLS_KEPT, at);
    } else if (worst_first(&stall, &findings->stalls.items[0]) < 0) {
        findings->stalls.items[0] = stall;
        sift_down(findings->stalls.items, STALLS_KEPT, 0);
    }
}

void add_histograms(struct findings *findings, struct task *task)
{
    if (task->histograms == NULL && findings->histograms_wanted++ < HISTOGRAMS_MAX)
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

void findings_sort(struct findings *findings)
{
    sort_items(findings->stalls.items, findings->stalls.count, sizeof(struct stall), worst_first);
    sort_items(findings->recent_stalls.items, findings->recent_stalls.count, sizeof(struct stall),
               latest_first);
    sort_items(findings->functions.items, findings->functions.count, sizeof(struct function),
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

uint32_t *rank_tasks(const struct findings *findings, size_t *count)
{
    uint32_t *ranking = allocate(findings->tasks.count, sizeof *ranking);

    *count = 0;
    for (uint32_t i = 0; i < findings->tasks.count; i++) {
        if (!findings->tasks.items[i].is_unused)
            ranking[(*count)++] = i;
    }
    qsort_r(ranking, *count, sizeof *ranking, busiest_first, findings->tasks.items);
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

void findings_copy(struct findings *copy, const struct findings *findings)
{
    *copy = (struct findings){
        .stall_ns = findings->stall_ns,
        .range = findings->range,
        .stall_count = findings->stall_count,
        .long_passes.count = findings->long_passes.count,
        .long_wakes.count = findings->long_wakes.count,
        .histograms_wanted = findings->histograms_wanted,
        .fatal = findings->fatal,
    };
    copy->fatal.stack = (code_list){0};
    COPY_LIST(copy->tasks, findings->tasks);
    COPY_LIST(copy->executors, findings->executors);
    COPY_LIST(copy->recent_stalls, findings->recent_stalls);
    COPY_LIST(copy->long_passes.list, findings->long_passes.list);
    COPY_LIST(copy->long_wakes.list, findings->long_wakes.list);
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

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->tasks.count; i++) {
        free(findings->tasks.items[i].name);
        free(findings->tasks.items[i].histograms);
    }
    for (size_t i = 0; i < findings->executors.count; i++)
        free(findings->executors.items[i].name);
    free(findings->tasks.items);
    free(findings->executors.items);
    free(findings->stalls.items);
    free(findings->recent_stalls.items);
    free(findings->long_passes.list.items);
    free(findings->long_wakes.list.items);
    free(findings->functions.items);
    free(findings->fatal.stack.items);
    free(findings->last_events.items);
}
