#include "host/sampler/ended_runs.h"

#include "host/region/note_list.h"

#include <inttypes.h>
#include <stdlib.h>

/* This is more than a region's tables hold. */
#define TAKEN_KEPT 2048u

uint64_t watched_ns(const struct watch *watch, uint64_t ticks)
{
    uint32_t frequency = kymo_load(&watch->view.header->frequency);

    return frequency != 0 ? (uint64_t)((__uint128_t)ticks * 1000000000u / frequency) : 0;
}

/* Returns false for a run that was taken from the other table. */
static bool mark_taken(struct run_cursor *cursor, const struct kymo_holdup *run)
{
    uint64_t key = hash_bytes(run->end_uptime, &run->key, sizeof run->key);

    if (id_map_get(&cursor->taken[0], key) != NO_INDEX ||
        id_map_get(&cursor->taken[1], key) != NO_INDEX)
        return false;
    if (cursor->taken[0].count == TAKEN_KEPT) {
        id_map_free(&cursor->taken[1]);
        cursor->taken[1] = cursor->taken[0];
        cursor->taken[0] = (struct id_map){0};
    }
    id_map_put(&cursor->taken[0], key, 0);
    return true;
}

static void add_run(const struct watch *watch, const struct kymo_holdup *run, run_list *runs)
{
    uint64_t end_ns = kymo_uptime_to_ns(run->end_uptime);
    uint64_t elapsed_ns = watched_ns(watch, run->ticks + run->preempted_ticks);

    *LIST_ADD(*runs) = (struct run){kymo_run_node(run->key), kymo_run_executor(run->key),
                                    kymo_ticks_between(elapsed_ns, end_ns), end_ns,
                                    .duration_ns = watched_ns(watch, run->ticks)};
}

static void take_table(struct run_cursor *cursor, const struct watch *watch, bool is_latest,
                       uint64_t threshold_ns, run_list *runs)
{
    const struct kymo_region_view *view = &watch->view;
    enum kymo_holdup_kind kind = is_latest ? KYMO_RECENT_STALLS : KYMO_LONG_RUNS;

    for (uint32_t i = 0; i < view->shape.holdups[kind]; i++) {
        uint32_t version = kymo_load_acquire(&kymo_holdup_at(view, kind, i)->version);
        struct kymo_holdup run;

        /* Slots are first filled in order. */
        if (version == 0 && !is_latest)
            return;
        LIST_EXTEND(cursor->versions[is_latest], (size_t)i + 1);

        uint32_t *seen = &cursor->versions[is_latest].items[i];

        if (version == *seen || !kymo_read_holdup(view, kind, i, &run) || run.version != version)
            continue;
        *seen = version;
        if (watched_ns(watch, run.ticks) > threshold_ns && mark_taken(cursor, &run))
            add_run(watch, &run, runs);
    }
}

static int earliest_first(const void *left, const void *right)
{
    return RISING(((const struct run *)left)->end_ns, ((const struct run *)right)->end_ns);
}

/* The table of the latest has only stalls over the default threshold, and many at once overflow it.
 */
run_list take_ended_runs(struct run_cursor *cursor, const struct watch *watch,
                         uint64_t threshold_ns)
{
    uint32_t count = kymo_load(&watch->view.header->holdups[KYMO_RECENT_STALLS].count);
    run_list runs = {0};

    if (count != 0)
        take_table(cursor, watch, true, threshold_ns, &runs);
    if (count != cursor->stall_count || threshold_ns < KYMO_DEFAULT_STALL_MS * UINT64_C(1000000))
        take_table(cursor, watch, false, threshold_ns, &runs);
    cursor->stall_count = count;
    sort_items(runs.items, runs.count, sizeof *runs.items, earliest_first);
    return runs;
}

void run_cursor_free(struct run_cursor *cursor)
{
    for (size_t i = 0; i < 2; i++) {
        free(cursor->versions[i].items);
        id_map_free(&cursor->taken[i]);
    }
}

uint64_t latest_open_stall_ns(const struct watch *watch, uint64_t threshold_ns)
{
    const struct kymo_region_view *view = &watch->view;
    struct kymo_anchor now = watch_clock(watch, KYMO_ENDING_WATCHED);
    uint64_t shortest_ns = UINT64_MAX;
    struct kymo_executor_reading run;

    for (uint32_t i = 0; i < count_executors(view); i++) {
        uint64_t length_ns = kymo_read_executor(&view->executors[i], now.counter, &run) &&
                                     run.state.phase == KYMO_PHASE_RUNNING
                                 ? watched_ns(watch, run.open_ticks)
                                 : 0;

        if (length_ns > threshold_ns && length_ns < shortest_ns &&
            !kymo_may_block(kymo_load(&view->executors[i].set)))
            shortest_ns = length_ns;
    }
    return kymo_ticks_between(shortest_ns - threshold_ns, kymo_uptime_to_ns(now.uptime));
}

uint64_t latest_ended_stall_ns(const struct watch *watch, uint64_t threshold_ns)
{
    struct run_cursor cursor = {0};
    run_list runs = take_ended_runs(&cursor, watch, threshold_ns);
    uint64_t end_ns = runs.count != 0 ? runs.items[runs.count - 1].end_ns : 0;

    run_cursor_free(&cursor);
    free(runs.items);
    return end_ns;
}

/* The latest name in the catalog, or NULL. */
static char *find_name(const struct kymo_region_view *view, enum kymo_note_kind kind,
                       uint64_t number, uint64_t *set)
{
    uint32_t size = kymo_bounded_count(&view->header->catalog_size, view->shape.catalog_bytes);
    char *name = NULL;
    struct kymo_note_parser parser;

    for (uint32_t at = 0; !(parser = kymo_catalog_note(view->catalog, size, &at)).failed;) {
        struct kymo_name_note note;

        if (kymo_note_number(&parser) != kind || !kymo_read_name_note(&parser, &note) ||
            note.number != number)
            continue;
        *set = note.set;
        free(name);
        name = note_text(note.name);
    }
    return name;
}

char *watched_task_name(const struct watch *watch, uint32_t node)
{
    uint64_t set = 0;
    char *plain = find_name(&watch->view, KYMO_NOTE_NODE, node, &set);

    if (plain == NULL)
        return format_text("node %" PRIu32, node);

    char *set_name = find_name(&watch->view, KYMO_NOTE_SET, set, &(uint64_t){0});
    char *name =
        set_name != NULL ? format_text("%s/%s", set_name, plain) : format_text("%s", plain);

    free(set_name);
    free(plain);
    return name;
}

char *watched_executor_name(const struct watch *watch, uint32_t executor)
{
    return find_name(&watch->view, KYMO_NOTE_EXECUTOR, executor, &(uint64_t){0});
}
