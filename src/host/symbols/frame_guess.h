/* Steps that call frame information cannot make. Each is checked against the code of the call. */
#ifndef KYMO_HOST_SYMBOLS_FRAME_GUESS_H
#define KYMO_HOST_SYMBOLS_FRAME_GUESS_H

#include "host/symbols/frame_rules.h"

/* For code without rules that keeps a chain of frame pointers, as generated code mostly does. */
bool step_by_frame_pointer(const struct unwind_source *source, const struct registers *frame,
                           struct registers *caller);

/* For a rule that needs the frame pointer, which the kernel does not tell of a blocked thread. */
bool step_by_search(const struct unwind_source *source, const struct registers *frame,
                    struct registers *caller);

/* The first part of that search, which looks only where an x86-64 prologue says. */
bool step_by_prologue(const struct unwind_source *source, const struct registers *frame,
                      struct registers *caller);

/* Whether the x86-64 function at `start` may take more stack before `pc`: by alloca, or a page at a
 * time. */
bool may_grow_frame(const struct unwind_source *source, uint64_t start, uint64_t pc);

#endif
