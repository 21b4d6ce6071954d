#include "host/model/profile.h"

#include "host/util/text.h"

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
    return worst_run_first(&((const struct stall *)left)->run, &((const struct stall *)right)->run);
}

/* The heap has the shortest stall at its root. */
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
    const struct run *a = &((const struct stall *)left)->run;
    const struct run *b = &((const struct stall *)right)->run;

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

void add_stall(struct profile *profile, struct run run)
{
    if (!profile->executors.items[run.executor].may_block &&
        !profile->tasks.items[run.task].is_idle)
        add_proven_stall(profile, run);
}

void add_proven_stall(struct profile *profile, struct run run)
{
    struct stall stall = {.run = run};

    if (!reaches_into(profile->range, run.start_ns, run.end_ns))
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

static void add_samples_to(stall_list *stalls, const stall_list *sampled)
{
    for (size_t i = 0; i < stalls->count; i++) {
        struct stall *stall = &stalls->items[i];
        const struct stall *found = find_stall(sampled, &stall->run);
        struct run run = stall->run;

        if (found == NULL || found->cause == CAUSE_UNKNOWN)
            continue;
        stall_free(stall);
        *stall = stall_copy(found);
        stall->run = run;
    }
}

void add_samples(struct profile *profile, const stall_list *sampled)
{
    add_samples_to(&profile->stalls, sampled);
    add_samples_to(&profile->recent_stalls, sampled);
}

const char *task_name(const struct profile *profile, uint32_t task)
{
    static const char *const others[] = {"(idle)", "(overhead)", "(interrupts)", "(others)",
                                         "(not known)"};

    if (task - SHARE_OF_IDLE < COUNT_OF(others))
        return others[task - SHARE_OF_IDLE];
    if (task - SHARE_OF_INTERRUPT < profile->interrupts.count)
        return profile->interrupts.items[task - SHARE_OF_INTERRUPT].name;
    return task < profile->tasks.count ? profile->tasks.items[task].name : NULL;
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

void profile_copy(struct profile *copy, const struct profile *profile)
{
    *copy = (struct profile){
        .process = process_copy(&profile->process),
        .target.is_firmware = profile->target.is_firmware,
        .stall_ns = profile->stall_ns,
        .range = profile->range,
        .stall_count = profile->stall_count,
        .long_passes.count = profile->long_passes.count,
        .long_wakes.count = profile->long_wakes.count,
        .histograms_wanted = profile->histograms_wanted,
        .fatal = profile->fatal,
    };
    copy->fatal.open_calls = (code_list){0};
    copy->fatal.stack = NULL;
    copy->fatal.thread_name = NULL;
    LIST_APPEND(copy->tasks, profile->tasks);
    LIST_APPEND(copy->executors, profile->executors);
    LIST_APPEND(copy->long_passes.list, profile->long_passes.list);
    LIST_APPEND(copy->long_wakes.list, profile->long_wakes.list);
    for (size_t i = 0; i < profile->recent_stalls.count; i++)
        *LIST_ADD(copy->recent_stalls) = stall_copy(&profile->recent_stalls.items[i]);
    for (size_t i = 0; i < copy->tasks.count; i++) {
        struct task *task = &copy->tasks.items[i];

        task->name = copy_text(task->name);
        if (task->histograms != NULL)
            task->histograms = memcpy(allocate(1, sizeof *task->histograms), task->histograms,
                                      sizeof *task->histograms);
    }
    for (size_t i = 0; i < copy->executors.count; i++)
        copy->executors.items[i].name = format_text("%s", copy->executors.items[i].name);
}

static void free_lock(struct lock lock)
{
    for (size_t i = 0; i < lock.waits.count; i++) {
        frame_release(lock.waits.items[i].waiter.code);
        frame_release(lock.waits.items[i].holder.code);
    }
    free(lock.waits.items);
    free(lock.name);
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
    stall_list_free(&profile->stalls);
    stall_list_free(&profile->recent_stalls);
    stall_list_free(&profile->uncounted);
    group_list_free(&profile->groups);
    free(profile->long_passes.list.items);
    free(profile->long_wakes.list.items);
    for (size_t i = 0; i < profile->problems.count; i++)
        free(profile->problems.items[i].object);
    free(profile->problems.items);
    for (size_t i = 0; i < profile->final_states.count; i++)
        free(profile->final_states.items[i].object);
    free(profile->final_states.items);
    for (size_t i = 0; i < profile->interrupts.count; i++)
        free(profile->interrupts.items[i].name);
    free(profile->interrupts.items);
    for (size_t i = 0; i < profile->functions.count; i++)
        frame_release(profile->functions.items[i].frame);
    free(profile->functions.items);
    free(profile->fatal.open_calls.items);
    stack_release(profile->fatal.stack);
    for (size_t i = 0; i < profile->last_events.count; i++)
        frame_release(profile->last_events.items[i].code);
    free(profile->last_events.items);
    LIST_FREE_EACH(profile->locks, free_lock);
    free(profile->target.lost_by_processor.items);
    process_free(&profile->process);
}
