/* The calls by which a program changes something of its own that the agent depends on. */
#include "agent/forks.h"
#include "port/agent/agent.h"

#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

INTERPOSE(int, pthread_setname_np, pthread_t thread, const char *name)
{
    int result = NEXT(pthread_setname_np)(thread, name);

    if (result == 0)
        kymo_rename_task(thread, name);
    return result;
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

    if (result != 0 || kymo_is_vfork_child)
        return result;
    if (option == PR_SET_NAME)
        kymo_rename_task(pthread_self(), (const char *)words[0]);
    /* After either, reading the cycle counter raises SIGSEGV. */
    if ((option == PR_SET_SECCOMP && words[0] == SECCOMP_MODE_STRICT) ||
        (option == PR_SET_TSC && words[0] == PR_TSC_SIGSEGV))
        kymo_stop_recording();
    return result;
}

/* The pool's vacant slots would use up a new limit on address space, so they go. */
static int after_limit(int result, pid_t pid, int resource, const struct rlimit *limit)
{
    if (result == 0 && pid == 0 && resource == RLIMIT_AS && limit != NULL && !kymo_is_vfork_child)
        kymo_limit_address_space(limit->rlim_cur);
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

/* This would fill every slot with memory. */
INTERPOSE(int, mlockall, int flags)
{
    if ((flags & MCL_CURRENT) != 0)
        kymo_limit_address_space(0);
    return NEXT(mlockall)(flags);
}
