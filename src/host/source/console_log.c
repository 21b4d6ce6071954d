#include "host/source/console_log.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#define LINE_MAX_SIZE 4096

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

struct dump {
    struct spool *spool;
    z_stream inflater;
    bool is_open;
    bool is_compressed;
    bool inflated_whole;
    uint32_t bits;
    unsigned bit_count;
    /* The first thing that was wrong with it, and where. */
    const char *fault;
    uint64_t fault_line;
};

static void note_fault(struct dump *dump, const char *fault, uint64_t line)
{
    if (dump->fault == NULL) {
        dump->fault = fault;
        dump->fault_line = line;
    }
}

static void inflate_bytes(struct dump *dump, uint8_t *bytes, size_t size, uint64_t line)
{
    uint8_t out[16 << 10];
    int status;

    dump->inflater.next_in = bytes;
    dump->inflater.avail_in = (unsigned)size;
    do {
        dump->inflater.next_out = out;
        dump->inflater.avail_out = sizeof out;
        status = inflate(&dump->inflater, Z_NO_FLUSH);
        spool_write(dump->spool, out, sizeof out - dump->inflater.avail_out);
    } while (status == Z_OK && dump->inflater.avail_out == 0);
    dump->inflated_whole = status == Z_STREAM_END;
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        note_fault(dump, "the compressed data is damaged, and events may be wrong", line);
}

static void read_dump_line(struct dump *dump, const char *text, uint64_t line)
{
    uint8_t bytes[LINE_MAX_SIZE];
    size_t length = strspn(text, digits);
    size_t size = 0;

    if (text[length + strspn(text + length, "= \r\n")] != '\0')
        note_fault(dump, "this is not Base64, so the dump is read up to here", line);
    if (dump->fault != NULL)
        return;
    for (size_t i = 0; i < length; i++) {
        dump->bits = dump->bits << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
        dump->bit_count += 6;
        if (dump->bit_count >= 8) {
            dump->bit_count -= 8;
            bytes[size++] = (uint8_t)(dump->bits >> dump->bit_count);
        }
    }
    if (dump->is_compressed)
        inflate_bytes(dump, bytes, size, line);
    else
        spool_write(dump->spool, bytes, size);
}

bool read_console_log(FILE *log, struct spool *spool, uint64_t *first_line,
                      struct diagnostics *diagnostics)
{
    struct dump dump = {.spool = spool};
    char text[LINE_MAX_SIZE];
    uint64_t line = 0;
    unsigned dumps = 0;

    require_memory(inflateInit(&dump.inflater) == Z_OK ? &dump : NULL);
    while (fgets(text, sizeof text, log) != NULL) {
        line++;
        if (strstr(text, "*** BEGIN OF RECORDS BASE64") != NULL) {
            dump = (struct dump){
                spool, dump.inflater, true, strstr(text, " ZLIB ") != NULL, false, 0, 0, NULL, 0};
            inflateReset(&dump.inflater);
            spool_rewind(spool);
            *first_line = line;
            dumps++;
        } else if (dump.is_open && strstr(text, "*** END OF RECORDS BASE64") != NULL) {
            dump.is_open = false;
            if (dump.is_compressed && !dump.inflated_whole)
                note_fault(&dump, "the compressed data ends early", line);
        } else if (dump.is_open) {
            read_dump_line(&dump, text, line);
        }
    }
    inflateEnd(&dump.inflater);
    if (line == 0)
        return give_up(diagnostics, "it is empty");
    if (dumps == 0)
        return give_up(diagnostics,
                       "no record stream at byte 0, and no \"*** BEGIN OF RECORDS BASE64\" in its "
                       "%" PRIu64 " lines",
                       line);
    if (dumps > 1)
        warn_user(diagnostics, "the log has %u dumps; this is the last", dumps);
    if (dump.is_open)
        note_fault(&dump, "the dump is cut short", line);
    if (dump.fault != NULL)
        warn_damage(diagnostics, "line %" PRIu64 ": %s", dump.fault_line, dump.fault);
    return diagnostics->error == NULL;
}
