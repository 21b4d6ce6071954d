/* Pairs wake-ups with the runs that they lead to. */
#include "host/profile/runs.h"

#include <stdlib.h>

#define PENDING_MAX 500000u
#define NOT_WOKEN UINT64_MAX

/* A task's end event does not name its set, so this many sets are searched. */
#define SETS_SEARCHED 16u

static uint64_t key_in_set(uint32_t set, uint64_t task_id)
{
    return task_id ^ (uint64_t)set << 48;
}

static uint64_t key_of(const struct wakes *wakes, uint32_t node, uint64_t task_id)
{
    const name_list *names = &wakes->analysis->recording->metadata.node_names;

    return key_in_set(node < names->count ? names->items[node].set : 0, task_id);
}

/* Removes and returns the key's pending wake-up. Its time is NOT_WOKEN if there is none. */
static struct pending_wake take_pending(struct wakes *wakes, uint64_t key)
{
    const struct pending_wake none = {key, NOT_WOKEN, 0};
    uint32_t index = id_map_get(&wakes->by_key, key);

    if (index == NO_INDEX)
        return none;

    struct pending_wake wake = wakes->pending.items[index];

    wakes->pending.items[index] = wakes->pending.items[--wakes->pending.count];
    id_map_put(&wakes->by_key, wakes->pending.items[index].key, index);
    id_map_remove(&wakes->by_key, key);
    /* The task may have run during a gap. */
    return has_gap_since(wakes->analysis, wake.ns) ? none : wake;
}

static void count_delay(struct wakes *wakes, uint32_t node, uint64_t delay_ns, uint64_t end_ns)
{
    struct profile *profile = &wakes->analysis->profile;
    struct task *task = &profile->tasks.items[node];

    if (node == KYMO_NODE_UNNAMED || uses_totals(profile, wakes->analysis->recording) ||
        !is_in_range(profile->range, end_ns))
        return;
    task->wakes++;
    task->wake_delay_ns += delay_ns;
    if (delay_ns > task->max_wake_delay_ns)
        task->max_wake_delay_ns = delay_ns;
    add_histograms(profile, task);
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
                     const struct event *event, struct attribution waker)
{
    struct analysis *analysis = wakes->analysis;

    if (analysis->timeline == NULL &&
        (uses_totals(&analysis->profile, analysis->recording) || node == KYMO_NODE_UNNAMED))
        return;

    uint64_t key = key_of(wakes, node, task_id);
    bool has_run = take_tied_begin(wakes, key, event);
    struct pending_wake first = take_pending(wakes, key);
    bool is_repeat = has_run || first.ns != NOT_WOKEN;
    uint64_t number = analysis->timeline != NULL
                          ? timeline_wake(analysis->timeline, waker, node, event->ns, is_repeat)
                          : 0;

    if (has_run) {
        count_delay(wakes, node, 0, event->ns);
        return;
    }
    if (wakes->pending.count == PENDING_MAX) {
        warn_user(analysis->diagnostics, "too many tasks waited at once to time them all");
        wakes_clear(wakes);
    }
    id_map_put(&wakes->by_key, key, wakes->pending.count);
    *LIST_ADD(wakes->pending) = is_repeat ? first : (struct pending_wake){key, event->ns, number};
}

uint64_t wakes_take_begin(struct wakes *wakes, uint32_t node, uint64_t task_id,
                          const struct event *event)
{
    uint64_t key = key_of(wakes, node, task_id);
    struct pending_wake wake = take_pending(wakes, key);

    if (wake.ns <= event->ns) {
        count_delay(wakes, node, event->ns - wake.ns, event->ns);
        return wake.number;
    }
    if (wakes->tied_ns != event->ns)
        wakes->tied_count = 0;
    wakes->tied_ns = event->ns;
    if (wakes->tied_count < TIED_BEGINS_MAX)
        wakes->tied[wakes->tied_count++] = (struct tied_begin){key, event->processor};
    return 0;
}

void wakes_take_task_end(struct wakes *wakes, uint64_t task_id)
{
    size_t sets = wakes->analysis->recording->metadata.set_names.count;

    for (uint32_t set = 0; set == 0 || (set < sets && set < SETS_SEARCHED); set++)
        take_pending(wakes, key_in_set(set, task_id));
}

void wakes_clear(struct wakes *wakes)
{
    free(wakes->pending.items);
    id_map_free(&wakes->by_key);
    *wakes = (struct wakes){.analysis = wakes->analysis};
}
