/* Reading a mapped file that someone cuts short raises SIGBUS, which must not end a server. */
#ifndef KYMO_HOST_METRICS_GUARD_H
#define KYMO_HOST_METRICS_GUARD_H

#include <stdbool.h>

/* Until unguard_mappings, what is cut off reads as zeros. For one thread at a time. */
void guard_mappings(void);
void unguard_mappings(void);

/* Whether any such zeros were read since guard_mappings. */
bool mapping_was_cut(void);

#endif
