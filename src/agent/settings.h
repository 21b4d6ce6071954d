/* The settings that a program makes through libc's syscall. */
#ifndef KYMO_AGENT_SETTINGS_H
#define KYMO_AGENT_SETTINGS_H

/* Call it after any system call that has succeeded, with its arguments. */
void kymo_note_setting(long number, const unsigned long *words);

#endif
