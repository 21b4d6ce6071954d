/* Takes out of a line what terminals add, and undoes what loggers and markup spell out. */
#ifndef KYMO_HOST_INPUT_ESCAPES_H
#define KYMO_HOST_INPUT_ESCAPES_H

#include <stddef.h>

/* Works in place, and returns the new size. A line break that was spelled out becomes '\n'. */
size_t remove_escapes(char *text);

#endif
