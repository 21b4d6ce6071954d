/* From the words that a crash left to its stack, by the modules' call frame information. */
#ifndef KYMO_HOST_UNWIND_H
#define KYMO_HOST_UNWIND_H

#include "host/analyse/findings.h"
#include "host/analyse/symbols.h"

#define FRAMES_MAX 256u

struct stack {
    /* Innermost first. A caller's address is inside its call. The user frees the list. */
    code_list frames;
    /* It reaches the thread's first function. */
    bool is_whole;
};

struct stack unwind_crash(const struct recording *recording, struct symbols *symbols);

#endif
