/* Ends an instance: finds the time of its end, and adds the notes that only kymo run can. */
#include "host/region/usage.h"
#include "host/run/instance.h"
#include "host/util/text.h"
#include "host/util/time_range.h"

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
    const struct instance *instance = plan->context;
    const struct kymo_region_view *view = &instance->watch.view;

    /* kymo notices an exit at once, but a process can live long after its recorder stopped. */
    bool has_outlasted = instance->ending == KYMO_ENDING_REPLACED ||
                         (instance->ending == KYMO_ENDING_CLOSED && !is_from_agent(instance));

    if (is_live_ending(plan->ending) || (!has_outlasted && !has_crashed(view) && !is_in_run(view)))
        return watch_clock(&instance->watch, KYMO_ENDING_WATCHED);

    struct kymo_anchor sign = watch_clock(&instance->watch, KYMO_ENDING_DEAD);

    /* After a crash, the process may have spent a long time writing its core. */
    return has_crashed(view) || sign.counter > instance->last_seen.counter ? sign
                                                                           : instance->last_seen;
}

static void note_sums(const struct instance *instance, struct note_list *notes)
{
    const struct pool *pool = instance->pool;

    for (unsigned i = 0; i < KYMO_EVENT_CLASSES; i++) {
        uint64_t offset = pool->sums_offset + kymo_sums_place(i);

        if ((slot_of(instance)->classes >> i & 1) != 0 && offset < pool->slot_size)
            add_usage_notes(notes, i, (const uint8_t *)instance->watch.mapping + offset,
                            pool->slot_size - offset, &instance->watch);
    }
}

static void note_agent(const struct instance *instance, struct note_list *notes)
{
    const char *name = instance->watch.process.name;
    uint32_t dropped = slot_of(instance)->dropped_writes;

    note_sums(instance, notes);
    if (dropped != 0)
        note_remark(notes,
                    "%" PRIu32 " time%s events of %s were lost, as all its rings were in use",
                    dropped, plural(dropped), name);
    if (slot_of(instance)->has_stopped != 0)
        note_remark(notes,
                    "%s (pid %d) was not watched from when it entered seccomp's strict mode, "
                    "turned off the cycle counter, or had too low a limit for mlockall",
                    name, (int)instance->registration.pid);
    if (instance->slot == 0 && instance->pool->header->has_bad_ring_items)
        note_remark(notes, "%s was started with a bad KYMO_RING_ITEMS, and has the usual rings",
                    name);
}

void note_process(const struct instance *instance, int status, struct note_list *notes)
{
    enum kymo_exit_kind kind = status == STATUS_UNKNOWN ? KYMO_EXIT_UNKNOWN
                               : WIFSIGNALED(status)    ? KYMO_EXIT_BY_SIGNAL
                                                        : KYMO_EXIT_WITH_CODE;
    int code = kind == KYMO_EXIT_BY_SIGNAL   ? WTERMSIG(status)
               : kind == KYMO_EXIT_WITH_CODE ? WEXITSTATUS(status)
                                             : 0;

    ADD_NOTE(notes, exit, .how = kind, .code = (uint32_t)code,
             .dumped_core = kind == KYMO_EXIT_BY_SIGNAL && WCOREDUMP(status),
             .parent_pid = instance->registration.parent,
             .flags = process_flags(instance) |
                      (instance->frozen.header == NULL ||
                               (instance->watch.is_mirror && is_live_ending(instance->ending))
                           ? KYMO_PROCESS_END_UNSEEN
                           : 0));
    if (is_from_agent(instance))
        note_agent(instance, notes);
}

/* Leaves out the tables of a program that never waited. Reading them would be most of the cost. */
static struct kymo_region_view used_part(const struct instance *instance)
{
    struct kymo_region_view view = instance->watch.view;
    uint32_t count = count_executors(&view);
    bool is_used = !is_from_agent(instance);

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

/* The node of the run that the thread is in. */
static uint32_t node_of_thread(const struct kymo_region_view *view, uint32_t thread)
{
    struct kymo_executor_reading reading;

    for (uint32_t i = 0; i < count_executors(view); i++) {
        if (kymo_load(&view->executors[i].owner) == thread + 1 &&
            kymo_read_executor(&view->executors[i], 0, &reading) &&
            reading.state.phase == KYMO_PHASE_RUNNING &&
            kymo_load_64(&view->executors[i].paused_at) == 0)
            return reading.state.node;
    }
    return KYMO_NO_NODE;
}

bool take_crash_over(struct instance *own, const struct instance *agents)
{
    const struct kymo_region_view *from = &agents->watch.view;
    const struct kymo_region_view *to = &own->watch.view;
    uint32_t size = kymo_bounded_count(&from->header->catalog_size, from->shape.catalog_bytes);
    struct kymo_note_parser parser;

    if (own->watcher == NULL || to->crash == NULL || has_crashed(to))
        return own->watcher != NULL && has_crashed(to);
    own->crash = allocate(1, to->shape.crash_bytes);
    memcpy(own->crash, from->crash, earlier_of(from->shape.crash_bytes, to->shape.crash_bytes));
    own->crash->word_count = earlier_of(own->crash->word_count, kymo_crash_room(&to->shape));
    own->crash->node = node_of_thread(to, own->crash->thread);
    /* The agent has noted the modules that the stack needs. */
    for (uint32_t at = 0; !(parser = kymo_catalog_note(from->catalog, size, &at)).failed;) {
        struct kymo_module_note module = {0};

        if (kymo_note_number(&parser) != KYMO_NOTE_MODULE ||
            !kymo_read_module_note(&parser, &module))
            continue;
        module.number = KYMO_MODULE_LIMIT - 1 - module.number;
        ADD_STRUCT(&own->notes, module, &module);
    }
    return true;
}

void instance_end(struct instance *instance, enum kymo_ending ending, int status)
{
    if (kymo_load(&instance->watch.view.header->ending) == KYMO_ENDING_CLOSED)
        ending = KYMO_ENDING_CLOSED;

    const struct kymo_freeze_plan plan = {date_end, ending, false, instance};
    const struct kymo_region_view used = used_part(instance);

    instance->status = status;
    kymo_region_freeze(&used, allocate(1, used.size), &instance->frozen, &plan);
    if (instance->crash != NULL && instance->frozen.crash != NULL)
        memcpy(instance->frozen.crash, instance->crash, used.shape.crash_bytes);
    instance->ending = ending;
    watcher_finish(instance->watcher, NULL, &instance->notes);
    /* Another command may be following it, and keeps the entry open. */
    if (instance->entry_file >= 0) {
        instance_publish(instance, &instance->notes, UINT64_MAX);
        close(instance->entry_file);
    }
    if (instance->registration.pidfd >= 0)
        close(instance->registration.pidfd);
    instance->entry_file = instance->registration.pidfd = -1;
    blob_close(&instance->summary);
    note_process(instance, status, &instance->notes);
}
