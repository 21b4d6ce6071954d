/* Fits all the processes of a kymo recording into one trace. */
#include "host/export/ctf/events.h"
#include "host/profile/launch.h"

#include <stdlib.h>

static uint16_t renamed_kind(struct ctf *ctf, uint16_t number, const char *name)
{
    size_t index = 0;

    while (index < ctf->renamed.count && (ctf->renamed.items[index].number != number ||
                                          strcmp(ctf->renamed.items[index].name, name) != 0))
        index++;
    if (index == CTF_RENAMED_MAX)
        return number;
    if (index == ctf->renamed.count)
        *LIST_ADD(ctf->renamed) = (struct renamed_event){number, name};
    return (uint16_t)(CTF_EVENT_KINDS + index);
}

/* Each program names its own events, and a trace has one name for a kind. */
static uint16_t *number_kinds(struct ctf *ctf, const struct recording *recording)
{
    uint16_t *kinds = allocate(KYMO_EVENT_COUNT, sizeof *kinds);

    for (uint16_t number = 0; number < KYMO_EVENT_COUNT; number++) {
        const char *name = event_name(recording, number);

        kinds[number] = strcmp(name, event_name(ctf->first->recording, number)) == 0
                            ? number
                            : renamed_kind(ctf, number, name);
    }
    return kinds;
}

void ctf_place_processes(struct ctf *ctf)
{
    uint32_t rings = 0;

    ctf->processes = allocate(process_count(ctf->first), sizeof *ctf->processes);
    for (const struct session *process = ctf->first; process != NULL; process = process->next) {
        const struct recording *recording = process->recording;
        struct ctf_process *placed = &ctf->processes[process->position];

        for (uint32_t i = 0; i < process->profile->executors.count; i++)
            *LIST_ADD(placed->cpus) =
                is_false_executor(&recording->metadata, i) ? NO_INDEX : ctf->first_ring++;
        placed->rings = allocate(recording->processor_count, sizeof *placed->rings);
        placed->wake_targets = find_wake_targets(process);
        placed->kinds = process != ctf->first ? number_kinds(ctf, recording) : NULL;
        rings = recording->processor_count > rings ? recording->processor_count : rings;
    }
    ctf->cpu_count = ctf->first_ring + rings;
}

void ctf_free_processes(struct ctf *ctf)
{
    for (size_t i = 0; ctf->processes != NULL && i < process_count(ctf->first); i++) {
        free(ctf->processes[i].cpus.items);
        free(ctf->processes[i].rings);
        wake_targets_free(ctf->processes[i].wake_targets);
        free(ctf->processes[i].kinds);
    }
    free(ctf->processes);
    free(ctf->renamed.items);
}

void ctf_write_process(struct ctf *ctf, struct ctf_cpu *cpu, uint64_t ns)
{
    const struct metadata *metadata = &ctf->session->recording->metadata;
    const char *name = metadata->process.name != NULL ? metadata->process.name : "";
    uint8_t *out =
        ctf_put_32(ctf_begin_event(&cpu->stream, CTF_PROCESS, ns), (uint32_t)metadata->process.pid);

    out = mempcpy(out, name, text_prefix_size(name, CTF_TEXT_MAX - sizeof(uint32_t)));
    *out++ = '\0';
    cpu->stream.next = out;
    cpu->process = ctf->session;
    ctf->used[CTF_PROCESS] = true;
}
