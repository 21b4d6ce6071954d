/* For a preloaded library: the function that one of its own stands in front of. */
#ifndef KYMO_TESTS_NEXT_CALL_H
#define KYMO_TESTS_NEXT_CALL_H

#include <dlfcn.h>

#define NEXT(name)                                                                                 \
    __extension__({                                                                                \
        static void *found;                                                                        \
        if (found == NULL)                                                                         \
            found = dlsym(RTLD_NEXT, #name);                                                       \
        (__typeof__(name) *)found;                                                                 \
    })

#endif
