#include "core/ring.h"

#include <kymo/firmware.h>

/* RTEMS_FATAL_SOURCE_EXCEPTION. */
#define SOURCE_EXCEPTION 9u

#ifndef KYMO_STACK_HINTS
#define KYMO_STACK_HINTS 0
#define kymo_find_stacks(hints) ((void)(hints))
#endif

/* No stack is read here, since a bad stack pointer would fault again. */
void kymo_on_fault(uintptr_t code, uintptr_t pc, uintptr_t caller, uintptr_t stack_pointer)
{
    const uintptr_t address_bits = ~(uintptr_t)KYMO_CODE_FLAGS;
    struct kymo_recorder *recorder = kymo_running();
    struct kymo_item items[5 + KYMO_STACK_HINTS] = {{KYMO_EVENT_FATAL_SOURCE, SOURCE_EXCEPTION},
                                                    {KYMO_EVENT_FATAL_CODE, code}};
    uintptr_t hints[KYMO_STACK_HINTS + 1];
    size_t count = 2;

    if (pc != 0)
        items[count++] = (struct kymo_item){KYMO_EVENT_LINE, pc & address_bits};
    if (caller != 0)
        items[count++] =
            (struct kymo_item){KYMO_EVENT_CALLER, KYMO_CALL_SITE_(caller & address_bits)};
    if (stack_pointer != 0)
        items[count++] = (struct kymo_item){KYMO_OWN_STACK_POINTER, stack_pointer};
    kymo_find_stacks(hints);
    for (size_t i = 0; stack_pointer == 0 && pc != 0 && i != KYMO_STACK_HINTS; i++)
        items[count++] = (struct kymo_item){KYMO_OWN_STACK_HINT, hints[i]};
    if (recorder != NULL)
        kymo_ring_write(recorder, items, count, NULL);
}

void kymo_on_fatal(uintptr_t code, uintptr_t pc, uintptr_t caller)
{
    kymo_on_fault(code, pc, caller, 0);
}
