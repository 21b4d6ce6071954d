/*
 * The hooks that -finstrument-functions calls. They have a file to themselves, so that a program
 * with hooks of its own can still link the static library.
 */
#include "core/ring.h"

KYMO_API void __cyg_profile_func_enter(void *function, void *return_address);
KYMO_API void __cyg_profile_func_exit(void *function, void *return_address);

void __cyg_profile_func_enter(void *function, void *return_address)
{
    struct kymo_recorder *recorder =
        kymo_is_on(KYMO_EVENT_FUNCTION_ENTRY) ? kymo_running_after_any_fork() : NULL;

    if (recorder == NULL)
        return;

    struct kymo_item items[] = {
        {KYMO_EVENT_CALLER, KYMO_CALL_SITE_(return_address)},
        {KYMO_EVENT_FUNCTION_ENTRY, (uintptr_t)function},
    };

    kymo_port_see_code(items[0].data);
    kymo_port_see_code(items[1].data);
    kymo_ring_write(recorder, items, 2, NULL);
}

void __cyg_profile_func_exit(void *function, void *return_address)
{
    struct kymo_recorder *recorder = kymo_running();
    struct kymo_item item = {KYMO_EVENT_FUNCTION_EXIT, (uintptr_t)function};

    (void)return_address;
    if (recorder == NULL || !kymo_is_on(item.event))
        return;
    kymo_port_see_code(item.data);
    if (!kymo_ring_try_write(recorder, item.event, item.data))
        kymo_ring_write(recorder, &item, 1, NULL);
}
