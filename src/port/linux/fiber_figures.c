#include "fiber_figures.h"

#include "core/recorder.h"
#include "core/threads.h"

static void (*publisher)(struct kymo_fiber_figures *);

/* With this fence, either kymo_start sees the publisher, or the publisher sees the start. */
void kymo_call_fiber_publisher(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);

    void (*publish)(struct kymo_fiber_figures *) = kymo_load_acquire(&publisher);
    const struct kymo_recorder *recorder = kymo_running();

    if (publish == NULL || recorder == NULL)
        return;
    publish(recorder->view.fibers);
    /* Partner: kymo_has_fibers. */
    kymo_store_release(&recorder->view.header->has_fibers, 1);
}

void kymo_publish_fibers_(void (*publish)(struct kymo_fiber_figures *))
{
    struct kymo_recorder *recorder = kymo_running();

    /* A child's first hook replaces its region, and with it any figures from before. */
    if (recorder != NULL)
        kymo_register_thread(recorder);
    kymo_store_release(&publisher, publish);
    kymo_call_fiber_publisher();
}
