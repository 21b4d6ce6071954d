/* The calls that end a loop, or the process. */
#include "agent/connections.h"
#include "agent/forks.h"
#include "agent/loops.h"

#include <errno.h>

INTERPOSE(int, close, int descriptor)
{
    if (kymo_own_thread.count != 0)
        kymo_before_close(descriptor);
    kymo_set_role(descriptor, KYMO_NO_ROLE);
    return NEXT(close)(descriptor);
}

static int note_new(int descriptor)
{
    kymo_after_epoll_create(descriptor);
    kymo_set_role(descriptor, KYMO_NO_ROLE);
    return descriptor;
}

INTERPOSE(int, epoll_create, int size)
{
    return note_new(NEXT(epoll_create)(size));
}

INTERPOSE(int, epoll_create1, int flags)
{
    return note_new(NEXT(epoll_create1)(flags));
}

/* A return from main does not come here, since libc then calls its own exit directly. */
INTERPOSE(void, exit, int status)
{
    if (!kymo_is_vfork_child)
        kymo_record_exit_code(status);
    kymo_end_loops(KYMO_CALLED_EXIT);
    NEXT(exit)(status);
}

/* A child may be gone before the command can ask the kernel how it ended. */
INTERPOSE(void, _exit, int status)
{
    if (!kymo_is_vfork_child) {
        kymo_record_exit_code(status);
        kymo_end_loops(KYMO_CUT_OFF);
        kymo_let_watcher_finish();
    }
    NEXT(_exit)(status);
}

__attribute__((destructor)) static void after_main(void)
{
    int saved_errno = errno;

    if (kymo_is_vfork_child)
        return;
    kymo_end_loops(KYMO_LEFT_MAIN);
    kymo_record_clean_end();
    kymo_let_watcher_finish();
    errno = saved_errno;
}
