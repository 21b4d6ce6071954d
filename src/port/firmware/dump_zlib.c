/* The dumps of any format. Only they need the encoder and its memory. */
#include "core/errors.h"
#include "core/recorder.h"
#include "port/firmware/dump.h"

#include <kymo/firmware.h>

#undef kymo_dump
#undef kymo_dump_previous

static int dump_as(unsigned format, kymo_write_function *write, void *context,
                   kymo_dump_function *dump)
{
    static struct kymo_deflater deflater;
    static uint32_t is_taken;

    if (!kymo_is_dump_format(format))
        return -KYMO_EINVAL;
    /* A fault in the middle of one dump must still get its own out. */
    if (format == KYMO_DUMP_BASE64 || !kymo_port_swap(&is_taken, 0, 1))
        return dump(NULL, write, context);

    int result = dump(&deflater, write, context);

    /* Partner: the swap above. */
    kymo_store_release(&is_taken, 0);
    return result;
}

int kymo_dump(unsigned format, kymo_write_function *write, void *context)
{
    return dump_as(format, write, context, kymo_dump_running);
}

int kymo_dump_previous(unsigned format, kymo_write_function *write, void *context)
{
    return dump_as(format, write, context, kymo_dump_survivor);
}
