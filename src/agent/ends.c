/* The calls that end a loop. */
#include "agent/loops.h"
#include "agent/next.h"
#include "port/linux/agent.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

KYMO_DEFINE_NEXT(close)
KYMO_DEFINE_NEXT(epoll_create)
KYMO_DEFINE_NEXT(epoll_create1)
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
        kymo_end_descriptor(fd, true);
    return next_close()(fd);
}

/* libuv closes with the bare system call, so only a new descriptor with its number tells. */
static int note_new(int descriptor)
{
    kymo_end_descriptor(descriptor, false);
    return descriptor;
}

KYMO_INTERPOSER int epoll_create(int size)
{
    return note_new(next_epoll_create()(size));
}

KYMO_INTERPOSER int epoll_create1(int flags)
{
    return note_new(next_epoll_create1()(flags));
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
    if (kymo_is_recording())
        kymo_scan_modules();
    errno = saved_errno;
}
