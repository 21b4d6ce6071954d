/* Reading a file of /proc with no calls but open, read and close. Safe in a signal handler. */
#ifndef KYMO_PORT_LINES_H
#define KYMO_PORT_LINES_H

#include <stdbool.h>

/*
 * Visits each line, without its newline. One that is longer than two paths is passed over. False
 * unless the whole file was read. It has one buffer, so call it under the port's lock.
 */
bool kymo_each_line(const char *path, void (*visit)(char *line, void *context), void *context);

#endif
