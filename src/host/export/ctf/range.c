/* The two ends of a trace that is cut. */
#include "host/export/ctf/events.h"

static void take_slice(void *context, const struct slice *slice)
{
    struct ctf *ctf = context;

    if (slice->kind != SLICE_RUN || !slice->is_partial || !slice->run.is_followed ||
        slice->start_ns != ctf->session->range.first_ns)
        return;
    if (ctf->session->recording->is_kymo)
        ctf_open_run(ctf, slice);
    else
        ctf_open_thread(ctf, slice);
}

bool ctf_begin_range(struct ctf *ctf)
{
    bool done = true;

    if (ctf->first->range.first_ns == 0)
        return true;
    /* For the names of RTEMS's threads, which nodes have from the start. */
    if (!ctf->first->recording->is_kymo)
        done = analyse_processes_in_time_order(ctf->first);
    for (ctf->session = ctf->first; done && ctf->session != NULL; ctf->session = ctf->session->next)
        done = walk_slices(ctf->session, (struct slice_sink){take_slice, ctf}, NULL);
    ctf->session = ctf->first;
    return done;
}

void ctf_pass_range(struct ctf *ctf, struct ctf_cpu *cpu, bool *has_passed,
                    const struct event *event)
{
    uint64_t end_ns = ctf->session->range.last_ns;

    if (event->ns <= end_ns || *has_passed)
        return;
    *has_passed = true;
    if (event->role == ROLE_SPAN_BEGIN && event->data != 0 &&
        ctf->session->profile->process.start_ns <= end_ns)
        ctf_stream_discard(&cpu->stream, end_ns, event->data);
}
