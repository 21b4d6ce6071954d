#include "host/sampler/watcher.h"

#include "format/monotonic.h"
#include "host/decode/metadata.h"
#include "host/sampler/ended_runs.h"
#include "host/sampler/outside/observer.h"
#include "host/sampler/outside/wait_code.h"
#include "host/sampler/stall_results.h"
#include "host/util/seccomp.h"
#include "host/util/time_range.h"

#include <stdlib.h>

#define MS UINT64_C(1000000)
#define PACE_MIN_NS MS
#define PACE_MAX_NS (3600000 * MS)
#define IDLE_LOOK_MAX_NS (90 * MS)
#define WAIT_MIN_NS (MS / 10)
#define NAMING_CHECK_NS (2 * MS)

/* A program counts as busy for a while after runs have taken this part of an idle look. */
#define BUSY_PARTS 20u
#define BUSY_NS (2000 * MS)

/* A stall that goes on is first named at the one length, and first announced at the other. */
#define FIRST_NAMING_NS (250 * MS)
#define FIRST_WARNING_NS (1000 * MS)

/* The report tells of this many long runs that were in doubt, besides each loop's last. */
#define DOUBTS_KEPT 16u

struct watched_executor {
    /* It samples the run that is open, if that is long enough. */
    struct stall_sampler *open;
    /* The latest result for that run, the job for the next, and the readings that this has. */
    struct stall result;
    struct naming_job *job;
    uint32_t job_readings;
    /* The run length at which the next live warning is due. */
    uint64_t warning_ns;

    /* It sampled a run that is over, and that has not turned up as a stall. */
    struct stall_sampler *previous;
    /* The region lists a run just before it ends it, so this one may still look open. */
    uint64_t ended_since;
    /* As of the latest look. */
    uint64_t run_ticks;
    uint64_t overhead_ticks;
};

struct watcher {
    struct sampled_process process;
    bool samples_between_runs;
    /* NULL unless the watch is a mirror. */
    struct observer *observer;
    LIST(struct watched_executor) executors;
    struct run_cursor cursor;
    struct stall_results results;
    uint64_t doubts;
    uint64_t busy_until_ns;
    bool has_stopped;
    uint64_t version;
    uint64_t named_until_ns;
};

struct sampler *sampler_open(uint64_t threshold_ns, bool forbids_breakpoints)
{
    struct sampler *sampler = allocate(1, sizeof *sampler);

    sampler->threshold_ns = threshold_ns;
    sampler->pace_ns = later_of(PACE_MIN_NS, earlier_of(threshold_ns, PACE_MAX_NS));
    sampler->forbids_breakpoints = forbids_breakpoints;
    sampler->perf = perf_access_open();
    sampler->may_get_robust_list = may_get_robust_list();
    sampler->wants_short_slice = sampler->perf.keeper < 0 && survives_seccomp(shorten_time_slice);
    sampler->naming = naming_thread_open();
    return sampler;
}

void sampler_close(struct sampler *sampler)
{
    if (sampler == NULL)
        return;
    naming_thread_close(sampler->naming);
    perf_access_close(sampler->perf);
    wait_cache_close(sampler->waits);
    code_files_free(&sampler->files);
    free(sampler);
}

uint64_t idle_look_ns(const struct sampler *sampler)
{
    return earlier_of(sampler->pace_ns / 10 * 9, IDLE_LOOK_MAX_NS);
}

struct watcher *watcher_open(struct sampler *sampler, const struct watch *watch,
                             struct watcher_options options)
{
    struct watcher *watcher = allocate(1, sizeof *watcher);

    /* This waits until now so that the watched command does not inherit it. */
    if (sampler->wants_short_slice)
        shorten_time_slice();
    sampler->wants_short_slice = false;
    *watcher = (struct watcher){
        .process = {sampler, watch, .map.files = &sampler->files},
        .samples_between_runs = options.samples_between_runs || watch->is_mirror,
        .results = stall_results_open(sampler, watch, options),
    };
    if (watch->is_mirror)
        watcher->observer = observer_open(&watcher->process, !options.is_new);
    return watcher;
}

static uint64_t threshold_of(const struct watcher *watcher)
{
    return watcher->process.sampler->threshold_ns;
}

/*
 * Makes the run's first `stall_ns` a stall, or if that is too short, leaves all of it in doubt.
 * Returns whether it is worth keeping.
 */
