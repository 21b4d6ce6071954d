/*
 * The recorder's crash handler stands in for a signal's default action, unseen. The program finds
 * SIG_DFL there, and a handler of its own that ends by restoring SIG_DFL still leaves a stack.
 */
#ifndef KYMO_AGENT_FATAL_SIGNALS_H
#define KYMO_AGENT_FATAL_SIGNALS_H

/* The recorder installs its handler between these two. */
void kymo_note_signal_actions(void);
void kymo_stand_in_for_defaults(void);

#endif
