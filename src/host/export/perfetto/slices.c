/* A process's slices and events, as marks on its tracks. */
#include "host/export/perfetto/tracks.h"

#include "host/export/words.h"

#include <inttypes.h>
#include <stdlib.h>

#define KNOWN_VECTORS 4096u

struct slice_writer {
    struct tracks *tracks;
    struct packets *packets;
    const struct session *process;
    uint64_t runs;
};

static const struct task *task_at(const struct slice_writer *writer, uint32_t task)
{
    return &writer->tracks->profile->tasks.items[task];
}

/* Flow ids are global to the trace, but each process numbers its own wake-ups. */
static uint64_t flow_of(const struct slice_writer *writer, const struct slice *slice)
{
    return slice->wake != 0 ? (uint64_t)writer->process->position << 48 | slice->wake : 0;
}

static void describe_run(struct slice_writer *writer, const struct slice *run, struct mark *mark)
{
    const struct task *task = task_at(writer, run->owner.task);
    const char *reason = reason_name(run->run.reason);

    mark->category = task->is_idle ? CATEGORY_IDLE : CATEGORY_RUN;
    mark->known_name = known_text(writer->packets, TEXT_TASK, run->owner.task, task->name);
    mark->flow = flow_of(writer, run);
    if (run->run.own_ns != run->end_ns - run->start_ns)
        add_argument(mark, ARGUMENT_RUN_NS, FORM_NUMBER, run->run.own_ns);
    if (run->run.is_stall)
        add_argument(mark, ARGUMENT_STALL, FORM_FLAG, true);
    if (reason == NULL)
        return;
    add_argument(mark, ARGUMENT_TASK_ID, FORM_NUMBER, run->run.task_id);
    add_argument(mark, ARGUMENT_REASON, FORM_KNOWN_TEXT,
                 known_text(writer->packets, TEXT_REASON,
                            (uint32_t)earlier_of(run->run.reason, KYMO_REASONS), reason));
}

static void describe_call(struct slice_writer *writer, const struct slice *call, struct mark *mark)
{
    uint32_t function = call->call.function;

    if (find_text(writer->packets, TEXT_FUNCTION, function) == 0) {
        const struct frame *frame =
            symbols_frames(writer->process->symbols, call->call.code, ADDRESS_OF_FUNCTION)
                ->frames[0];
        bool has_both = frame->function != NULL && frame->file != NULL;

        if (has_both)
            known_text(writer->packets, TEXT_PLACE, function,
                       frame_text(&(struct frame){.file = frame->file, .line = frame->line}).text);
        known_text(writer->packets, TEXT_FUNCTION, function,
                   has_both ? frame->function : frame_text(frame).text);
    }
    mark->category = CATEGORY_FUNCTION;
    mark->known_name = find_text(writer->packets, TEXT_FUNCTION, function);
    if (find_text(writer->packets, TEXT_PLACE, function) != 0)
        add_argument(mark, ARGUMENT_AT, FORM_KNOWN_TEXT,
                     find_text(writer->packets, TEXT_PLACE, function));
}

static void describe_wake(struct slice_writer *writer, const struct slice *wake, struct mark *mark)
{
    mark->category = CATEGORY_WAKE;
    mark->flow = flow_of(writer, wake);
    mark->known_name = find_text(writer->packets, TEXT_WAKE, wake->woken_task);
    if (mark->known_name == 0) {
        char *name = format_text("wake %s", task_at(writer, wake->woken_task)->name);

        mark->known_name = known_text(writer->packets, TEXT_WAKE, wake->woken_task, name);
        free(name);
    }
}

static void write_begin(struct slice_writer *writer, const struct track *track,
                        const struct slice *slice, enum mark_type type)
{
    struct mark mark = {.type = type, .track = track->uuid, .ns = slice->start_ns};
    struct short_text name;

    switch (slice->kind) {
    case SLICE_RUN:
        describe_run(writer, slice, &mark);
        break;
    case SLICE_CALL:
        describe_call(writer, slice, &mark);
        break;
    case SLICE_WAKE:
        describe_wake(writer, slice, &mark);
        break;
    case SLICE_INTERRUPT:
        mark.category = CATEGORY_INTERRUPT;
        if (slice->interrupt.vector < KNOWN_VECTORS)
            mark.known_name =
                find_text(writer->packets, TEXT_INTERRUPT, (uint32_t)slice->interrupt.vector);
        if (mark.known_name == 0) {
            mark.name = interrupt_name(writer->process->profile, slice->interrupt.vector);
            if (slice->interrupt.vector < KNOWN_VECTORS)
                mark.known_name = known_text(writer->packets, TEXT_INTERRUPT,
                                             (uint32_t)slice->interrupt.vector, mark.name);
        }
        break;
    case SLICE_STATE:
        name = state_name(slice);
        mark.category = CATEGORY_STATE;
        mark.name = name.text;
        break;
    case SLICE_GAP:
        mark.category = CATEGORY_LOST;
        mark.name = "events lost";
        if (slice->lost != 0)
            add_argument(&mark, ARGUMENT_LOST_EVENTS, FORM_NUMBER, slice->lost);
        break;
    }
    if (slice->is_partial && slice->kind != SLICE_GAP)
        add_argument(&mark, ARGUMENT_PARTIAL, FORM_FLAG, true);
    write_mark(writer->packets, &mark);
}

