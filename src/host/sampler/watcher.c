#include "host/sampler/watcher.h"

#include "format/monotonic.h"
#include "host/sampler/ended_runs.h"
#include "host/sampler/stall_sampler.h"
#include "host/sampler/stall_table.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_TELLING_NS 1000000000u
#define WAIT_MIN_NS 200000u

/* A program is busy for a while after it has been in runs for one part in so many of an idle look.
 */
#define BUSY_PARTS 20u
#define BUSY_NS 2000000000u

/* Finding names can hold up the samples, so an open stall is noted only once it has enough. */
#define FIRST_NOTING_NS 250000000u

/* Names can be slow to find, so a look spends only this long on them, unless too many wait. */
#define NAMING_NS 2000000u
#define UNTOLD_MAX 64u

/* An executor. */
struct post {
    /* Of the run that is open, if that is long enough. */
    struct inquiry *open;
    /* Of one that is over, and has not turned up as a stall. */
    struct inquiry *former;
    /* The region notes a run just before it ends it, so one can be settled and still look open. */
    uint64_t settled_since;
    uint64_t run_ticks;
};

struct watcher {
    struct target target;
    bool samples_between_runs;
    LIST(struct post) posts;
    struct run_cursor cursor;
    /* Stalls that have ended, oldest first. */
    LIST(struct inquiry *) untold;
    struct ledger ledger;
    /* Longer stalls are another watcher's. */
    uint64_t longest_ns;
    uint64_t busy_until_ns;
    bool has_news;
    uint64_t version;
};

struct audience {
    stall_listener *listener;
    void *context;
};

struct watcher *watcher_open(struct sampler *sampler, const struct watch *watch,
                             bool samples_between_runs)
{
    struct watcher *watcher = allocate(1, sizeof *watcher);

    watcher->target =
        (struct target){.sampler = sampler, .watch = watch, .map.files = &sampler->files};
    watcher->samples_between_runs = samples_between_runs;
    watcher->longest_ns = UINT64_MAX;
    return watcher;
}

void watcher_close(struct watcher *watcher)
{
    if (watcher == NULL)
        return;
    for (size_t i = 0; i < watcher->posts.count; i++) {
        inquiry_close(watcher->posts.items[i].open);
        inquiry_close(watcher->posts.items[i].former);
    }
    for (size_t i = 0; i < watcher->untold.count; i++)
        inquiry_close(watcher->untold.items[i]);
    free(watcher->posts.items);
    free(watcher->untold.items);
    run_cursor_free(&watcher->cursor);
    ledger_free(&watcher->ledger);
    code_map_free(&watcher->target.map);
    free(watcher);
}

static uint64_t threshold_of(const struct watcher *watcher)
{
    return watcher->target.sampler->stall_ns;
}

static void tell(const struct watch *watch, const struct noted_stall *stall,
                 struct audience audience)
{
    if (audience.listener == NULL)
        return;

    char *task = watched_name(watch, KYMO_NOTE_NODE, stall->node);
    char *executor = watched_name(watch, KYMO_NOTE_EXECUTOR, stall->executor);

    audience.listener(audience.context,
                      &(struct seen_stall){watch->process.pid, watch->process.name, task, executor,
                                           stall->executor, stall->start_ns, stall->duration_ns,
                                           (stall->flags & STALL_IS_OPEN) != 0, &stall->why});
    free(task);
    free(executor);
}

static void tell_open(struct inquiry *inquiry, struct audience audience)
{
    struct noted_stall stall = inquiry_verdict(inquiry);

    tell(inquiry->target->watch, &stall, audience);
    stall_stack_free(&stall.why.stack);
}

static void enter_in_ledger(struct watcher *watcher, struct ledger *ledger, struct inquiry *inquiry,
                            struct audience audience)
{
    if (inquiry->stall.duration_ns > watcher->longest_ns)
        return;

    struct noted_stall stall = inquiry_verdict(inquiry);

