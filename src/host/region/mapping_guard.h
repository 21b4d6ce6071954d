/* Reading a mapped file that someone cuts short raises SIGBUS, which must not end the command. */
#ifndef KYMO_HOST_REGION_MAPPING_GUARD_H
#define KYMO_HOST_REGION_MAPPING_GUARD_H

#include <stdbool.h>

/* Until the last unguard_mappings, what is cut off reads as zeros. For one thread at a time. */
void guard_mappings(void);
void unguard_mappings(void);

/* Whether any such zeros were read since the first guard_mappings. */
bool mapping_was_cut(void);

#endif
