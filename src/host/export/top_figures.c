#include "host/export/top_figures.h"

#include <inttypes.h>
#include <stdlib.h>

void describe_recording(struct top_figures *figures, const struct recording *recording,
                        const char *name)
{
    const struct notes *notes = &recording->notes;

    free(figures->title);
    figures->title = notes->process_name != NULL
                         ? format_text("%s, pid %" PRIu64, notes->process_name, notes->pid)
                         : format_text("%s", name);
    noted_fibers_copy(&figures->fibers, &notes->fibers);
    /* Totals include what the rings have lost. */
    figures->lost_events = notes->has_totals && !recording->is_live ? 0 : recording->lost;
}

void set_top_state(struct top_figures *figures, const char *state)
{
    const struct fatal *fatal = &figures->findings.fatal;
    char *reason = fatal_reason(fatal);

    free(figures->state);
    figures->state =
        !fatal->happened
            ? format_text("%s", state)
            : format_text(fatal->signal != 0 ? "crashed, %s" : "ended, fatal source %s", reason);
    free(reason);
}

void top_figures_free(struct top_figures *figures)
{
    free(figures->title);
    free(figures->state);
    findings_free(&figures->findings);
    noted_fibers_free(&figures->fibers);
    diagnostics_free(&figures->diagnostics);
    *figures = (struct top_figures){0};
}
