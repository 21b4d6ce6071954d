/* What a dump needs to know of the start. */
#ifndef KYMO_PORT_FIRMWARE_SESSION_H
#define KYMO_PORT_FIRMWARE_SESSION_H

#include <stdbool.h>

/* Whether a start or a name has taken the region's memory over since the reset. */
bool kymo_is_region_taken(void);

/* Whether the header is that of a recording of this build's sizes and frequency, not stopped. */
bool kymo_has_own_header(void);

/* NULL until a stack is watched. It checks a few words, or with its argument all. */
extern void (*kymo_check_stacks)(bool checks_all);

#endif
