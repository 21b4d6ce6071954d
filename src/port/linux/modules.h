/* Noting the executable and its libraries in the catalog, so that addresses can be named later. */
#ifndef KYMO_PORT_MODULES_H
#define KYMO_PORT_MODULES_H

#include <stdbool.h>
#include <stdint.h>

/* Notes what was loaded and unloaded since the last scan. Safe in a signal handler. */
void kymo_scan_modules(void);

/* As of the latest scan. */
bool kymo_is_code_address(uintptr_t address);

#endif
