/* What a crash leaves in the region. */
#ifndef KYMO_PORT_CRASH_NOTE_H
#define KYMO_PORT_CRASH_NOTE_H

#include "core/recorder.h"

#include <signal.h>

/* Records the fatal events, and fills the crash section but for the stack. */
void kymo_note_crash(struct kymo_recorder *recorder, const siginfo_t *details, const void *context);

/* Adds the words of a page of the stack, counted from 0. It faults if that is not mapped. False
 * past the last. */
bool kymo_note_stack_page(const struct kymo_recorder *recorder, uint32_t page);

#endif
