#include "fiber_figures.h"

#include "core/recorder.h"

static void (*publisher)(struct kymo_fiber_figures *);

/* Either the start sees the publisher, or the publisher sees the start. */
void kymo_invite_fibers(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);

    void (*publish)(struct kymo_fiber_figures *) = kymo_load_acquire(&publisher);
    const struct kymo_recorder *recorder = kymo_running();

    if (publish != NULL && recorder != NULL)
        publish(recorder->view.fibers);
}

void kymo_publish_fibers_(void (*publish)(struct kymo_fiber_figures *))
{
    kymo_store_release(&publisher, publish);
    kymo_invite_fibers();
}
