/* Warns of the limits that the recorder hit. */
#include "host/profile/totals.h"

#include <inttypes.h>

static const char *const meanings[KYMO_SHORTFALL_KINDS] = {
    [KYMO_SHORT_OF_EXECUTORS] =
        "an executor could not be opened, and \"(other)\" has its runs once they end, "
        "but not a hang, its idle time or its delays; raise max_executors",
    [KYMO_SHORT_OF_NODES] =
        "a node could not be opened, and \"(other)\" has its time; raise max_nodes",
    [KYMO_SHORT_OF_TASKS] = "a task could not be adopted, and \"(other)\" has its time; "
                            "call kymo_on_task_end, or raise max_tasks",
    [KYMO_SHORT_OF_CELLS] = "a node had no room for totals on one more executor, and "
                            "\"(other)\" has that time; raise max_nodes",
    [KYMO_SHORT_OF_MODULES] = "loaded modules could not be noted, so some addresses have no name",
    [KYMO_SHORT_OF_NESTING] = "runs and interrupts nested too deeply to be taken out of each other",
    [KYMO_UNPAIRED_HOOKS] = "kymo_on_run_begin and kymo_on_run_end did not pair "
                            "up, so some time may be billed to the wrong node",
    [KYMO_UNREADABLE_TOTALS] = "totals changed too fast to be copied, and are missing",
    [KYMO_SHORT_OF_NAMES] = "there was no room for the name of a set or an executor, and "
                            "its time is missing; raise max_nodes",
    [KYMO_UNFINISHED_INTERRUPTS] =
        "kymo_on_interrupt_entry had no exit, so that time stays in what was interrupted",
};

/* Where it differs: firmware has other settings, and no executor for those past the limit. */
static const char *const on_firmware[KYMO_SHORTFALL_KINDS] = {
    [KYMO_SHORT_OF_EXECUTORS] =
        "an executor could not be opened, so its runs are billed to whatever "
        "they preempted; raise KYMO_MAX_EXECUTORS or KYMO_NAME_BYTES",
    [KYMO_SHORT_OF_NODES] = "a node could not be opened, and \"(other)\" has its time; raise "
                            "KYMO_MAX_NODES or KYMO_NAME_BYTES",
    [KYMO_SHORT_OF_TASKS] = "a task could not be adopted, and \"(other)\" has its time; call "
                            "kymo_on_task_end, or raise KYMO_MAX_TASKS",
    [KYMO_SHORT_OF_CELLS] =
        "a node had no room for totals on one more executor, and \"(other)\" has "
        "that time; raise KYMO_MAX_CELLS",
    [KYMO_SHORT_OF_NAMES] = "there was no room for a set or an executor, so its runs are billed to "
                            "whatever they preempted; raise KYMO_NAME_BYTES or KYMO_MAX_EXECUTORS",
};

/* The agent has no settings. */
static const char *const in_agent[KYMO_SHORTFALL_KINDS] = {
    [KYMO_SHORT_OF_EXECUTORS] =
        "more threads waited than the agent can follow, so some loops were not watched",
    [KYMO_SHORT_OF_NODES] =
        "the agent had no room for one more name of a task, and \"(other)\" has its time",
    [KYMO_SHORT_OF_TASKS] = "the agent had no room for one more task, and \"(other)\" has its time",
    [KYMO_SHORT_OF_CELLS] =
        "the agent had no room for the totals of a task, and \"(other)\" has that time",
    [KYMO_SHORT_OF_NAMES] = "the agent had no room for the name of a loop, and its time is missing",
};

void warn_of_shortfalls(const struct recording *recording, struct diagnostics *diagnostics)
{
    const struct metadata *metadata = &recording->metadata;
    const char *const *other = is_firmware(recording)             ? on_firmware
                               : metadata->process.exit.had_agent ? in_agent
                                                                  : NULL;

    for (size_t kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++) {
        if (metadata->process.shortfalls[kind] != 0)
            warn_user(diagnostics, "%" PRIu64 " time%s %s", metadata->process.shortfalls[kind],
                      plural(metadata->process.shortfalls[kind]),
                      other != NULL && other[kind] != NULL ? other[kind] : meanings[kind]);
    }
}
