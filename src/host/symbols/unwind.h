/* From a thread's registers and the words of its stack to its frames. */
#ifndef KYMO_HOST_SYMBOLS_UNWIND_H
#define KYMO_HOST_SYMBOLS_UNWIND_H

#include "host/model/profile.h"
#include "host/symbols/frame_rules.h"
#include "host/symbols/symbols.h"

#define FRAMES_MAX 256u

struct stack {
    /* Innermost first. A caller's address is inside its call. The user frees the list. */
    code_list frames;
    /* It reaches the thread's first function. */
    bool is_whole;
};

/* Adds the frames, from that of `registers` outwards, as seen at `ns`. */
void unwind(const struct unwind_source *source, struct registers registers, uint64_t ns,
            struct stack *stack);

/* From the words that a crash left. */
struct stack unwind_crash(const struct recording *recording, struct symbols *symbols);

#endif
