#include "host/decode/recording_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static void pass_on_warnings(const struct recording *recording, const struct diagnostics *own,
                             struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < own->warnings.count; i++) {
        char *text = warning_text(&own->warnings.items[i]);

        warn_user(diagnostics, "pid %" PRIu64 ": %s", recording->metadata.process.pid, text);
        free(text);
    }
    diagnostics->damaged |= own->damaged;
}

static void open_part(struct recording_set *set, const struct part *part,
                      struct diagnostics *diagnostics)
{
    struct source source = {.stream = {set->source.stream.descriptor, part->size}, .part = part};
    struct diagnostics own = {0};
    struct recording *recording = recording_open_with(&source, &set->spill, &own);

    if (recording != NULL && recording->is_kymo && recording->metadata.has_identity) {
        recording->whole_size = set->source.stream.size;
        *LIST_ADD(set->list) = recording;
        pass_on_warnings(recording, &own, diagnostics);
    } else {
        warn_damage(diagnostics, "the process at %s is left out: %s", source_place(&source, 0).text,
                    own.error != NULL && !own.damaged ? own.error : "its start is damaged");
        recording_close(recording);
    }
    diagnostics_free(&own);
}

static int earliest_first(const void *left, const void *right)
{
    const struct recording *a = *(const struct recording *const *)left;
    const struct recording *b = *(const struct recording *const *)right;

    return a->metadata.process.start_ns != b->metadata.process.start_ns
               ? RISING(a->metadata.process.start_ns, b->metadata.process.start_ns)
               : RISING(a->source.part->offset, b->source.part->offset);
}

static void open_parts(struct recording_set *set, struct diagnostics *diagnostics)
{
    set->spill.descriptor = -1;
    set->parts = find_parts(set->source.stream, diagnostics);
    for (size_t i = 0; i < set->parts.count; i++)
        open_part(set, &set->parts.items[i], diagnostics);
    sort_items(set->list.items, set->list.count, sizeof(struct recording *), earliest_first);
    if (set->list.count == 0)
        fail_with(diagnostics, "none of its processes can be read");
}

struct recording_set *recording_set_open(struct source *source, struct diagnostics *diagnostics)
{
    struct recording_set *set = allocate(1, sizeof *set);

    set->is_joined = has_contents(source->stream);
    if (set->is_joined) {
        set->source = *source;
        open_parts(set, diagnostics);
    } else {
        *LIST_ADD(set->list) = recording_open(source, diagnostics);
    }
    if (diagnostics->error == NULL)
        return set;
    recording_set_close(set);
    return NULL;
}

void recording_set_close(struct recording_set *set)
{
    if (set == NULL)
        return;
    for (size_t i = 0; i < set->list.count; i++)
        recording_close(set->list.items[i]);
    if (set->is_joined)
        source_close(&set->source);
    if (set->is_joined && set->spill.descriptor >= 0)
        close(set->spill.descriptor);
    part_list_free(&set->parts);
    free(set->list.items);
    free(set);
}
