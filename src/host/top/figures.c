#include "host/top/figures.h"

#include "host/export/stall_words.h"

#include "host/profile/death.h"

#include <inttypes.h>
#include <stdlib.h>

void add_remark(remark_list *remarks, struct stall_remark remark, const struct explanation *why)
{
    if (why->cause == CAUSE_UNKNOWN)
        return;

    char *text = explanation_text(why);

    memcpy(remark.text, text, text_prefix_size(text, sizeof remark.text - 1));
    *LIST_ADD(*remarks) = remark;
    free(text);
}

void copy_remarks(remark_list *to, const remark_list *from)
{
    for (size_t i = 0; i < from->count; i++)
        *LIST_ADD(*to) = from->items[i];
}

const char *find_remark(const struct top_figures *figures, const struct stall *stall)
{
    for (size_t i = figures->remarks.count; i-- > 0;) {
        const struct stall_remark *remark = &figures->remarks.items[i];

        if (remark->executor == stall->executor &&
            are_one_run(remark->start_ns, remark->duration_ns, stall->start_ns, stall->duration_ns))
            return remark->text;
    }
    return NULL;
}

void describe_recording(struct top_figures *figures, const struct recording *recording,
                        const char *name)
{
    const struct metadata *metadata = &recording->metadata;

    free(figures->title);
    figures->title = metadata->process_name != NULL && metadata->pid != 0
                         ? format_text("%s, pid %" PRIu64, metadata->process_name, metadata->pid)
                         : format_text("%s", name);
    noted_fibers_copy(&figures->fibers, &metadata->fibers);
    for (size_t i = 0; i < metadata->stalls.stalls.count; i++) {
        const struct noted_stall *stall = &metadata->stalls.stalls.items[i];

        add_remark(&figures->remarks,
                   (struct stall_remark){stall->executor, stall->start_ns, stall->duration_ns, ""},
                   &stall->why);
    }
    /* Totals include what the rings have lost. */
    figures->lost_events = metadata->has_totals && !recording->is_live ? 0 : recording->lost;
}

void set_top_state(struct top_figures *figures, const char *state)
{
    const struct fatal *fatal = &figures->profile.fatal;
    char *reason = fatal_reason(fatal);

    free(figures->state);
    figures->state = !fatal->happened ? format_text("%s", state)
                                      : format_text(fatal->signal == 0 ? "ended, fatal source %s"
                                                    : is_crash(fatal)  ? "crashed, %s"
                                                                       : "killed, %s",
                                                    reason);
    free(reason);
}

void top_figures_free(struct top_figures *figures)
{
    free(figures->title);
    free(figures->state);
    free(figures->remarks.items);
    profile_free(&figures->profile);
    noted_fibers_free(&figures->fibers);
    diagnostics_free(&figures->diagnostics);
    *figures = (struct top_figures){0};
}
