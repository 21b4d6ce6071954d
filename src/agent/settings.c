/* The calls by which a program changes something of its own that the agent depends on. */
#include "agent/settings.h"

#include "agent/forks.h"
#include "port/agent/agent.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

INTERPOSE(int, pthread_setname_np, pthread_t thread, const char *name)
{
    int result = NEXT(pthread_setname_np)(thread, name);

    if (result == 0)
        kymo_rename_task(thread, name);
    return result;
}

static void after_prctl(int option, unsigned long value)
{
    if (kymo_is_vfork_child)
        return;
    if (option == PR_SET_NAME)
        kymo_rename_task(pthread_self(), (const char *)value);
    if (option == PR_SET_SECCOMP)
        kymo_note_filter();
    /* After either, reading the cycle counter raises SIGSEGV. */
    if ((option == PR_SET_SECCOMP && value == SECCOMP_MODE_STRICT) ||
        (option == PR_SET_TSC && value == PR_TSC_SIGSEGV))
        kymo_stop_recording();
}

INTERPOSE(int, prctl, int option, ...)
{
    va_list list;
    unsigned long words[4];

    va_start(list, option);
    for (unsigned i = 0; i < 4; i++)
        words[i] = va_arg(list, unsigned long);
    va_end(list);

    int result = NEXT(prctl)(option, words[0], words[1], words[2], words[3]);

    if (result == 0)
        after_prctl(option, words[0]);
    return result;
}

/* The pool's vacant slots would use up a new limit on address space, so they go. */
static int after_limit(int result, pid_t pid, int resource, const struct rlimit *limit)
{
    if (result == 0 && resource == RLIMIT_AS && limit != NULL && !kymo_is_vfork_child)
        kymo_limit_address_space(pid, limit->rlim_cur);
    return result;
}

#define SETTING_A_LIMIT(suffix)                                                                    \
    INTERPOSE(int, setrlimit##suffix, int resource, const struct rlimit *limit)                    \
    {                                                                                              \
        return after_limit(NEXT(setrlimit##suffix)(resource, limit), 0, resource, limit);          \
    }                                                                                              \
    INTERPOSE(int, prlimit##suffix, pid_t pid, int resource, const struct rlimit *limit,           \
              struct rlimit *old)                                                                  \
    {                                                                                              \
        return after_limit(NEXT(prlimit##suffix)(pid, resource, limit, old), pid, resource,        \
                           limit);                                                                 \
    }

SETTING_A_LIMIT()
SETTING_A_LIMIT(64)

/* glibc has this from version 2.32. */
extern char __libc_single_threaded __attribute__((weak, visibility("default")));

/*
 * mlockall would fill every slot of the pool with memory. Even one slot may be more than the
 * program may lock.
 */
INTERPOSE(int, mlockall, int flags)
{
    int saved_errno = errno;

    if ((flags & MCL_CURRENT) != 0)
        kymo_limit_address_space(0, 0);

    int result = NEXT(mlockall)(flags);

    if (result == 0 || errno != ENOMEM || &__libc_single_threaded == NULL ||
        !__libc_single_threaded || !kymo_is_recording())
        return result;
    kymo_release_slot();
    errno = saved_errno;
    return NEXT(mlockall)(flags);
}

void kymo_note_setting(long number, const unsigned long *words)
{
    int first = (int)words[0];

    if (number == SYS_seccomp && first == SECCOMP_SET_MODE_STRICT)
        after_prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    else if (number == SYS_seccomp && first == SECCOMP_SET_MODE_FILTER)
        after_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER);
    else if (number == SYS_prctl)
        after_prctl(first, words[1]);
    else if (number == SYS_prlimit64)
        after_limit(0, first, (int)words[1], (const struct rlimit *)words[2]);
}
