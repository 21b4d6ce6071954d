#include "agent/next.h"

#include <dlfcn.h>
#include <errno.h>

/* The linker gathers the library's own between these two. */
extern __attribute__((visibility("hidden"))) struct next_function __start_kymo_next[];
extern __attribute__((visibility("hidden"))) struct next_function __stop_kymo_next[];

PER_THREAD bool is_looking_up;

static void *look_up(const char *name)
{
    void *address = dlsym(RTLD_NEXT, name);

#ifdef __x86_64__
    /* Before glibc 2.36, that finds the oldest version, whose conditions have another layout. */
    if (__builtin_strncmp(name, "pthread_cond_", 13) == 0 &&
        __builtin_strcmp(name, "pthread_cond_clockwait") != 0 &&
        address == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
        return dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
    /* The program must not find the agent's error there. */
    if (address == NULL)
        dlerror();
    return address;
}

/* All at once and early, since dlsym is not for signal handlers, and clears what dlerror has. */
__attribute__((constructor(101))) void look_up_next_functions(void)
{
    int saved_errno = errno;
    bool was_looking_up = is_looking_up;

    is_looking_up = true;
    for (struct next_function *each = __start_kymo_next; each != __stop_kymo_next; each++) {
        /* Partner: next_address. */
        if (kymo_load(&each->address) == NULL)
            kymo_store(&each->address, look_up(each->name));
    }
    is_looking_up = was_looking_up;
    errno = saved_errno;
}
