/* What the two files of the program `steps` share. It builds with any C library. */
#ifndef KYMO_TESTS_STEPS_H
#define KYMO_TESTS_STEPS_H

#include <stdbool.h>

#define NEED(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__))

_Noreturn void fail_at(const char *file, int line);

/* Writes a line with one call of write. */
void say(const char *word, long number);

/* What follows "name=" in the step, or "" if it is just the name. NULL for another step. */
const char *value_of(const char *step, const char *name);

/* For a step that has no say in where the later ones run. False if there is no such step. */
bool take_step_alone(const char *step);

/* Returns the exit status. */
int take_steps(char **steps);

#endif
