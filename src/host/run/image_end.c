/* The end of an image: dating it, and the notes that only the command can add. */
#include "host/run/image.h"
#include "host/source/usage.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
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
    bool has_crashed = view->crash != NULL && kymo_load(&view->crash->signal) != 0;

    /* A process is buried as soon as it is gone, but can outlast its recorder for long. */
    bool has_outlasted = image->ending == KYMO_ENDING_REPLACED ||
                         (image->ending == KYMO_ENDING_CLOSED && !is_agents(image));

    if (is_live_ending(plan->ending) || (!has_outlasted && !has_crashed && !is_in_run(view)))
        return watch_clock(&image->watch, KYMO_ENDING_WATCHED);

    struct kymo_anchor sign = watch_clock(&image->watch, KYMO_ENDING_DEAD);

    /* After a crash, it may have been writing its core. */
    return has_crashed || sign.counter > image->last_seen.counter ? sign : image->last_seen;
}

static void note_sums(struct image *image, enum kymo_event_class event_class)
{
    struct stat status;
    size_t size = fstat(image->sums[event_class], &status) == 0 ? (size_t)status.st_size : 0;
    void *block = mmap(NULL, size, PROT_READ, MAP_SHARED, image->sums[event_class], 0);

    if (block == MAP_FAILED) {
        if (errno == ENOMEM)
            warn_damage(image->settings->diagnostics,
                        "out of memory, so some sums of %s are left out",
                        image->watch.process.name);
        return;
    }
    add_usage_notes(&image->notes, event_class, block, size, &image->watch);
    munmap(block, size);
}

static void note_exit(struct image *image)
{
    int status = image->status;
    enum kymo_exit_kind kind = status == STATUS_UNKNOWN ? KYMO_EXIT_UNKNOWN
                               : WIFSIGNALED(status)    ? KYMO_EXIT_BY_SIGNAL
                                                        : KYMO_EXIT_WITH_CODE;
    int code = kind == KYMO_EXIT_BY_SIGNAL   ? WTERMSIG(status)
               : kind == KYMO_EXIT_WITH_CODE ? WEXITSTATUS(status)
                                             : 0;

    ADD_NOTE(&image->notes, KYMO_NOTE_EXIT, kind, (uint64_t)code,
             kind == KYMO_EXIT_BY_SIGNAL && WCOREDUMP(status), image->arrival.parent,
             (image->is_launched ? KYMO_PROCESS_WAS_LAUNCHED : 0) |
                 (is_agents(image) ? KYMO_PROCESS_HAD_AGENT : 0));
}

void note_remark(struct image *image, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_text_list(format, arguments);

    va_end(arguments);
    ADD_NOTE(&image->notes, KYMO_NOTE_REMARK);
    add_note_text(&image->notes, text);
    free(text);
}

/* The usual words for it speak of a setting that the agent does not have. */
static void reword_shortfall(struct image *image)
{
    uint32_t *count = &image->frozen.header->shortfalls[KYMO_SHORT_OF_EXECUTORS];

    if (is_agents(image) && *count != 0) {
        note_remark(image,
                    "%s has more threads that wait than the agent can follow, so some loops "
                    "were not watched",
                    image->watch.process.name);
        *count = 0;
    }
}

bool image_end(struct image *image, enum kymo_ending ending, int status)
{
    if (!image_catch_up(image))
        return false;
    if (kymo_load(&image->watch.view.header->ending) == KYMO_ENDING_CLOSED)
        ending = KYMO_ENDING_CLOSED;

    const struct kymo_freeze_plan plan = {date_end, ending, false, image};

    image->status = status;
    for (unsigned i = 0; i < KYMO_EVENT_CLASSES; i++) {
        if (image->sums[i] >= 0)
            note_sums(image, i);
    }
    kymo_region_freeze(&image->watch.view, allocate(1, image->watch.view.size), &image->frozen,
                       &plan);
    watcher_finish(image->watcher, &image->notes);
    note_exit(image);
    reword_shortfall(image);
    /* The mapping stays, but kymo ps lists what the command has open. */
    close(image->watch.descriptor);
    image->watch.descriptor = -1;
    return true;
}
