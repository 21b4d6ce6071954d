/* How long a planted stall is. An emulated watcher needs longer to get its first sample. */
#ifndef KYMO_TESTS_STALL_LENGTH_H
#define KYMO_TESTS_STALL_LENGTH_H

#include <stdlib.h>

static inline int stall_ms(void)
{
    return getenv("KYMO_SLOWNESS") != NULL ? 1500 : 300;
}

#endif