/* Writes the begins that are held from `first` on, from the outside in. */
static void release(struct slice_writer *writer, struct track *track, size_t first)
{
    while (track->held.count > first)
        write_begin(writer, track, &track->held.items[--track->held.count], MARK_BEGIN);
    if (first == 0) {
        free(track->held.items);
        memset(&track->held, 0, sizeof track->held);
    }
}

/*
 * Perfetto sorts by time, and ties by place in the file. Inner slices come first, which is right
 * for their ends. So only a begin that may tie with that of a slice around it has to wait for that
 * one.
 */
static void write_nested(struct slice_writer *writer, struct track *track,
                         const struct slice *slice)
{
    size_t inside = track->held.count;

    while (inside > 0 && track->held.items[inside - 1].depth > slice->depth)
        inside--;

    bool is_first = inside == 0 || track->held.items[inside - 1].depth < slice->depth;

    if (slice->may_start_with_outer && is_first && slice->end_ns != slice->start_ns) {
        *LIST_ADD(track->held) = *slice;
    } else {
        write_begin(writer, track, slice, MARK_BEGIN);
        if (slice->end_ns != slice->start_ns)
            release(writer, track, inside);
    }
    write_mark(writer->packets,
               &(struct mark){.type = MARK_END, .track = track->uuid, .ns = slice->end_ns});
}

static void take_slice(void *context, const struct slice *slice)
{
    struct slice_writer *writer = context;
    struct tracks *tracks = writer->tracks;
    struct executor_tracks *executor = tracks_of_executor(tracks, slice->owner.executor);

    switch (slice->kind) {
    case SLICE_RUN:
        if (executor == NULL)
            break;
        writer->runs++;
        write_nested(writer, &executor->runs, slice);
        if (!task_at(writer, slice->owner.task)->is_idle)
            load_add(&executor->load, slice);
        break;
    case SLICE_INTERRUPT:
        write_nested(writer, run_track(tracks, slice->owner), slice);
        break;
    case SLICE_CALL:
        write_nested(writer, call_track(tracks, slice), slice);
        break;
    case SLICE_STATE:
        write_nested(writer, state_track(tracks, slice), slice);
        break;
    case SLICE_GAP:
        write_nested(writer, gap_track(tracks, slice->owner), slice);
        break;
    case SLICE_WAKE:
        write_begin(writer, run_track(tracks, slice->owner), slice, MARK_INSTANT);
        break;
    }
}

/* Other events are drawn as slices, or are only bookkeeping. */
static bool is_instant(const struct event *event)
{
    switch (event->role) {
    case ROLE_PLAIN:
    case ROLE_THREAD_BEGIN:
    case ROLE_THREAD_CREATE:
    case ROLE_THREAD_END:
    case ROLE_CLASSES_OFF:
    case ROLE_FATAL_SOURCE:
    case ROLE_FATAL_CODE:
        return true;
    default:
        return false;
    }
}

static void write_instant(struct slice_writer *writer, const struct event *event,
                          struct attribution owner)
{
    const struct recording *recording = writer->process->recording;
    struct mark mark = {
        .type = MARK_INSTANT,
        .track =
            (event->number >= KYMO_USER(0) ? run_track : system_event_track)(writer->tracks, owner)
                ->uuid,
        .ns = event->ns,
        .category = CATEGORY_EVENT,
        .known_name = known_text(writer->packets, TEXT_EVENT, event->number,
                                 event_name(recording, event->number)),
    };
    bool has_words =
        (event->traits & TRAIT_CODE) || is_migration(&writer->process->profile->target, event);
    char *detail = has_words ? event_detail(writer->process->profile, event,
                                            event_frame(writer->process, event))
                             : NULL;

    add_argument(&mark, ARGUMENT_DATA,
                 event->number >= KYMO_USER(0) && event->data <= INT64_MAX ? FORM_NUMBER
                                                                           : FORM_ADDRESS,
                 event->data);
    if (detail != NULL)
        add_text_argument(&mark, ARGUMENT_DETAIL, detail);
    write_mark(writer->packets, &mark);
    free(detail);
}

static bool take_events(void *context, const struct event *events,
                        const struct attribution *attributions, size_t count)
{
    struct slice_writer *writer = context;

    for (size_t i = 0; i < count; i++) {
        if (is_instant(&events[i]) && is_in_range(writer->process->range, events[i].ns))
            write_instant(writer, &events[i], attributions[i]);
    }
    return !writer->packets->has_failed;
}

bool write_slices(struct tracks *tracks, uint64_t *runs)
{
    struct slice_writer writer = {tracks, tracks->packets, tracks->process, 0};
    bool done = walk_slices(tracks->process, (struct slice_sink){take_slice, &writer}, take_events);

    for (uint32_t i = 0; i < tracks->profile->executors.count; i++) {
        release(&writer, &tracks->executors[i].runs, 0);
        if (tracks_of_executor(tracks, i) != NULL)
            load_finish(&tracks->executors[i].load);
    }
    for (size_t i = 0; i < tracks->threads.count; i++)
        release(&writer, &tracks->threads.items[i], 0);
    for (size_t i = 0; i < tracks->lanes.count; i++)
        release(&writer, &tracks->lanes.items[i], 0);
    release(&writer, &tracks->unowned, 0);
    *runs += writer.runs;
    return done;
}
