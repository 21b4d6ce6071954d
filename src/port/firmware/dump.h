/* The two dumps of the static region. `deflater` is NULL for plain Base64. */
#ifndef KYMO_PORT_FIRMWARE_DUMP_H
#define KYMO_PORT_FIRMWARE_DUMP_H

#include "core/dump.h"

typedef int kymo_dump_function(struct kymo_deflater *deflater, kymo_write_function *write,
                               void *context);

kymo_dump_function kymo_dump_running;
kymo_dump_function kymo_dump_survivor;

#endif
