/* The end of an image: dating it, and the notes that only the command can add. */
#include "host/base/text.h"
#include "host/run/image.h"
#include "host/source/usage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_in_run(const struct kymo_region_view *view)
{
    struct kymo_executor_reading reading;

    for (uint32_t i = 0; i < count_executors(view); i++) {
        if (kymo_read_executor(&view->executors[i], 0, &reading) &&
            reading.state.phase == KYMO_PHASE_RUNNING)
            return true;
    }
    return false;
}

static struct kymo_anchor date_end(const struct kymo_freeze_plan *plan)
{
    const struct image *image = plan->context;
    const struct kymo_region_view *view = &image->watch.view;

    /* A process is buried as soon as it is gone, but can outlast its recorder for long. */
    bool has_outlasted = image->ending == KYMO_ENDING_REPLACED ||
                         (image->ending == KYMO_ENDING_CLOSED && !is_agents(image));

    if (is_live_ending(plan->ending) || (!has_outlasted && !has_crashed(view) && !is_in_run(view)))
        return watch_clock(&image->watch, KYMO_ENDING_WATCHED);

    struct kymo_anchor sign = watch_clock(&image->watch, KYMO_ENDING_DEAD);

    /* After a crash, it may have been writing its core. */
    return has_crashed(view) || sign.counter > image->last_seen.counter ? sign : image->last_seen;
}

static void note_sums(const struct image *image, struct note_list *notes)
{
    const struct pool *pool = image->pool;

    for (unsigned i = 0; i < KYMO_EVENT_CLASSES; i++) {
        uint64_t offset = pool->sums_offset + kymo_sums_place(i);

        if ((slot_of(image)->classes >> i & 1) != 0 && offset < pool->slot_size)
            add_usage_notes(notes, i, (const uint8_t *)image->watch.mapping + offset,
                            pool->slot_size - offset, &image->watch);
    }
}

static void note_agent(const struct image *image, struct note_list *notes)
{
    const char *name = image->watch.process.name;
    uint32_t dropped = slot_of(image)->dropped_writes;

    note_sums(image, notes);
    if (dropped != 0)
        note_remark(notes,
                    "%" PRIu32 " time%s events of %s were lost, as all its rings were in use",
                    dropped, plural(dropped), name);
    if (slot_of(image)->has_stopped != 0)
        note_remark(notes,
                    "%s (pid %d) was not watched from when it entered seccomp's strict mode, "
                    "turned off the cycle counter, or had too low a limit for mlockall",
                    name, (int)image->arrival.pid);
    if (image->slot == 0 && image->pool->header->has_bad_ring_items)
        note_remark(notes, "%s was started with a bad KYMO_RING_ITEMS, and has the usual rings",
                    name);
}

void note_process(const struct image *image, int status, struct note_list *notes)
{
    enum kymo_exit_kind kind = status == STATUS_UNKNOWN ? KYMO_EXIT_UNKNOWN
                               : WIFSIGNALED(status)    ? KYMO_EXIT_BY_SIGNAL
                                                        : KYMO_EXIT_WITH_CODE;
    int code = kind == KYMO_EXIT_BY_SIGNAL   ? WTERMSIG(status)
               : kind == KYMO_EXIT_WITH_CODE ? WEXITSTATUS(status)
                                             : 0;

    ADD_NOTE(notes, KYMO_NOTE_EXIT, kind, (uint64_t)code,
             kind == KYMO_EXIT_BY_SIGNAL && WCOREDUMP(status), image->arrival.parent,
             process_flags(image) | (image->frozen.header == NULL ? KYMO_PROCESS_END_UNSEEN : 0));
    if (is_agents(image))
        note_agent(image, notes);
}

/* Most programs of a script never wait, and to read their empty tables would take most of the work.
 */
static struct kymo_region_view used_part(const struct image *image)
{
    struct kymo_region_view view = image->watch.view;
    uint32_t count = count_executors(&view);
    bool is_used = !is_agents(image);

    for (uint32_t i = 0; i < count; i++)
        is_used |= kymo_load(&view.executors[i].owner) != 0;
    if (is_used)
        return view;
    view.shape.cells = view.shape.executors = count;
    view.shape.histograms = 0;
    view.histograms = NULL;
    memset(view.shape.holdups, 0, sizeof view.shape.holdups);
    return view;
}

void image_end(struct image *image, enum kymo_ending ending, int status)
{
    if (kymo_load(&image->watch.view.header->ending) == KYMO_ENDING_CLOSED)
        ending = KYMO_ENDING_CLOSED;

    const struct kymo_freeze_plan plan = {date_end, ending, false, image};
    const struct kymo_region_view used = used_part(image);

    image->status = status;
    kymo_region_freeze(&used, allocate(1, used.size), &image->frozen, &plan);
    image->ending = ending;
    watcher_finish(image->watcher, NULL, &image->notes);
    /* Another command may be following it, and keeps the entry open. */
    if (image->entry_file >= 0) {
        image_publish(image, &image->notes, UINT64_MAX);
        close(image->entry_file);
    }
    if (image->arrival.process >= 0)
        close(image->arrival.process);
    image->entry_file = image->arrival.process = -1;
    blob_close(&image->summary);
    note_process(image, status, &image->notes);
}
