#include "host/analyse/delays.h"

#include <stdlib.h>

/* What the two dates of one moment usually differ by at most. */
#define CLOCKS_DIFFER_NS 2000u

static uint64_t end_of(const struct delay *delay)
{
    return delay->start_ns + delay->duration_ns;
}

static uint64_t start_of(const struct recording *recording, const struct holdup *holdup)
{
    return earlier_by(holdup->end_ns,
                      ticks_to_ns(recording, holdup->ticks + holdup->preempted_ticks));
}

static struct delay delay_from(struct findings *findings, const struct recording *recording,
                               const struct holdup *holdup, bool is_pass)
{
    const struct notes *notes = &recording->notes;
    struct delay delay = {
        .executor = holdup->executor,
        .start_ns = start_of(recording, holdup),
        .duration_ns = ticks_to_ns(recording, holdup->ticks),
        .runs = is_pass ? holdup->runs_in_pass : 0,
        .is_open = holdup->is_open,
        .task = is_pass ? NO_INDEX : holdup->node,
        .waker = is_pass || holdup->waker == KYMO_NO_NODE ? NO_INDEX : (uint32_t)holdup->waker,
        .is_estimate = !is_pass,
    };

    executor_row(findings, notes, holdup->executor);
    node_row(findings, notes, holdup->node);
    if (delay.waker != NO_INDEX)
        node_row(findings, notes, delay.waker);
    for (size_t i = 0; i < KYMO_FILLERS; i++) {
        const struct kymo_filler *filler = &holdup->fillers[i];

        node_row(findings, notes, filler->node);
        delay.fillers[i] =
            (struct filler){filler->node, filler->runs, ticks_to_ns(recording, filler->ticks)};
    }
    return delay;
}

/* The last pass of a copy may have ended during it, and then is in the table as well. */
static bool is_listed(const struct delays *delays, const struct delay *pass)
{
    for (size_t i = 0; i < delays->list.count; i++) {
        const struct delay *other = &delays->list.items[i];
        uint64_t middle = pass->start_ns + pass->duration_ns / 2;

        if (other->executor == pass->executor && other->start_ns < middle && middle < end_of(other))
            return true;
    }
    return false;
}

static void list_delays(struct delays *delays, struct findings *findings,
                        const struct recording *recording, enum kymo_holdup_kind kind)
{
    const struct noted_holdups *noted = &recording->notes.figures.holdups[kind];
    uint64_t open_count = 0;

    for (size_t i = noted->list.count; i-- > 0;) {
        struct delay delay =
            delay_from(findings, recording, &noted->list.items[i], kind == KYMO_LONG_PASSES);

        if (delay.duration_ns <= findings->stall_ns)
            break;
        if (kind == KYMO_LONG_PASSES && is_listed(delays, &delay))
            continue;
        open_count += delay.is_open;
        if (delays->count++ < DELAYS_KEPT)
            *LIST_ADD(delays->list) = delay;
    }
    if (findings->stall_ns == DEFAULT_STALL_NS &&
        findings->stall_ns < ticks_to_ns(recording, noted->floor_ticks) &&
        noted->default_count + open_count > delays->count)
        delays->count = noted->default_count + open_count;
}

static int earliest_first(const void *left, const void *right)
{
    return RISING(((const struct open_delay *)left)->delay->start_ns,
                  ((const struct open_delay *)right)->delay->start_ns);
}

void delays_init(struct delay_tracker *tracker, struct findings *findings,
                 const struct recording *recording)
{
    *tracker = (struct delay_tracker){0};
    list_delays(&findings->long_passes, findings, recording, KYMO_LONG_PASSES);
    list_delays(&findings->long_wakes, findings, recording, KYMO_LONG_WAITS);
    for (size_t i = 0; i < findings->long_wakes.list.count; i++)
        LIST_ADD(tracker->waits)->delay = &findings->long_wakes.list.items[i];
    sort_items(tracker->waits.items, tracker->waits.count, sizeof *tracker->waits.items,
               earliest_first);
}

/* Adds the part of `whole`, spread from `start_ns` to `end_ns`, that falls within the wait. */
static void add_part(struct open_delay *wait, struct filler whole, uint64_t start_ns,
                     uint64_t end_ns)
{
    uint64_t from = start_ns > wait->delay->start_ns ? start_ns : wait->delay->start_ns;
    uint64_t to = end_ns < end_of(wait->delay) ? end_ns : end_of(wait->delay);

    if (to <= from || whole.run_ns == 0)
        return;

    uint32_t index = id_map_get(&wait->filler_by_task, whole.task);
    __uint128_t inside = to - from;
    uint64_t span = end_ns - start_ns;

    if (index == NO_INDEX) {
        index = (uint32_t)wait->fillers.count;
        id_map_put(&wait->filler_by_task, whole.task, index);
        LIST_ADD(wait->fillers)->task = whole.task;
    }
    wait->fillers.items[index].runs += (uint64_t)((whole.runs * inside + span - 1) / span);
    wait->fillers.items[index].run_ns += (uint64_t)(whole.run_ns * inside / span);
}

static int largest_first(const void *left, const void *right)
{
    const struct filler *a = left;
    const struct filler *b = right;

    return a->run_ns != b->run_ns ? RISING(b->run_ns, a->run_ns) : RISING(a->task, b->task);
}