static bool settle(struct watcher *watcher, struct stall_sampler *sampler, uint64_t stall_ns)
{
    sampler->is_unbilled = stall_ns > threshold_of(watcher);
    sampler->state.phase = sampler->is_unbilled ? KYMO_PHASE_RUNNING : KYMO_PHASE_BETWEEN_RUNS;
    if (!sampler->is_unbilled)
        return watcher->doubts++ < DOUBTS_KEPT || watcher->has_stopped;
    sampler->run.is_open &= stall_ns == sampler->run.duration_ns;
    sampler->run.duration_ns = stall_ns;
    sampler->run.end_ns = sampler->run.start_ns + stall_ns;
    return true;
}

/* Takes over the sampler, whose run is as it is to be kept, unless it waited for its turn. */
static void submit(struct watcher *watcher, struct stall_sampler *sampler)
{
    if (is_between_runs(sampler) || !may_await_turn(sampler) ||
        settle(watcher, sampler, time_before_turn(sampler)))
        add_ended_run(&watcher->results, sampler);
    stall_sampler_close(sampler);
}

static void forget_result(struct watcher *watcher, struct watched_executor *executor)
{
    if (executor->job != NULL)
        discard_naming(&watcher->results, executor->job);
    executor->job = NULL;
    watcher->results.has_news |= executor->result.run.is_open;
    stall_free(&executor->result);
}

/* Gives the sampler of the open run, which the executor no longer has. */
static struct stall_sampler *detach_open(struct watcher *watcher, struct watched_executor *executor)
{
    struct stall_sampler *sampler = executor->open;

    stall_sampler_stop(sampler);
    forget_result(watcher, executor);
    *executor = (struct watched_executor){.previous = executor->previous,
                                          .ended_since = executor->ended_since,
                                          .run_ticks = executor->run_ticks,
                                          .overhead_ticks = executor->overhead_ticks};
    return sampler;
}

static void take_ended_stall(struct watcher *watcher, const struct run *run)
{
    struct watched_executor unknown = {0};
    struct watched_executor *executor = run->executor < watcher->executors.count
                                            ? &watcher->executors.items[run->executor]
                                            : &unknown;
    struct stall_sampler *sampler = executor->previous;

    if (sampler != NULL && is_same_run(&sampler->run, run)) {
        executor->previous = NULL;
    } else if (executor->open != NULL && is_same_run(&executor->open->run, run)) {
        sampler = detach_open(watcher, executor);
        executor->ended_since = sampler->state.since;
    } else {
        sampler = allocate(1, sizeof *sampler);
        sampler->process = &watcher->process;
    }
    sampler->run = *run;
    sampler->state.phase = KYMO_PHASE_RUNNING;
    submit(watcher, sampler);
}

static void take_ended_stalls(struct watcher *watcher)
{
    run_list runs =
        take_ended_runs(&watcher->cursor, watcher->process.watch, threshold_of(watcher));

    for (size_t i = 0; i < runs.count; i++)
        take_ended_stall(watcher, &runs.items[i]);
    free(runs.items);
}

/* Whether the thread has gone on to another of its executors since the run began. */
static bool has_moved_on(const struct kymo_region_view *view, const struct stall_sampler *sampler)
{
    const struct kymo_executor_entry *entries = view->executors;
    const struct kymo_executor_entry *own = &entries[sampler->run.executor];
    uint32_t count = count_executors(view);
    struct kymo_executor_reading reading;

    for (size_t i = 0; i < count; i++) {
        if (&entries[i] != own && entries[i].owner == own->owner &&
            kymo_read_executor(&entries[i], 0, &reading) &&
            reading.state.since + reading.state.taken > sampler->state.since + sampler->state.taken)
            return true;
    }
    return false;
}

/* Takes over the sampler of a run that the agent did not bill. `mark` is its executor's. */
static void take_doubtful_run(struct watcher *watcher, struct stall_sampler *sampler, uint64_t mark)
{
    bool is_long = sampler->run.duration_ns > threshold_of(watcher);
    uint64_t inside_ns = !is_long                  ? 0
                         : kymo_is_wait_site(mark) ? time_inside_loop(sampler, mark)
                         : !is_between_runs(sampler) && watcher->observer == NULL
                             ? time_inside_asyncio(sampler)
                             : 0;
    bool may_be_loop = is_long && !has_moved_on(&watcher->process.watch->view, sampler) &&
                       (sampler->state.runs != 0 || mark != 0);

    if ((inside_ns > threshold_of(watcher) || may_be_loop) && settle(watcher, sampler, inside_ns))
        submit(watcher, sampler);
    else
        stall_sampler_close(sampler);
}

