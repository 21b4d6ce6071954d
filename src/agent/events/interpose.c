#include "agent/events/interpose.h"

#include <errno.h>

void record_items(const struct kymo_item *items, size_t count)
{
    /* The recorder may itself call what is interposed. */
    static PER_THREAD volatile bool is_recording;
    int saved_errno = errno;

    if (is_recording)
        return;
    is_recording = true;
    kymo_agent_record(items, count);
    is_recording = false;
    errno = saved_errno;
}