    tell(watcher->target.watch, &stall, audience);
    if (stall.why.stack.frames.count == 0 && (stall.flags & STALL_IS_BETWEEN_RUNS) == 0)
        ledger->obstacles |= inquiry->obstacles;
    ledger_add(ledger, stall);
}

static void tell_ended(struct watcher *watcher, uint64_t deadline_ns, struct audience audience)
{
    struct inquiry **untold = watcher->untold.items;

    while (watcher->untold.count > 0 &&
           (watcher->untold.count > UNTOLD_MAX || name_samples(&untold[0]->samples, deadline_ns))) {
        enter_in_ledger(watcher, &watcher->ledger, untold[0], audience);
        watcher->has_news = true;
        inquiry_close(untold[0]);
        memmove(untold, untold + 1, --watcher->untold.count * sizeof *untold);
    }
}

/* Takes over the inquiry, which is NULL for a stall that was not seen while it lasted. */
static void settle(struct watcher *watcher, struct inquiry *inquiry, const struct ended_run *run)
{
    if (inquiry != NULL)
        inquiry_halt(inquiry);
    else
        inquiry = allocate(1, sizeof *inquiry);
    inquiry->stall = run->stall;
    drop_samples_after(&inquiry->samples,
                       run->end_ns - (uint64_t)watcher->target.watch->clock_lead_ns);
    *LIST_ADD(watcher->untold) = inquiry;
}

/* Takes the inquiry out of its place if it is of that run. */
static struct inquiry *claim(struct inquiry **place, const struct noted_stall *run)
{
    struct inquiry *inquiry = *place;

    if (inquiry == NULL || !are_one_run(inquiry->stall.start_ns, inquiry->stall.duration_ns,
                                        run->start_ns, run->duration_ns))
        return NULL;
    *place = NULL;
    return inquiry;
}

static void settle_ended_runs(struct watcher *watcher)
{
    ended_runs runs = {0};

    take_ended_runs(&watcher->cursor, watcher->target.watch, threshold_of(watcher), &runs);
    for (size_t i = 0; i < runs.count; i++) {
        const struct noted_stall *run = &runs.items[i].stall;
        struct post *post =
            run->executor < watcher->posts.count ? &watcher->posts.items[run->executor] : NULL;
        struct inquiry *inquiry = post != NULL ? claim(&post->former, run) : NULL;

        if (post != NULL && inquiry == NULL && (inquiry = claim(&post->open, run)) != NULL)
            post->settled_since = inquiry->state.since;
        settle(watcher, inquiry, &runs.items[i]);
    }
    free(runs.items);
}

/* Under a low threshold, a stall can be too short for the region's table of the longest runs. */
static void settle_unlisted(struct watcher *watcher, struct post *post,
                            const struct kymo_executor_state *now)
{
    const struct inquiry *inquiry = post->former;
    struct ended_run run = {.stall = inquiry->stall};

    if (inquiry->state.phase != KYMO_PHASE_RUNNING || now->runs == inquiry->state.runs)
        return;
    if (now->runs == inquiry->state.runs + 1)
        run.stall.duration_ns =
            watched_ns(watcher->target.watch, now->run_ticks - inquiry->state.run_ticks);
    run.stall.flags = 0;
    run.end_ns = run.stall.start_ns + run.stall.duration_ns;
    if (run.stall.duration_ns > threshold_of(watcher))
        settle(watcher, claim(&post->former, &run.stall), &run);
}

static void retire(struct watcher *watcher, struct post *post,
                   const struct kymo_executor_state *now)
{
    inquiry_halt(post->open);
    /* First, as the run was noted before its end could be seen. */
    settle_ended_runs(watcher);
    if (post->open == NULL)
        return;
    inquiry_close(post->former);
    post->former = post->open;
    post->open = NULL;
    settle_unlisted(watcher, post, now);
}