static void close_wait(struct open_delay *wait, bool keeps_fillers)
{
    sort_items(wait->fillers.items, wait->fillers.count, sizeof(struct filler), largest_first);
    for (size_t i = 0; keeps_fillers && i < KYMO_FILLERS && i < wait->fillers.count; i++)
        wait->delay->fillers[i] = wait->fillers.items[i];
    free(wait->fillers.items);
    id_map_free(&wait->filler_by_task);
    *wait = (struct open_delay){0};
}

static bool has_begun(const struct open_delay *wait, uint64_t ns)
{
    return wait->delay->start_ns < ns;
}

static void advance(struct delay_tracker *tracker, uint64_t ns)
{
    while (tracker->begun < tracker->waits.count &&
           has_begun(&tracker->waits.items[tracker->begun], ns))
        tracker->begun++;
    while (tracker->ended < tracker->begun && tracker->waits.items[tracker->ended].delay == NULL)
        tracker->ended++;
}

void delays_take_run(struct delay_tracker *tracker, const struct stall *run, uint64_t end_ns)
{
    advance(tracker, end_ns);
    for (size_t i = tracker->ended; i < tracker->begun; i++) {
        struct open_delay *wait = &tracker->waits.items[i];

        if (wait->delay != NULL && wait->delay->executor == run->executor)
            add_part(wait, (struct filler){run->task, 1, run->duration_ns}, run->start_ns, end_ns);
    }
}

void delays_take_begin(struct delay_tracker *tracker, uint32_t executor, uint32_t node, uint64_t ns,
                       uint64_t known_since_ns)
{
    advance(tracker, ns);
    for (size_t i = tracker->ended; i < tracker->begun; i++) {
        struct open_delay *wait = &tracker->waits.items[i];
        struct delay *delay = wait->delay;

        /* A note and an event date a moment a little differently, so go by the node as well. */
        if (delay == NULL || delay->executor != executor ||
            (node == delay->task ? ns + CLOCKS_DIFFER_NS < end_of(delay)
                                 : ns < end_of(delay) + SAME_MOMENT_NS))
            continue;
        delay->is_estimate = known_since_ns > delay->start_ns + CLOCKS_DIFFER_NS;
        close_wait(wait, !delay->is_estimate);
    }
}

/* From the long passes that overlap the wait, or with none, from the long runs. */
static void estimate_fillers(struct findings *findings, const struct recording *recording,
                             struct delay *delay)
{
    const struct noted_holdups *passes = &recording->notes.figures.holdups[KYMO_LONG_PASSES];
    const struct noted_holdups *runs = &recording->notes.figures.holdups[KYMO_LONG_RUNS];
    struct open_delay wait = {.delay = delay};

    for (size_t i = 0; i < passes->list.count; i++) {
        const struct holdup *noted = &passes->list.items[i];

        if (noted->executor != delay->executor)
            continue;

        struct delay pass = delay_from(findings, recording, noted, true);

        /* The pass in which the task ran goes on after the wait, with that task at least. */
        for (size_t place = 0; place < KYMO_FILLERS; place++) {
            if (pass.fillers[place].task != delay->task || pass.fillers[place].runs > 1 ||
                noted->end_ns + SAME_MOMENT_NS < end_of(delay))
                add_part(&wait, pass.fillers[place], pass.start_ns, noted->end_ns);
        }
    }
    for (size_t i = wait.fillers.count == 0 ? 0 : runs->list.count; i < runs->list.count; i++) {
        const struct holdup *run = &runs->list.items[i];

        node_row(findings, &recording->notes, run->node);
        if (run->executor == delay->executor)
            add_part(&wait, (struct filler){run->node, 1, ticks_to_ns(recording, run->ticks)},
                     start_of(recording, run), run->end_ns);
    }
    close_wait(&wait, true);
}

static void warn_if_incomplete(const struct findings *findings, const struct recording *recording,
                               enum kymo_holdup_kind kind, struct diagnostics *diagnostics)
{
    const struct noted_holdups *noted = &recording->notes.figures.holdups[kind];
    uint64_t floor_ns = ticks_to_ns(recording, noted->floor_ticks);

    if (noted->list.count != 0 && findings->stall_ns != DEFAULT_STALL_NS &&
        findings->stall_ns < floor_ns)
        warn_user(diagnostics, "%s shorter than %s are not all kept, so there may have been more",
                  kind == KYMO_LONG_PASSES ? "passes" : "wake delays",
                  duration_text(floor_ns).text);
}

void delays_finish(struct findings *findings, const struct recording *recording,
                   struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < findings->long_wakes.list.count; i++) {
        if (findings->long_wakes.list.items[i].is_estimate)
            estimate_fillers(findings, recording, &findings->long_wakes.list.items[i]);
    }
    warn_if_incomplete(findings, recording, KYMO_LONG_PASSES, diagnostics);
    warn_if_incomplete(findings, recording, KYMO_LONG_WAITS, diagnostics);
}

void delays_free(struct delay_tracker *tracker)
{
    for (size_t i = 0; i < tracker->waits.count; i++)
        close_wait(&tracker->waits.items[i], false);
    free(tracker->waits.items);
}
