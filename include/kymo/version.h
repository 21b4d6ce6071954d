/* kymo's version. Within a major version, all that is public only grows. */
#ifndef KYMO_VERSION_H
#define KYMO_VERSION_H

#include <kymo/api.h>

#define KYMO_VERSION_MAJOR 1
#define KYMO_VERSION_MINOR 1
#define KYMO_VERSION_PATCH 0

/*
 * Returns the loaded library's version, as "1.1.0". The text is kymo's. Safe anywhere. For Linux.
 */
KYMO_API const char *kymo_version(void);

#endif
