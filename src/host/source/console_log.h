/* Finds a fatal dump in a console log, and undoes its Base64 and zlib. */
#ifndef KYMO_HOST_CONSOLE_LOG_H
#define KYMO_HOST_CONSOLE_LOG_H

#include "host/source/spool.h"

#include <stdio.h>

/* Reads the last dump into `spool`, and gives the line where it begins. */
bool read_console_log(FILE *log, struct spool *spool, uint64_t *first_line,
                      struct diagnostics *diagnostics);

#endif
