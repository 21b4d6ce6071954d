/* The core has no <errno.h>. Linux and newlib agree on these values. */
#ifndef KYMO_CORE_ERRORS_H
#define KYMO_CORE_ERRORS_H

#define KYMO_ESRCH 3
#define KYMO_EAGAIN 11
#define KYMO_ENOMEM 12
#define KYMO_ENODEV 19
#define KYMO_EINVAL 22
#define KYMO_ENOSPC 28
#define KYMO_ENODATA 61
#define KYMO_ENOBUFS 105

/* Only firmware gets this from here, so it is newlib's. */
#define KYMO_EALREADY 120

#endif
