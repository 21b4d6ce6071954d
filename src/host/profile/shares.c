#include "host/profile/shares.h"

#include <stdlib.h>

#define STRETCHES_KEPT 65536u

/* A smaller rest is rounding, or the hooks' own time. */
#define LEAST_REST_PARTS 200u

void add_to_sums(struct share_sums *sums, struct task_share share)
{
    uint32_t index = id_map_get(&sums->index_by_task, share.task);

    if (index == NO_INDEX) {
        index = (uint32_t)sums->list.count;
        id_map_put(&sums->index_by_task, share.task, index);
        LIST_ADD(sums->list)->task = share.task;
    }
    sums->list.items[index].runs += share.runs;
    sums->list.items[index].run_ns += share.run_ns;
}

uint64_t total_of_sums(const struct share_sums *sums)
{
    uint64_t total_ns = 0;

    for (size_t i = 0; i < sums->list.count; i++)
        total_ns += sums->list.items[i].run_ns;
    return total_ns;
}

void share_sums_free(struct share_sums *sums)
{
    free(sums->list.items);
    id_map_free(&sums->index_by_task);
    *sums = (struct share_sums){0};
}

void scale_sums(struct share_sums *sums, uint64_t total_ns)
{
    uint64_t before_ns = total_of_sums(sums);

    for (size_t i = 0; i < sums->list.count; i++) {
        struct task_share *share = &sums->list.items[i];

        /* One long run is still one. */
        share->runs = share->runs > 1 ? share_of(share->runs, total_ns, before_ns) : share->runs;
        share->run_ns = share_of(share->run_ns, total_ns, before_ns);
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct task_share *a = left;
    const struct task_share *b = right;

    return a->run_ns != b->run_ns ? RISING(b->run_ns, a->run_ns) : RISING(a->task, b->task);
}

void settle_shares(struct share_sums *sums, uint64_t whole_ns, uint32_t rest,
                   struct task_share shares[SHARES_KEPT])
{
    uint64_t total_ns = total_of_sums(sums);
    struct task_share others = {SHARE_OF_OTHERS, 0, 0};
    size_t count = 0;

    if (total_ns > whole_ns + whole_ns / LEAST_REST_PARTS)
        scale_sums(sums, whole_ns);
    else if (total_ns < whole_ns - whole_ns / LEAST_REST_PARTS)
        add_to_sums(sums, (struct task_share){rest, 0, whole_ns - total_ns});
    sort_items(sums->list.items, sums->list.count, sizeof *shares, largest_first);
    memset(shares, 0, SHARES_KEPT * sizeof *shares);
    for (size_t i = 0; i < sums->list.count; i++) {
        const struct task_share *share = &sums->list.items[i];

        if (count < SHARES_KEPT - 1 && share->run_ns != 0 &&
            (share->task < SHARE_OF_INTERRUPT || is_interrupt_share(share->task) ||
             share->run_ns > whole_ns / LEAST_REST_PARTS)) {
            shares[count++] = *share;
        } else {
            others.runs += share->runs;
            others.run_ns += share->run_ns;
        }
    }
    if (others.run_ns > whole_ns / LEAST_REST_PARTS)
        shares[count++] = others;
    sort_items(shares, count, sizeof *shares, largest_first);
    share_sums_free(sums);
}

void log_stretch(struct stretch_log *log, struct stretch stretch)
{
    if (log->list.count < STRETCHES_KEPT) {
        *LIST_ADD(log->list) = stretch;
    } else {
        log->list.items[log->oldest] = stretch;
        log->oldest = (log->oldest + 1) % STRETCHES_KEPT;
    }
}

struct share_sums sum_stretches(const struct stretch_log *log, uint32_t executor, uint32_t writer,
                                struct time_range range)
{
    struct share_sums sums = {0};

    for (size_t age = log->list.count; age-- > 0;) {
        const struct stretch *stretch = &log->list.items[(log->oldest + age) % log->list.count];
        uint64_t ns = overlap_with(range, stretch->start_ns, stretch->end_ns);

        if (stretch->end_ns < range.first_ns)
            break;
        if (ns != 0 && (stretch->executor == executor || stretch->writer == writer))
            add_to_sums(&sums, (struct task_share){
                                   stretch->task,
                                   stretch->is_first || stretch->start_ns < range.first_ns, ns});
    }
    return sums;
}
