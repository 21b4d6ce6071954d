#include "polls.h"

#include <kymo/options.h>

#include <dlfcn.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#if KYMO_WITH_ACCOUNTING

static int kernel_pwait(int descriptor, struct epoll_event *events, int room, int timeout,
                        const sigset_t *mask)
{
    /* The kernel's signal set is smaller than libc's. */
    return (int)syscall(SYS_epoll_pwait, descriptor, events, room, timeout, mask, _NSIG / 8);
}

static int kernel_wait(int descriptor, struct epoll_event *events, int room, int timeout)
{
    return kernel_pwait(descriptor, events, room, timeout, NULL);
}

/* Relaxed, as the old and the new value both work. A static link has no next definition. */
static __typeof__(kernel_wait) *next_wait = kernel_wait;
static __typeof__(kernel_pwait) *next_pwait = kernel_pwait;

void kymo_uv_find_polls(void)
{
    __typeof__(next_wait) wait = (__typeof__(wait))dlsym(RTLD_NEXT, "epoll_wait");
    __typeof__(next_pwait) pwait = (__typeof__(pwait))dlsym(RTLD_NEXT, "epoll_pwait");

    if (wait == NULL || pwait == NULL) {
        /* The program must not find our error there. */
        dlerror();
        return;
    }
    __atomic_store_n(&next_wait, wait, __ATOMIC_RELAXED);
    __atomic_store_n(&next_pwait, pwait, __ATOMIC_RELAXED);
}

__attribute__((visibility("default"))) int epoll_wait(int epfd, struct epoll_event *events,
                                                      int maxevents, int timeout)
{
    bool is_followed = kymo_uv_poll_begins(epfd, (uintptr_t)events, timeout);
    int result = __atomic_load_n(&next_wait, __ATOMIC_RELAXED)(epfd, events, maxevents, timeout);

    if (is_followed)
        kymo_uv_poll_ends();
    return result;
}

__attribute__((visibility("default"))) int
epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout, const sigset_t *ss)
{
    bool is_followed = kymo_uv_poll_begins(epfd, (uintptr_t)events, timeout);
    int result =
        __atomic_load_n(&next_pwait, __ATOMIC_RELAXED)(epfd, events, maxevents, timeout, ss);

    if (is_followed)
        kymo_uv_poll_ends();
    return result;
}

#endif
