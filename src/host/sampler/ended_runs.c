#include "host/sampler/ended_runs.h"

#include "host/util/text.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t watched_ns(const struct watch *watch, uint64_t ticks)
{
    uint32_t frequency = kymo_load(&watch->view.header->frequency);

    return frequency != 0 ? (uint64_t)((__uint128_t)ticks * 1000000000u / frequency) : 0;
}

static void add_run(const struct watch *watch, const struct kymo_holdup *run, ended_runs *runs)
{
    uint64_t end_ns = kymo_uptime_to_ns(run->end_uptime);
    uint64_t elapsed_ns = watched_ns(watch, run->ticks + run->preempted_ticks);

    *LIST_ADD(*runs) = (struct ended_run){{.executor = kymo_run_executor(run->key),
                                           .node = kymo_run_node(run->key),
                                           .start_ns = kymo_ticks_between(elapsed_ns, end_ns),
                                           .duration_ns = watched_ns(watch, run->ticks)},
                                          end_ns};
}

/* A run over the default threshold is in both tables, and is taken from that of the latest. */
static void take_table(struct run_cursor *cursor, const struct watch *watch, bool is_latest,
                       uint64_t stall_ns, ended_runs *runs)
{
    const struct kymo_region_view *view = &watch->view;
    enum kymo_holdup_kind kind = is_latest ? KYMO_RECENT_STALLS : KYMO_LONG_RUNS;
    uint64_t default_ticks = (uint64_t)view->header->frequency * KYMO_DEFAULT_STALL_MS / 1000;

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
        if ((run.ticks > default_ticks) == is_latest && watched_ns(watch, run.ticks) > stall_ns)
            add_run(watch, &run, runs);
    }
}

static int earliest_first(const void *left, const void *right)
{
    return RISING(((const struct ended_run *)left)->end_ns,
                  ((const struct ended_run *)right)->end_ns);
}

void take_ended_runs(struct run_cursor *cursor, const struct watch *watch, uint64_t stall_ns,
                     ended_runs *runs)
{
    if (kymo_load(&watch->view.header->holdups[KYMO_RECENT_STALLS].count) != 0)
        take_table(cursor, watch, true, stall_ns, runs);
    if (stall_ns < KYMO_DEFAULT_STALL_MS * UINT64_C(1000000))
        take_table(cursor, watch, false, stall_ns, runs);
    sort_items(runs->items, runs->count, sizeof *runs->items, earliest_first);
}

void run_cursor_free(struct run_cursor *cursor)
{
    free(cursor->versions[0].items);
    free(cursor->versions[1].items);
}

uint64_t latest_open_stall_ns(const struct watch *watch, uint64_t stall_ns)
{
    const struct kymo_region_view *view = &watch->view;
    struct kymo_anchor now = watch_clock(watch, KYMO_ENDING_WATCHED);
    uint64_t shortest_ns = UINT64_MAX;
    struct kymo_executor_reading run;

    for (uint32_t i = 0;
         i < kymo_bounded_count(&view->header->executor_count, view->shape.executors); i++) {
        uint64_t length_ns = kymo_read_executor(&view->executors[i], now.counter, &run) &&
                                     run.state.phase == KYMO_PHASE_RUNNING
                                 ? watched_ns(watch, run.open_ticks)
                                 : 0;

        if (length_ns > stall_ns && length_ns < shortest_ns)
            shortest_ns = length_ns;
    }
    return kymo_ticks_between(shortest_ns - stall_ns, kymo_uptime_to_ns(now.uptime));
}

uint64_t latest_ended_stall_ns(const struct watch *watch, uint64_t stall_ns)
{
    struct run_cursor cursor = {0};
    ended_runs runs = {0};

    take_ended_runs(&cursor, watch, stall_ns, &runs);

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
        if (kymo_note_number(&parser) != kind || kymo_note_number(&parser) != number)
            continue;
        *set = kymo_note_number(&parser);

        size_t name_size;
        const uint8_t *bytes = kymo_note_string(&parser, &name_size);

        free(name);
        name = parser.failed ? NULL : text_from_bytes(bytes, name_size);
    }
    return name;
}

char *watched_name(const struct watch *watch, enum kymo_note_kind kind, uint32_t number)
{
    uint64_t set = 0;
    char *plain = find_name(&watch->view, kind, number, &set);

    if (plain == NULL)
        return format_text("%s %" PRIu32, kind == KYMO_NOTE_NODE ? "node" : "executor", number);

    char *set_name = find_name(&watch->view, KYMO_NOTE_SET, set, &(uint64_t){0});
    char *name =
        set_name != NULL ? format_text("%s/%s", set_name, plain) : format_text("%s", plain);

    free(set_name);
    free(plain);
    return name;
}