/* `now` is the executor's state after the run that was open. */
static void end_open_run(struct watcher *watcher, struct watched_executor *executor,
                         const struct kymo_executor_state *now)
{
    const struct watch *watch = watcher->process.watch;

    stall_sampler_close(executor->previous);
    executor->previous = NULL;
    executor->previous = detach_open(watcher, executor);
    /* The region lists a stall before its end can be seen, so it is there by now. */
    take_ended_stalls(watcher);

    struct stall_sampler *sampler = executor->previous;

    if (sampler == NULL)
        return;

    struct run run = sampler->run;
    uint64_t billed_ns = watched_ns(watch, now->run_ticks - sampler->state.run_ticks);

    if (now->runs == sampler->state.runs || billed_ns < run.duration_ns / 2) {
        /* If the loop has had runs since, the mark is about the last of those. */
        bool has_end = now->phase == KYMO_PHASE_IDLE && kymo_is_wait_site(now->task) &&
                       now->runs == sampler->state.runs;

        if (!watcher->samples_between_runs)
            return;
        if (has_end ||
            (now->phase == KYMO_PHASE_IDLE && now->idle_ticks == sampler->state.idle_ticks))
            sampler->run.duration_ns = watched_ns(watch, now->since - sampler->state.since);
        sampler->run.end_ns = run.start_ns + sampler->run.duration_ns;
        sampler->run.is_open = false;
        executor->previous = NULL;
        take_doubtful_run(watcher, sampler, has_end ? now->task : 0);
        return;
    }
    /* Under a low threshold, a stall can be too short for the region's table of long runs. */
    if (now->runs == sampler->state.runs + 1)
        run.duration_ns = billed_ns;
    run.end_ns = run.start_ns + run.duration_ns;
    run.is_open = false;
    if (run.duration_ns > threshold_of(watcher) && !is_between_runs(sampler) &&
        run.duration_ns <= billed_ns)
        take_ended_stall(watcher, &run);
}

/* Tells of a loop's last run that began and ended between two looks, as on a starved machine. */
static void take_unseen_run(struct watcher *watcher, uint32_t index,
                            const struct kymo_executor_reading *reading, uint64_t now_ns)
{
    const struct watch *watch = watcher->process.watch;
    const struct kymo_executor_state *state = &reading->state;
    struct watched_executor *executor = &watcher->executors.items[index];
    uint64_t unbilled_ns =
        watched_ns(watch, kymo_ticks_between(executor->overhead_ticks, reading->overhead_ticks));
    uint64_t end_ns = now_ns - watched_ns(watch, reading->open_ticks);

    executor->overhead_ticks = reading->overhead_ticks;
    if (!watcher->samples_between_runs || unbilled_ns <= threshold_of(watcher) ||
        state->phase != KYMO_PHASE_IDLE || !kymo_is_wait_site(state->task) ||
        (executor->open != NULL && executor->open->state.runs == state->runs))
        return;

    struct stall_sampler *sampler = allocate(1, sizeof *sampler);

    *sampler = (struct stall_sampler){&watcher->process,
                                      {.executor = index,
                                       .task = state->node,
                                       .start_ns = end_ns - unbilled_ns,
                                       .end_ns = end_ns,
                                       .duration_ns = unbilled_ns},
                                      .state = *state};
    take_doubtful_run(watcher, sampler, state->task);
}

static bool is_open_stall(const struct watcher *watcher, const struct stall_sampler *sampler)
{
    return sampler != NULL && !is_between_runs(sampler) &&
           sampler->run.duration_ns > threshold_of(watcher) &&
           (!may_await_turn(sampler) || time_before_turn(sampler) == sampler->run.duration_ns);
}

/* Keeps the result of a stall that goes on current, and warns of it when that is due. */
static void follow_open_stall(struct watcher *watcher, struct watched_executor *executor)
{
    const struct stall_sampler *sampler = executor->open;

    if (executor->job != NULL && is_naming_done(executor->job)) {
        stall_free(&executor->result);
        executor->result = collect_stall(watcher->process.sampler->naming, executor->job);
        executor->job = NULL;
    }
    if (executor->job == NULL && executor->job_readings != sampler->readings + 1) {
        executor->job = stall_sampler_result(sampler);
        executor->job_readings = sampler->readings + 1;
    }
    if (!executor->result.run.is_open)
        return;
    executor->result.run = sampler->run;
    watcher->results.has_news = true;
    if (sampler->run.duration_ns < later_of(executor->warning_ns, FIRST_WARNING_NS))
        return;
    executor->warning_ns = FIRST_WARNING_NS;
    while (executor->warning_ns <= sampler->run.duration_ns && executor->warning_ns < INT64_MAX)
        executor->warning_ns *= 2;
    announce_stall(&watcher->results, &executor->result);
}

