#include "host/top/figures.h"

#include <inttypes.h>
#include <stdlib.h>

void describe_figures(struct top_figures *figures, const char *source, uint64_t lost_events)
{
    const struct process *process = &figures->profile.process;

    figures->title = process->name != NULL && process->pid != 0
                         ? format_text("%s, pid %" PRIu64, process->name, process->pid)
                         : copy_text(source);
    figures->lost_events = lost_events;
}

void top_figures_copy(struct top_figures *copy, const struct top_figures *figures)
{
    top_figures_free(copy);
    *copy = *figures;
    copy->title = format_text("%s", figures->title);
    copy->state = format_text("%s", figures->state);
    profile_copy(&copy->profile, &figures->profile);
    copy->diagnostics = (struct diagnostics){0};
    for (size_t i = 0; i < figures->diagnostics.warnings.count; i++) {
        struct warning warning = figures->diagnostics.warnings.items[i];

        warning.text = format_text("%s", warning.text);
        *LIST_ADD(copy->diagnostics.warnings) = warning;
    }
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
    profile_free(&figures->profile);
    diagnostics_free(&figures->diagnostics);
    *figures = (struct top_figures){0};
}
