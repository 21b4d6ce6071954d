#include "host/analyse/wakes.h"

#include <stdlib.h>

#define PENDING_MAX 500000u
#define NOT_WOKEN UINT64_MAX

/* The event of a task's end does not say in which set it was. */
#define SETS_SEARCHED 16u

static uint64_t key_in_set(uint32_t set, uint64_t task_id)
{
    return task_id ^ (uint64_t)set << 48;
}

static uint64_t key_of(const struct wakes *wakes, uint32_t node, uint64_t task_id)
{
    const name_list *names = &wakes->analysis->recording->notes.node_names;

    return key_in_set(node < names->count ? names->items[node].set : 0, task_id);
}

/* Returns when it was woken, or NOT_WOKEN. */
static uint64_t take_pending(struct wakes *wakes, uint64_t key)
{
    uint32_t index = id_map_get(&wakes->by_key, key);

    if (index == NO_INDEX)
        return NOT_WOKEN;

    uint64_t ns = wakes->pending.items[index].ns;

    wakes->pending.items[index] = wakes->pending.items[--wakes->pending.count];
    id_map_put(&wakes->by_key, wakes->pending.items[index].key, index);
    id_map_remove(&wakes->by_key, key);
    /* It may have run where events were lost. */
    return has_gap_since(wakes->analysis, ns) ? NOT_WOKEN : ns;
}

static void count_delay(struct wakes *wakes, uint32_t node, uint64_t delay_ns)
{
    struct task *task = &wakes->analysis->findings.tasks.items[node];

    task->wakes++;
    task->wake_delay_ns += delay_ns;
    if (delay_ns > task->max_wake_delay_ns)
        task->max_wake_delay_ns = delay_ns;
    add_histograms(&wakes->analysis->findings, task);
    if (task->histograms != NULL)
        task->histograms->wake_delays[bucket_of_ns(delay_ns)]++;
}

/* Within one tick of a slow counter, a run can sort before its wake-up from another core. */
static bool take_tied_begin(struct wakes *wakes, uint64_t key, const struct event *wake)
{
    for (size_t i = 0; wakes->tied_ns == wake->ns && i < wakes->tied_count; i++) {
        if (wakes->tied[i].key == key && wakes->tied[i].ring != wake->processor) {
            wakes->tied[i] = wakes->tied[--wakes->tied_count];
            return true;
        }
    }
    return false;
}

void wakes_take_wake(struct wakes *wakes, uint32_t node, uint64_t task_id,
                     const struct event *event)
{
    const struct recording *recording = wakes->analysis->recording;

    if ((recording->notes.has_totals && !recording->is_live) || node == KYMO_NODE_UNNAMED)
        return;

    uint64_t key = key_of(wakes, node, task_id);

    if (take_tied_begin(wakes, key, event)) {
        count_delay(wakes, node, 0);
        return;
    }

    uint64_t first_ns = take_pending(wakes, key);

    if (wakes->pending.count == PENDING_MAX) {
        warn_user(wakes->analysis->diagnostics, "too many tasks waited at once to time them all");
        wakes_clear(wakes);
    }
    id_map_put(&wakes->by_key, key, wakes->pending.count);
    *LIST_ADD(wakes->pending) =
        (struct pending_wake){key, first_ns != NOT_WOKEN ? first_ns : event->ns};
}

void wakes_take_begin(struct wakes *wakes, uint32_t node, uint64_t task_id,
                      const struct event *event)
{
    uint64_t key = key_of(wakes, node, task_id);
    uint64_t woken_ns = wakes->pending.count != 0 ? take_pending(wakes, key) : NOT_WOKEN;

    if (woken_ns <= event->ns) {
        count_delay(wakes, node, event->ns - woken_ns);
        return;
    }
    if (wakes->tied_ns != event->ns)
        wakes->tied_count = 0;
    wakes->tied_ns = event->ns;
    if (wakes->tied_count < TIED_BEGINS_MAX)
        wakes->tied[wakes->tied_count++] = (struct tied_begin){key, event->processor};
}

void wakes_take_task_end(struct wakes *wakes, uint64_t task_id)
{
    size_t sets = wakes->analysis->recording->notes.set_names.count;

    for (uint32_t set = 0; set == 0 || (set < sets && set < SETS_SEARCHED); set++)
        take_pending(wakes, key_in_set(set, task_id));
}

void wakes_clear(struct wakes *wakes)
{
    free(wakes->pending.items);
    id_map_free(&wakes->by_key);
    *wakes = (struct wakes){.analysis = wakes->analysis};
}