/* Returns the nanoseconds until the executor needs another look. */
static uint64_t look_at(struct watcher *watcher, uint32_t index, struct kymo_anchor now)
{
    const struct watch *watch = watcher->target.watch;
    const struct kymo_executor_entry *entry = &watch->view.executors[index];
    struct post *post = &watcher->posts.items[index];
    struct kymo_executor_reading reading;
    const struct kymo_executor_state *state = &reading.state;

    if (entry->set == KYMO_SET_OF_SELF || !kymo_read_executor(entry, now.counter, &reading))
        return UINT64_MAX;

    bool is_between = state->phase == KYMO_PHASE_BETWEEN_RUNS && watcher->samples_between_runs;
    bool is_busy = state->phase == KYMO_PHASE_RUNNING || is_between;
    uint64_t length_ns = watched_ns(watch, reading.open_ticks);

    if (watched_ns(watch, state->run_ticks - post->run_ticks) >
        idle_look_ns(watcher->target.sampler) / BUSY_PARTS)
        watcher->busy_until_ns = kymo_uptime_to_ns(now.uptime) + BUSY_NS;
    post->run_ticks = state->run_ticks;
    if (post->open != NULL && (!is_busy || post->open->state.since != state->since))
        retire(watcher, post, state);
    if (!is_busy || post->settled_since == state->since)
        return UINT64_MAX;
    if (post->open == NULL && length_ns < suspect_ns(watcher->target.sampler))
        return watcher->target.sampler->pace_ns / 3 - length_ns;
    if (post->open == NULL)
        post->open = inquiry_open(&watcher->target, index, kymo_load(&entry->owner) - 1, state,
                                  kymo_uptime_to_ns(now.uptime) -
                                      watched_ns(watch, reading.open_ticks + reading.open_taken));
    post->open->state = *state;
    post->open->stall.node = state->node;
    post->open->stall.flags = STALL_IS_OPEN | (is_between ? STALL_IS_BETWEEN_RUNS : 0);
    if (!post->open->is_thread_gone)
        post->open->stall.duration_ns = length_ns;
    /* While it is preempted, its thread is in another executor's run. */
    return kymo_load_64(&entry->paused_at) == 0 ? inquiry_pursue(post->open) : UINT64_MAX;
}

static bool is_open_stall(const struct watcher *watcher, const struct inquiry *inquiry)
{
    return inquiry != NULL && inquiry->state.phase == KYMO_PHASE_RUNNING &&
           inquiry->stall.duration_ns > threshold_of(watcher);
}

static void tell_lasting(struct watcher *watcher, uint64_t deadline_ns, struct audience audience)
{
    for (size_t i = 0; audience.listener != NULL && i < watcher->posts.count; i++) {
        struct inquiry *inquiry = watcher->posts.items[i].open;

        if (!is_open_stall(watcher, inquiry) || inquiry->is_thread_gone ||
            inquiry->stall.duration_ns < FIRST_NOTING_NS ||
            !name_samples(&inquiry->samples, deadline_ns))
            continue;
        watcher->has_news = true;
        if (inquiry->stall.duration_ns < FIRST_TELLING_NS ||
            inquiry->stall.duration_ns < inquiry->tell_ns)
            continue;
        inquiry->tell_ns = FIRST_TELLING_NS;
        while (inquiry->tell_ns <= inquiry->stall.duration_ns && inquiry->tell_ns < INT64_MAX)
            inquiry->tell_ns *= 2;
        tell_open(inquiry, audience);
    }
}

