/* What a crash leaves in the region. */
#ifndef KYMO_PORT_CRASH_NOTE_H
#define KYMO_PORT_CRASH_NOTE_H

#include "core/recorder.h"

#include <signal.h>

#define KYMO_CRASH_PAGE 4096u

/* Enough for frames with large arrays, which are what overflows a stack. */
#define KYMO_CRASH_STACK_BYTES (1u << 20)

/* Pages below a stack that overflowed, which the stack pointer may be in. */
#define KYMO_GUARD_PAGES_MAX 200u

/* Records the fatal events, and fills the crash section but for the stack. */
void kymo_note_crash(struct kymo_recorder *recorder, const siginfo_t *details, const void *context);

/* Adds the words of a part of the stack, as far as they are in use. It faults if that is unmapped.
 */
void kymo_note_stack_words(const struct kymo_recorder *recorder, uintptr_t stack_pointer,
                           uintptr_t from, uintptr_t to);

#endif