/* Returns the nanoseconds until the executor needs another look. */
static uint64_t look_at(struct watcher *watcher, uint32_t index, struct kymo_anchor now)
{
    const struct watch *watch = watcher->process.watch;
    const struct sampler *shared = watcher->process.sampler;
    const struct kymo_executor_entry *entry = &watch->view.executors[index];
    struct watched_executor *executor = &watcher->executors.items[index];
    struct kymo_executor_reading reading;
    const struct kymo_executor_state *state = &reading.state;

    if (entry->set == KYMO_SET_OF_SELF || entry->set == KYMO_SET_OF_BLOCKING ||
        !kymo_read_executor(entry, now.counter, &reading))
        return UINT64_MAX;

    bool is_busy = state->phase == KYMO_PHASE_RUNNING ||
                   (state->phase == KYMO_PHASE_BETWEEN_RUNS && watcher->samples_between_runs);
    uint64_t now_ns = kymo_uptime_to_ns(now.uptime);
    uint64_t length_ns = watched_ns(watch, reading.open_ticks);

    if (watched_ns(watch, state->run_ticks - executor->run_ticks) >
        idle_look_ns(shared) / BUSY_PARTS)
        watcher->busy_until_ns = now_ns + BUSY_NS;
    executor->run_ticks = state->run_ticks;
    take_unseen_run(watcher, index, &reading, now_ns);
    if (executor->open != NULL && (!is_busy || executor->open->state.since != state->since))
        end_open_run(watcher, executor, state);
    if (!is_busy || executor->ended_since == state->since)
        return UINT64_MAX;
    if (executor->open == NULL && length_ns < sampling_start_ns(shared))
        return shared->pace_ns / 3 - length_ns;
    if (executor->open == NULL)
        executor->open = stall_sampler_open(
            &watcher->process,
            (struct run){.executor = index,
                         .start_ns =
                             now_ns - watched_ns(watch, reading.open_ticks + reading.open_taken),
                         .is_open = true},
            kymo_load(&entry->owner) - 1);

    struct stall_sampler *sampler = executor->open;

    sampler->state = *state;
    sampler->run.task = state->node;
    if (sampler->is_thread_gone)
        return UINT64_MAX;
    sampler->run.duration_ns = length_ns;
    sampler->run.end_ns = now_ns;

    /* While it is preempted, its thread is in another executor's run. */
    uint64_t wait_ns =
        kymo_load_64(&entry->paused_at) == 0 ? stall_sampler_step(sampler) : UINT64_MAX;

    if (is_open_stall(watcher, sampler) && length_ns >= FIRST_NAMING_NS)
        follow_open_stall(watcher, executor);
    else if (executor->job != NULL || executor->result.run.is_open)
        forget_result(watcher, executor);
    return executor->job != NULL && !executor->result.run.is_open
               ? earlier_of(wait_ns, NAMING_CHECK_NS)
               : wait_ns;
}

uint64_t watcher_look(struct watcher *watcher)
{
    const struct watch *watch = watcher->process.watch;
    const struct kymo_region_header *header = watch->view.header;
    uint64_t idle_ns = idle_look_ns(watcher->process.sampler);

    if (watcher->has_stopped)
        return idle_ns;

    uint64_t observed_ns =
        watcher->observer != NULL ? observer_look(watcher->observer) : UINT64_MAX;
    uint64_t wait_ns = earlier_of(idle_ns, observed_ns);
    struct kymo_anchor now = watch_clock(watch, KYMO_ENDING_WATCHED);

    if (watcher->observer != NULL && observed_ns == UINT64_MAX)
        return idle_ns;
    read_time_of_day(&watcher->results);
    LIST_EXTEND(watcher->executors, count_executors(&watch->view));
    for (uint32_t i = 0; i < watcher->executors.count && kymo_load(&header->ending) == 0; i++)
        wait_ns = earlier_of(wait_ns, look_at(watcher, i, now));
    if (kymo_uptime_to_ns(now.uptime) < watcher->busy_until_ns)
        wait_ns = earlier_of(wait_ns, idle_ns / BUSY_LOOKS);
    take_ended_stalls(watcher);
    collect_named_stalls(&watcher->results, false);
    if (watcher->results.pending.count != 0) {
        wait_ns = earlier_of(wait_ns, NAMING_CHECK_NS);
    } else {
        watcher->version += watcher->results.has_news;
        watcher->results.has_news = false;
        watcher->named_until_ns = kymo_uptime_to_ns(now.uptime);
    }
    return later_of(wait_ns, WAIT_MIN_NS);
}

uint64_t watcher_version(const struct watcher *watcher)
{
    return watcher->version;
}

uint64_t watcher_named_until_ns(const struct watcher *watcher)
{
    return watcher->named_until_ns;
}

