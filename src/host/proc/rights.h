/* Says why this user may not look into a process, in words that name what is missing. */
#ifndef KYMO_HOST_PROC_RIGHTS_H
#define KYMO_HOST_PROC_RIGHTS_H

#include <sys/types.h>

/* NULL if the process can be watched from outside. The caller frees the text. */
char *why_not_observable(pid_t pid);

/* The likely reason why perf events were refused. The caller frees it. */
char *why_no_perf_events(void);

#endif
