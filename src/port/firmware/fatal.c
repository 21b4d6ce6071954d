#include "core/ring.h"

#include <kymo/firmware.h>

/* RTEMS_FATAL_SOURCE_EXCEPTION. */
#define SOURCE_EXCEPTION 9u

void kymo_on_fatal(uintptr_t code, uintptr_t pc, uintptr_t caller)
{
    const uintptr_t address_bits = ~(uintptr_t)KYMO_CODE_FLAGS;
    struct kymo_recorder *recorder = kymo_running();
    struct kymo_item items[4] = {{KYMO_EVENT_FATAL_SOURCE, SOURCE_EXCEPTION},
                                 {KYMO_EVENT_FATAL_CODE, code}};
    size_t count = 2;

    if (pc != 0)
        items[count++] = (struct kymo_item){KYMO_EVENT_LINE, pc & address_bits};
    if (caller != 0)
        items[count++] =
            (struct kymo_item){KYMO_EVENT_CALLER, KYMO_CALL_SITE_(caller & address_bits)};
    if (recorder != NULL)
        kymo_ring_write(recorder, items, count, NULL);
}
