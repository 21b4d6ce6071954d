/* Asking the dynamic loader which object holds an address, without a lock. */
#ifndef KYMO_PORT_LOADER_H
#define KYMO_PORT_LOADER_H

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct kymo_loaded_object {
    const uint8_t *start;
    const char *name;
};

/* glibc 2.35 has the call. Before it, only the scans at start and at each save find libraries. */
#ifdef DLFO_STRUCT_HAS_EH_DBASE
/* The agent goes into programs of any C library, which may lack it. */
#ifdef KYMO_IN_AGENT
#pragma weak _dl_find_object
#define KYMO_CAN_ASK_LOADER (_dl_find_object != NULL)
#else
#define KYMO_CAN_ASK_LOADER 1
#endif

static inline bool kymo_find_object(uintptr_t address, struct kymo_loaded_object *object)
{
    struct dl_find_object found;

    if (!KYMO_CAN_ASK_LOADER || _dl_find_object((void *)address, &found) != 0)
        return false;
    *object = (struct kymo_loaded_object){found.dlfo_map_start, found.dlfo_link_map->l_name};
    return true;
}
#else
#define KYMO_CAN_ASK_LOADER 0

static inline bool kymo_find_object(uintptr_t address, struct kymo_loaded_object *object)
{
    (void)address;
    (void)object;
    return false;
}
#endif

#endif
