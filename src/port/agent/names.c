/*
 * The catalog of names and modules. The core's lock cannot fail, so it does nothing here, and the
 * agent takes a lock that can fail around the calls that need one.
 */
#include "agent.h"
#include "core/recorder.h"
#include "modules.h"
#include "session.h"

#include <string.h>

/* The wait is bounded, since the holder may be preempted, or interrupted by this signal handler. */
#define SPINS 20000u

static uint32_t lock;

/* A child takes the names from here, since its parent's slot may be gone by then. */
static uint8_t *private_copy;
static uint32_t copied;

void kymo_port_lock(kymo_port_hold *hold)
{
    (void)hold;
}

void kymo_port_unlock(const kymo_port_hold *hold)
{
    (void)hold;
}

struct kymo_recorder *kymo_port_first_recorder(void)
{
    return NULL;
}

bool kymo_try_lock_names(bool spins)
{
    for (unsigned tries = spins ? SPINS : 1; tries > 0; tries--) {
        /* Partner: kymo_unlock_names. */
        if (kymo_load(&lock) == 0 && kymo_port_swap(&lock, 0, 1))
            return true;
    }
    return false;
}

void kymo_unlock_names(void)
{
    const struct kymo_recorder *recorder = kymo_registry();
    uint32_t size = recorder->registered.catalog_size;

    memcpy(private_copy + copied, recorder->view.catalog + copied, size - copied);
    /* Partner: a child that another thread forks just now. */
    kymo_store_release(&copied, size);
    kymo_store_release(&lock, 0);
}

void kymo_keep_names_in(uint8_t *copy)
{
    private_copy = copy;
}

void kymo_inherit_names(void)
{
    kymo_registry()->registered.catalog_size = copied;
    lock = 0;
}

void kymo_restore_names(void)
{
    const struct kymo_recorder *recorder = kymo_registry();

    memcpy(recorder->view.catalog, private_copy, copied);
    recorder->view.header->catalog_size = copied;
    recorder->view.header->executor_count = recorder->registered.executors;
}

/* Nothing unloads a module before main, or while one of its functions is running. */
static bool peek(uintptr_t address, void *out, size_t size)
{
    memcpy(out, (const void *)address, size);
    return true;
}

void kymo_note_first_modules(void)
{
    if (!kymo_note_mapped_modules(&(struct kymo_module_reader){peek, kymo_may_call_kernel()}))
        kymo_count_shortfall(kymo_registry(), KYMO_SHORT_OF_MODULES);
    kymo_unlock_names();
}

bool kymo_look_for_module(const struct kymo_loaded_object *object)
{
    if (!kymo_try_lock_names(false))
        return false;
    kymo_note_object(&(struct kymo_module_reader){peek, false}, object);
    kymo_unlock_names();
    return true;
}
