/* The dumps of any format. Only they need the encoder and its memory. */
#include "core/errors.h"
#include "core/recorder.h"
#include "format/static_stream.h"
#include "port/firmware/dump.h"

#include <kymo/firmware.h>

#undef kymo_dump
#undef kymo_dump_previous

static struct kymo_deflater deflater;
static uint32_t is_deflater_taken;

static void deflate_byte(void *context, uint8_t byte)
{
    kymo_deflate_add(context, &byte, 1);
}

static int dump_compressed(kymo_write_function *write, void *context, kymo_recording_finder *find)
{
    struct kymo_dumper dumper = {.write = write, .context = context};
    uint64_t end;
    int result = find(&end);

    if (result != 0)
        return result;
    kymo_dump_begin(&dumper, KYMO_DUMP_MARKER("BEGIN", " ZLIB"));
    kymo_deflate_begin(&deflater, kymo_dump_byte, &dumper);
    kymo_stream_static_region(deflate_byte, &deflater, end);
    kymo_deflate_end(&deflater);
    return kymo_dump_end(&dumper, KYMO_DUMP_MARKER("END", " ZLIB"));
}

static int dump_as(unsigned format, kymo_write_function *write, void *context,
                   kymo_recording_finder *find)
{
    if (!kymo_is_dump_format(format) || write == NULL)
        return -KYMO_EINVAL;
    /* A fault in the middle of one dump must still get its own out. */
    if (format == KYMO_DUMP_BASE64 || !kymo_port_swap(&is_deflater_taken, 0, 1))
        return kymo_dump_uncompressed(write, context, find);

    int result = dump_compressed(write, context, find);

    /* Partner: the swap above. */
    kymo_store_release(&is_deflater_taken, 0);
    return result;
}

int kymo_dump(unsigned format, kymo_write_function *write, void *context)
{
    return dump_as(format, write, context, kymo_find_running);
}

int kymo_dump_previous(unsigned format, kymo_write_function *write, void *context)
{
    return dump_as(format, write, context, kymo_find_previous_boot);
}