bool watcher_lacks_stack(const struct watcher *watcher)
{
    for (size_t i = 0; i < watcher->executors.count; i++) {
        const struct stall_sampler *sampler = watcher->executors.items[i].open;

        if (is_open_stall(watcher, sampler) && sampler->samples.taken == 0)
            return true;
    }
    return false;
}

void watcher_copy_recent(const struct watcher *watcher, stall_list *stalls)
{
    for (size_t i = 0; i < watcher->results.recent.count; i++)
        *LIST_ADD(*stalls) = stall_copy(&watcher->results.recent.items[i]);
    for (size_t i = 0; i < watcher->executors.count; i++) {
        if (watcher->executors.items[i].result.run.is_open)
            *LIST_ADD(*stalls) = stall_copy(&watcher->executors.items[i].result);
    }
}

/* Adds the notes of its own table and another, and those that place them in the world. */
static void write_notes_with(const struct watcher *watcher, const struct stall_table *other,
                             struct note_list *notes)
{
    note_host_and_clocks(&watcher->results, notes);
    if (watcher->observer != NULL)
        observer_note(watcher->observer, notes);
    write_stall_tables((struct stall_table[]){watcher->results.table, *other}, 2, notes);
}

void watcher_note(const struct watcher *watcher, struct note_list *notes)
{
    struct stall_table open = {0};

    for (size_t i = 0; i < watcher->executors.count; i++) {
        const struct watched_executor *executor = &watcher->executors.items[i];

        if (!executor->result.run.is_open)
            continue;
        stall_table_add(&open, &executor->result);
        open.stack_problems |= relevant_problems(&executor->result, executor->open->problems);
    }
    write_notes_with(watcher, &open, notes);
    stall_table_free(&open);
}

/* Settles the run that was open at the end. */
static void take_last_run(struct watcher *watcher, uint32_t index)
{
    struct watched_executor *executor = &watcher->executors.items[index];
    const struct watch *watch = watcher->process.watch;
    struct kymo_anchor now = watch_clock(watch, KYMO_ENDING_WATCHED);
    struct kymo_executor_reading reading;
    bool is_read = watcher->samples_between_runs &&
                   kymo_read_executor(&watch->view.executors[index], now.counter, &reading);

    if (is_read)
        take_unseen_run(watcher, index, &reading, kymo_uptime_to_ns(now.uptime));
    if (executor->open == NULL)
        return;
    /* The agent may have ended the run, or put it in doubt, since the latest look. */
    if (is_read) {
        if (reading.state.since != executor->open->state.since) {
            end_open_run(watcher, executor, &reading.state);
            return;
        }
        executor->open->state = reading.state;
    }

    struct stall_sampler *sampler = detach_open(watcher, executor);

    if (is_between_runs(sampler))
        take_doubtful_run(watcher, sampler, sampler->state.task);
    else if (sampler->run.duration_ns > threshold_of(watcher))
        submit(watcher, sampler);
    else
        stall_sampler_close(sampler);
}

bool watcher_stop(struct watcher *watcher, bool waits)
{
    observer_stop(watcher->observer);
    if (!watcher->has_stopped) {
        take_ended_stalls(watcher);
        watcher->has_stopped = true;
        LIST_EXTEND(watcher->executors, count_executors(&watcher->process.watch->view));
        for (uint32_t i = 0; i < watcher->executors.count; i++)
            take_last_run(watcher, i);
    }
    collect_named_stalls(&watcher->results, waits);
    return watcher->results.pending.count == 0;
}

void watcher_finish(struct watcher *watcher, const struct stall_table *others,
                    struct note_list *notes)
{
    watcher_stop(watcher, true);
    write_notes_with(watcher, others != NULL ? others : &(struct stall_table){0}, notes);
}

void watcher_close(struct watcher *watcher)
{
    if (watcher == NULL)
        return;
    for (size_t i = 0; i < watcher->executors.count; i++) {
        if (watcher->executors.items[i].open != NULL)
            stall_sampler_close(detach_open(watcher, &watcher->executors.items[i]));
        stall_sampler_close(watcher->executors.items[i].previous);
    }
    stall_results_close(&watcher->results);
    free(watcher->executors.items);
    run_cursor_free(&watcher->cursor);
    observer_close(watcher->observer);
    close_interpreter(&watcher->process);
    raw_frames_free(&watcher->process.awaited_frames);
    for (size_t i = 0; i < COUNT_OF(watcher->process.peers); i++)
        peer_search_release(watcher->process.peers[i]);
    code_map_free(&watcher->process.map);
    free(watcher);
}
