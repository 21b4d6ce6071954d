/* Finds where each task that is woken will run. A wake-up does not say, and CTF needs it. */
#include "host/export/ctf/events.h"

#include "host/util/files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define PAGE_WAKES 4096u

/* An executor plus one, or 0. */
typedef uint16_t target;

struct node_target {
    bool is_woken;
    target latest;
};

struct wake_targets {
    struct diagnostics *diagnostics;
    LIST(struct node_target) nodes;
    bool has_wakes;
    uint64_t next;
    /* Opened once a second page is needed. */
    int spill;
    uint64_t page;
    target in_page[PAGE_WAKES];
};

static struct node_target *node_of(struct wake_targets *targets, uint32_t node)
{
    if (node >= targets->nodes.count)
        LIST_EXTEND(targets->nodes, (size_t)node + 1);
    return &targets->nodes.items[node];
}

static void spill(struct wake_targets *targets, const target *items, size_t count, uint64_t wake)
{
    if (targets->spill < 0 && targets->diagnostics->error == NULL)
        targets->spill = open_spill_file(targets->diagnostics);
    if (targets->diagnostics->error == NULL)
        write_spill(targets->spill, items, count * sizeof *items, wake * sizeof *items,
                    targets->diagnostics);
}

static void turn_to(struct wake_targets *targets, uint64_t page)
{
    spill(targets, targets->in_page, PAGE_WAKES, targets->page * PAGE_WAKES);
    memset(targets->in_page, 0, sizeof targets->in_page);
    targets->page = page;
    if (targets->spill >= 0 && read_at(targets->spill, targets->in_page, sizeof targets->in_page,
                                       page * sizeof targets->in_page) < 0)
        fail_with(targets->diagnostics, "cannot read a temporary file: %s", strerror(errno));
}

static void take_slice(void *context, const struct slice *slice)
{
    struct wake_targets *targets = context;
    target executor = (target)(slice->owner.executor + 1);

    if (slice->kind == SLICE_WAKE)
        targets->has_wakes = node_of(targets, slice->woken_task)->is_woken = true;
    if (slice->kind != SLICE_RUN)
        return;
    node_of(targets, slice->owner.task)->latest = executor;
    if (slice->wake == 0)
        return;
    if (slice->wake / PAGE_WAKES > targets->page)
        turn_to(targets, slice->wake / PAGE_WAKES);
    if (slice->wake / PAGE_WAKES == targets->page)
        targets->in_page[slice->wake % PAGE_WAKES] = executor;
    else
        spill(targets, &executor, 1, slice->wake);
}

struct wake_targets *find_wake_targets(const struct session *process)
{
    const struct metadata *metadata = &process->recording->metadata;

    /* The agent records no wake-ups, and may record thousands of processes. */
    if (metadata->process.exit.had_agent)
        return NULL;

    struct wake_targets *targets = allocate(1, sizeof *targets);

    targets->diagnostics = process->diagnostics;
    targets->spill = -1;
    for (size_t i = 0; i < metadata->figures.nodes.count; i++) {
        const struct kymo_node_totals_note *totals = &metadata->figures.nodes.items[i];

        node_of(targets, totals->node)->is_woken |= totals->wakes != 0;
        targets->has_wakes |= totals->wakes != 0;
    }
    if (walk_slices(process, (struct slice_sink){take_slice, targets}, NULL) && targets->has_wakes)
        return targets;
    wake_targets_free(targets);
    return NULL;
}

void wake_targets_free(struct wake_targets *targets)
{
    if (targets == NULL)
        return;
    if (targets->spill >= 0)
        close(targets->spill);
    free(targets->nodes.items);
    free(targets);
}

bool is_ever_woken(const struct wake_targets *targets, uint32_t node)
{
    return targets != NULL && node < targets->nodes.count && targets->nodes.items[node].is_woken;
}

uint32_t next_wake_target(struct wake_targets *targets, uint32_t node)
{
    if (targets == NULL)
        return NO_INDEX;
    if (++targets->next / PAGE_WAKES != targets->page)
        turn_to(targets, targets->next / PAGE_WAKES);

    target found = targets->in_page[targets->next % PAGE_WAKES];

    return (uint32_t)(found != 0 ? found : node_of(targets, node)->latest) - 1;
}
