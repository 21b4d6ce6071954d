/* The calls that end a loop. */
#include "agent/loops.h"
#include "agent/next.h"
#include "port/linux/modules.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

KYMO_DEFINE_NEXT(close)
KYMO_DEFINE_NEXT(exit)

/* The linker sends the recorder's own calls here, past every interposer. */
int __wrap_close(int fd); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

int __wrap_close(int fd)
{
    return (int)syscall(SYS_close, fd);
}

KYMO_INTERPOSER int close(int fd)
{
    if (kymo_loops.count != 0)
        kymo_before_close(fd);
    return next_close()(fd);
}

/* After main, libc calls its own. */
KYMO_INTERPOSER void exit(int status)
{
    kymo_end_loops(true);
    next_exit()(status);
    __builtin_unreachable();
}

__attribute__((destructor)) static void after_main(void)
{
    int saved_errno = errno;

    kymo_end_loops(false);
    /* The sums of --events may have places in libraries that came since the start. */
    if (kymo_running() != NULL)
        kymo_scan_modules();
    errno = saved_errno;
}
