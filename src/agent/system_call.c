/* libc's syscall, which programs use for calls that libc has no wrapper for. */
#include "agent/settings.h"
#include "agent/waits.h"

#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>

#define PASSED_ON NEXT(syscall)(number, a, b, c, d, e, f)

/* It is variadic for its callers. On both architectures, that passes integers just like this. */
INTERPOSE(long, syscall, long number, unsigned long a, unsigned long b, unsigned long c,
          unsigned long d, unsigned long e, unsigned long f)
{
    switch (number) {
    case SYS_futex:
        if (((int)b & FUTEX_CMD_MASK) == FUTEX_WAIT ||
            ((int)b & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
            RETURN_IF_FOLLOWED(KYMO_PARK, d == 0, PASSED_ON);
        return PASSED_ON;
    case SYS_io_uring_enter:
        if ((d & IORING_ENTER_GETEVENTS) == 0)
            return PASSED_ON;
        RETURN_AFTER_WAIT(on_ring((int)a, (unsigned)c != 0), PASSED_ON);
#ifdef __x86_64__
    case SYS_poll:
        RETURN_AFTER_WAIT(on_list((struct pollfd *)a, (unsigned)b, (int)c != 0), PASSED_ON);
    case SYS_select:
#endif
    case SYS_pselect6:
        /* Both kinds of timeout are two words. */
        RETURN_AFTER_WAIT(
            on_sets((int)a, (fd_set *)b, (fd_set *)c, is_blocking((struct timespec *)e)),
            PASSED_ON);
    case SYS_ppoll:
        RETURN_AFTER_WAIT(
            on_list((struct pollfd *)a, (unsigned)b, is_blocking((struct timespec *)c)), PASSED_ON);
#ifdef __x86_64__
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        RETURN_AFTER_WAIT(
            on_epoll((int)a, (struct epoll_event *)b, (int)c,
                     number == SYS_epoll_pwait2 ? is_blocking((struct timespec *)d) : (int)d != 0),
            PASSED_ON);
    case SYS_close:
        kymo_before_close((int)a);
        break;
    default:
        break;
    }

    long result = PASSED_ON;

    if (result >= 0 && number == SYS_epoll_create1)
        kymo_after_epoll_create((int)result);
    if (result >= 0)
        kymo_note_setting(number, (const unsigned long[]){a, b, c});
    return result;
}
