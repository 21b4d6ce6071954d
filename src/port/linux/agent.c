#include "agent.h"

#include "core/ring.h"
#include "core/threads.h"

bool kymo_is_recording(void)
{
    return kymo_running() != NULL;
}

void kymo_make_childs_region(void)
{
    if (kymo_is_recording())
        kymo_ring_write(kymo_running(), NULL, 0, NULL);
}

void kymo_join_recording(void)
{
    kymo_join(kymo_running());
}

bool kymo_is_main_thread(void)
{
    return kymo_port_context()->thread == (uint32_t)kymo_process_id();
}

const char *kymo_thread_name(void)
{
    return kymo_port_context()->name;
}

void kymo_count_missing_executor(void)
{
    kymo_count_shortfall(kymo_registry(), KYMO_SHORT_OF_EXECUTORS);
}