uint64_t watcher_look(struct watcher *watcher, stall_listener *listener, void *context)
{
    const struct watch *watch = watcher->target.watch;
    const struct kymo_region_header *header = watch->view.header;
    struct kymo_anchor now = watch_clock(watch, KYMO_ENDING_WATCHED);
    uint64_t idle_ns = idle_look_ns(watcher->target.sampler);
    uint64_t wait_ns = idle_ns;

    LIST_EXTEND(watcher->posts,
                kymo_bounded_count(&header->executor_count, watch->view.shape.executors));
    for (uint32_t i = 0; i < watcher->posts.count && kymo_load(&header->ending) == 0; i++) {
        uint64_t wanted_ns = look_at(watcher, i, now);

        wait_ns = wanted_ns < wait_ns ? wanted_ns : wait_ns;
    }
    if (kymo_uptime_to_ns(now.uptime) < watcher->busy_until_ns && wait_ns > idle_ns / BUSY_LOOKS)
        wait_ns = idle_ns / BUSY_LOOKS;
    settle_ended_runs(watcher);

    uint64_t deadline_ns = monotonic_ns() + NAMING_NS;

    tell_ended(watcher, deadline_ns, (struct audience){listener, context});
    tell_lasting(watcher, deadline_ns, (struct audience){listener, context});
    if (watcher->untold.count != 0)
        return WAIT_MIN_NS;
    watcher->version += watcher->has_news;
    watcher->has_news = false;
    return wait_ns > WAIT_MIN_NS ? wait_ns : WAIT_MIN_NS;
}

uint64_t watcher_version(const struct watcher *watcher)
{
    return watcher->version;
}

void watcher_leave_stalls(struct watcher *watcher, uint64_t longer_than_ns)
{
    watcher->longest_ns = longer_than_ns;
}

void watcher_flush(struct watcher *watcher, stall_listener *listener, void *context)
{
    settle_ended_runs(watcher);
    tell_ended(watcher, UINT64_MAX, (struct audience){listener, context});
}

void watcher_tell_open(struct watcher *watcher, stall_listener *listener, void *context)
{
    for (size_t i = 0; i < watcher->posts.count; i++) {
        if (is_open_stall(watcher, watcher->posts.items[i].open))
            tell_open(watcher->posts.items[i].open, (struct audience){listener, context});
    }
}

void watcher_note(struct watcher *watcher, struct note_list *notes)
{
    struct ledger ledgers[2] = {watcher->ledger};

    for (size_t i = 0; i < watcher->posts.count; i++) {
        struct inquiry *inquiry = watcher->posts.items[i].open;

        if (is_open_stall(watcher, inquiry) && inquiry->stall.duration_ns >= FIRST_NOTING_NS)
            enter_in_ledger(watcher, &ledgers[1], inquiry, (struct audience){0});
    }
    ledger_write(ledgers, COUNT_OF(ledgers), threshold_of(watcher), notes);
    ledger_free(&ledgers[1]);
}

/* The agent puts a run in doubt as the program returns from main, after the last look. */
static void follow_doubt(const struct watcher *watcher, struct inquiry *inquiry)
{
    struct kymo_executor_reading reading;

    if (watcher->samples_between_runs &&
        kymo_read_executor(&watcher->target.watch->view.executors[inquiry->stall.executor], 0,
                           &reading) &&
        reading.state.since == inquiry->state.since &&
        reading.state.phase == KYMO_PHASE_BETWEEN_RUNS) {
        inquiry->state = reading.state;
        inquiry->stall.flags |= STALL_IS_BETWEEN_RUNS;
    }
}

void watcher_finish(struct watcher *watcher, const struct noted_stalls *others,
                    struct note_list *notes)
{
    watcher_flush(watcher, NULL, NULL);
    for (size_t i = 0; i < watcher->posts.count; i++) {
        struct inquiry *inquiry = watcher->posts.items[i].open;

        if (inquiry == NULL || inquiry->stall.duration_ns <= threshold_of(watcher))
            continue;
        inquiry_halt(inquiry);
        follow_doubt(watcher, inquiry);
        if (is_open_stall(watcher, inquiry) || is_last_of_its_thread(inquiry))
            enter_in_ledger(watcher, &watcher->ledger, inquiry, (struct audience){0});
    }

    struct ledger ledgers[2] = {watcher->ledger};

    if (others != NULL)
        ledgers[1] = (struct ledger){
            .worst = {others->stalls.items, others->stalls.count},
            .sums = {others->sums.items, others->sums.count},
            .obstacles = others->obstacles,
        };
    ledger_write(ledgers, COUNT_OF(ledgers),
                 threshold_of(watcher) < watcher->longest_ns ? threshold_of(watcher)
                                                             : watcher->longest_ns,
                 notes);
}
