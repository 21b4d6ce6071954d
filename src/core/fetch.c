#include "core/errors.h"
#include "core/recorder.h"
#include "format/region_stream.h"

#include <kymo/fetch.h>

size_t kymo_cursor_size(void)
{
    const struct kymo_recorder *recorder = kymo_running();

    return recorder != NULL ? kymo_region_cursor_size(&recorder->view) : 0;
}

kymo_cursor *kymo_cursor_init(void *memory, size_t size)
{
    const struct kymo_recorder *recorder = kymo_running();
    kymo_cursor *cursor = memory;

    if (recorder == NULL || memory == NULL || (uintptr_t)memory % _Alignof(kymo_cursor) != 0 ||
        size < kymo_region_cursor_size(&recorder->view))
        return NULL;

    uint32_t generation = kymo_load(&recorder->generation);

    kymo_region_cursor_init(&recorder->view, cursor);
    cursor->generation = generation;
    return cursor;
}

static bool is_current(const struct kymo_recorder *recorder, const kymo_cursor *cursor)
{
    return recorder != NULL && recorder == kymo_running() &&
           kymo_load(&recorder->generation) == cursor->generation;
}

ptrdiff_t kymo_fetch(kymo_cursor *cursor, void *buffer, size_t size)
{
    const struct kymo_recorder *recorder = kymo_running();

    if (cursor == NULL || buffer == NULL)
        return -KYMO_EINVAL;
    if (!is_current(recorder, cursor))
        return -KYMO_ENODATA;

    cursor->now = kymo_port_clock();

    ptrdiff_t filled = kymo_region_stream(&recorder->view, cursor, buffer, size);

    /* A stop meanwhile may have emptied the rings under the copy. */
    kymo_fence_acquire();
    if (!is_current(recorder, cursor))
        return -KYMO_ENODATA;
    return filled >= 0 ? filled : -KYMO_ENOBUFS;
}

uint64_t kymo_cursor_missed(const kymo_cursor *cursor)
{
    return cursor != NULL ? cursor->missed : 0;
}
