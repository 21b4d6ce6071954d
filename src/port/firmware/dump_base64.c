#include "port/firmware/dump.h"

#include "core/errors.h"
#include "core/recorder.h"
#include "format/static_stream.h"
#include "port/firmware/session.h"

#include <kymo/firmware.h>

int kymo_find_running(uint64_t *end)
{
    if (KYMO_HISTORY_SLOTS != 0 && kymo_check_stacks != NULL)
        kymo_check_stacks(true);
    *end = kymo_port_counter();
    return kymo_running() != NULL ? 0 : -KYMO_ENODATA;
}

int kymo_dump_uncompressed(kymo_write_function *write, void *context, kymo_recording_finder *find)
{
    struct kymo_dumper dumper = {.write = write, .context = context};
    uint64_t end;
    int result = write != NULL ? find(&end) : -KYMO_EINVAL;

    if (result != 0)
        return result;
    kymo_dump_begin(&dumper, KYMO_DUMP_MARKER("BEGIN", ""));
    kymo_stream_static_region(kymo_dump_byte, &dumper, end);
    return kymo_dump_end(&dumper, KYMO_DUMP_MARKER("END", ""));
}

int kymo_dump_base64_(kymo_write_function *write, void *context)
{
    return kymo_dump_uncompressed(write, context, kymo_find_running);
}

int kymo_dump_previous_base64_(kymo_write_function *write, void *context)
{
    return kymo_dump_uncompressed(write, context, kymo_find_previous_boot);
}
