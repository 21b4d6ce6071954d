/* The totals, for the program's own use. */
#include "core/catalog.h"
#include "core/errors.h"
#include "core/totals.h"

#include <kymo/figures.h>

#if KYMO_WITH_ACCOUNTING

#define NS_PER_SECOND UINT64_C(1000000000)
#define INTERRUPTED_TRIES 8u

static uint64_t ticks_to_ns(const struct kymo_recorder *recorder, uint64_t ticks)
{
    return kymo_ticks_to(NS_PER_SECOND, ticks, kymo_fixed(recorder)->frequency);
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static int check_call(const struct kymo_recorder *recorder, const void *handle, const void *out,
                      bool is_known_size)
{
    if (handle == NULL || out == NULL || !is_known_size)
        return -KYMO_EINVAL;
    return recorder != NULL ? 0 : -KYMO_ENODATA;
}

static uint32_t executors_of(const struct kymo_recorder *recorder, const kymo_node *node)
{
    if (kymo_handle_index(node) >= kymo_fixed(recorder)->node_capacity)
        return 0;
    return kymo_bounded_count(&kymo_view(recorder)->header->executor_count,
                              kymo_view(recorder)->shape.executors);
}

static bool read_runs(const struct kymo_cell *cell, struct kymo_run_totals *runs)
{
    return kymo_read_committed(&cell->version, cell->copies, runs, sizeof *runs);
}

int kymo_node_read(const kymo_node *node, struct kymo_node_figures *out, size_t size)
{
    const struct kymo_recorder *recorder = kymo_running();
    int result = check_call(recorder, node, out, size == sizeof *out);
    struct kymo_run_totals all = {0};
    struct kymo_wake_totals all_wakes = {0};

    if (result != 0)
        return result;
    for (uint32_t executor = executors_of(recorder, node); executor-- > 0;) {
        const struct kymo_cell *cell =
            kymo_cell_if_any(recorder, executor, kymo_handle_index(node));
        struct kymo_run_totals runs;
        struct kymo_wake_totals wakes;

        if (cell == NULL)
            continue;
        if (!read_runs(cell, &runs) ||
            !kymo_read_committed(&cell->wake_version, cell->wake_copies, &wakes, sizeof wakes))
            return -KYMO_EAGAIN;
        all.runs += runs.runs;
        all.run_ticks += runs.run_ticks;
        if (runs.max_run_ticks > all.max_run_ticks ||
            (runs.max_run_ticks == all.max_run_ticks &&
             runs.max_run_end_uptime < all.max_run_end_uptime))
            all.max_run_end_uptime = runs.max_run_end_uptime;
        all.max_run_ticks = larger(all.max_run_ticks, runs.max_run_ticks);
        all_wakes.wakes += wakes.wakes;
        all_wakes.ticks += wakes.ticks;
        all_wakes.max_ticks = larger(all_wakes.max_ticks, wakes.max_ticks);
    }
    *out = (struct kymo_node_figures){
        .runs = all.runs,
        .run_ns = ticks_to_ns(recorder, all.run_ticks),
        .max_run_ns = ticks_to_ns(recorder, all.max_run_ticks),
        .max_run_end_ns = kymo_uptime_to_ns(all.max_run_end_uptime),
        .wakes = all_wakes.wakes,
        .wake_delay_ns = ticks_to_ns(recorder, all_wakes.ticks),
        .max_wake_delay_ns = ticks_to_ns(recorder, all_wakes.max_ticks),
    };
    return 0;
}

int kymo_node_read_histograms(const kymo_node *node, struct kymo_node_histograms *out, size_t size)
{
    const struct kymo_recorder *recorder = kymo_running();
    int result = check_call(recorder, node, out, size == sizeof *out);

    if (result != 0 || kymo_view(recorder)->histograms == NULL)
        return result != 0 ? result : -KYMO_ENODATA;
    __builtin_memset(out, 0, sizeof *out);
    for (uint32_t executor = executors_of(recorder, node); executor-- > 0;) {
        const struct kymo_cell *cell =
            kymo_cell_if_any(recorder, executor, kymo_handle_index(node));

        for (uint32_t i = 0; cell != NULL && i < KYMO_HISTOGRAM_BUCKETS; i++) {
            const struct kymo_node_histograms *counts =
                &kymo_view(recorder)->histograms[cell - kymo_view(recorder)->cells];

            out->run_lengths[i] += kymo_load_64(&counts->run_lengths[i]);
            out->wake_delays[i] += kymo_load_64(&counts->wake_delays[i]);
        }
    }
    return 0;
}

static int read_executor(const struct kymo_recorder *recorder, const kymo_executor *handle,
                         uint32_t *index, struct kymo_executor_reading *reading)
{
    *index = kymo_is_shared_executor(kymo_handle_index(handle))
                 ? recorder->registered.shared_executor - 1
                 : kymo_handle_index(handle);
    if (*index >= kymo_view(recorder)->shape.executors)
        return -KYMO_EINVAL;

    const struct kymo_executor_entry *entry = &kymo_view(recorder)->executors[*index];

    /*
     * Try again if an interrupt ends after the counter is read, since its time would be subtracted
     * from a period that it was not in.
     */
    for (unsigned tries = 1;; tries++) {
        uint64_t taken = kymo_load_64(&entry->taken);

        kymo_order_for_handlers();
        if (!kymo_read_executor(entry, kymo_port_counter(), reading))
            return -KYMO_EAGAIN;
        if (kymo_load_64(&entry->taken) == taken || tries == INTERRUPTED_TRIES)
            return 0;
    }
}

static uint64_t open_ticks_in(const struct kymo_executor_reading *reading, enum kymo_phase phase)
{
    return reading->state.phase == phase ? reading->open_ticks : 0;
}

int kymo_executor_read(const kymo_executor *executor, struct kymo_executor_figures *out,
                       size_t size)
{
    const struct kymo_recorder *recorder = kymo_running();
    int result = check_call(recorder, executor, out, size == sizeof *out);
    struct kymo_executor_reading now;
    struct kymo_run_totals unnamed = {0};
    uint32_t index;

    if (result != 0 || (result = read_executor(recorder, executor, &index, &now)) != 0)
        return result;

    const struct kymo_cell *cell = kymo_cell_if_any(recorder, index, KYMO_NODE_UNNAMED);
    uint64_t open_run = open_ticks_in(&now, KYMO_PHASE_RUNNING);
    uint64_t run_ticks = now.state.run_ticks + open_run;

    if (cell != NULL && !read_runs(cell, &unnamed))
        return -KYMO_EAGAIN;
    /* The cell is read after the state, so it may already include the open run. */
    if (now.state.node == KYMO_NODE_UNNAMED && unnamed.last_run <= now.state.runs)
        unnamed.run_ticks += open_run;
    *out = (struct kymo_executor_figures){
        .idle_ns =
            ticks_to_ns(recorder, now.state.idle_ticks + open_ticks_in(&now, KYMO_PHASE_IDLE)),
        .run_ns = ticks_to_ns(recorder, run_ticks),
        .interrupt_ns = ticks_to_ns(recorder, now.state.taken + now.open_taken),
        .overhead_ns = ticks_to_ns(recorder, now.overhead_ticks +
                                                 open_ticks_in(&now, KYMO_PHASE_BETWEEN_RUNS)),
        .unnamed_ns =
            ticks_to_ns(recorder, unnamed.run_ticks < run_ticks ? unnamed.run_ticks : run_ticks),
        .runs = now.state.runs + (now.state.phase == KYMO_PHASE_RUNNING),
        .passes = kymo_load_64(&kymo_view(recorder)->executors[index].passes),
    };
    out->window_ns = out->idle_ns + out->run_ns + out->interrupt_ns + out->overhead_ns;
    return 0;
}

static int read_task(const kymo_executor *executor, bool has_threshold, uint64_t threshold_ns,
                     struct kymo_running_task *out, size_t size)
{
    const struct kymo_recorder *recorder = kymo_running();
    int result = check_call(recorder, executor, out, size == sizeof *out);
    struct kymo_executor_reading now;
    uint32_t index;

    if (result != 0 || (result = read_executor(recorder, executor, &index, &now)) != 0)
        return result;

    uint64_t running_ns = ticks_to_ns(recorder, now.open_ticks);

    if (now.state.phase != KYMO_PHASE_RUNNING || (has_threshold && running_ns <= threshold_ns))
        return -KYMO_ESRCH;
    *out = (struct kymo_running_task){(uintptr_t)now.state.task,
                                      kymo_handle(kymo_handle_set(executor), now.state.node),
                                      running_ns};
    return 0;
}

int kymo_current_task(const kymo_executor *executor, struct kymo_running_task *out, size_t size)
{
    return read_task(executor, false, 0, out, size);
}

int kymo_stalled_task(const kymo_executor *executor, uint64_t threshold_ns,
                      struct kymo_running_task *out, size_t size)
{
    return read_task(executor, true, threshold_ns, out, size);
}

#endif
