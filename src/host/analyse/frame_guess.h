/* Steps that call frame information cannot make. Each is checked against the code of the call. */
#ifndef KYMO_HOST_FRAME_GUESS_H
#define KYMO_HOST_FRAME_GUESS_H

#include "host/analyse/frame_rules.h"

/* For code without rules that keeps a chain of frame pointers, as generated code mostly does. */
bool step_by_frame_pointer(const struct unwind_source *source, const struct registers *frame,
                           struct registers *caller);

/* For a rule that needs the frame pointer, which the kernel does not tell of a blocked thread. */
bool step_by_search(const struct unwind_source *source, const struct registers *frame,
                    struct registers *caller);

#endif
