#include "host/source/source.h"

#include "host/source/console_log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every raw stream begins with four equal bytes, one of these. */
static bool begins_raw_stream(int byte)
{
    return byte == 0x11 || byte == 0x22 || byte == 0x33 || byte == 0x44;
}

static bool is_raw_stream(FILE *input)
{
    int bytes[4];
    int count = 0;

    while (count < 4 && (bytes[count] = getc(input)) != EOF)
        count++;

    bool is_raw = count == 4 && begins_raw_stream(bytes[0]) && bytes[0] == bytes[1] &&
                  bytes[0] == bytes[2] && bytes[0] == bytes[3];

    while (count > 0)
        ungetc(bytes[--count], input);
    return is_raw;
}

static bool copy_to_spool(FILE *input, struct spool *spool)
{
    uint8_t bytes[16 << 10];

    for (size_t size; (size = fread(bytes, 1, sizeof bytes, input)) > 0;) {
        if (!spool_write(spool, bytes, size))
            return false;
    }
    return true;
}

static bool read_input(struct source *source, FILE *input, struct diagnostics *diagnostics)
{
    struct stat status;

    if (fstat(fileno(input), &status) != 0 || S_ISDIR(status.st_mode))
        return give_up(diagnostics, "is a folder; kymo reads a recording, a stream or a log");
    source->device = status.st_dev;
    source->inode = status.st_ino;

    bool is_raw = is_raw_stream(input);

    if (is_raw && S_ISREG(status.st_mode) && ftello(input) == 0) {
        source->descriptor = dup(fileno(input));
        source->size = (uint64_t)status.st_size;
        return source->descriptor >= 0 || give_up(diagnostics, "%s", strerror(errno));
    }

    struct spool *spool = spool_open(diagnostics);

    if (spool == NULL)
        return false;

    bool done = (is_raw ? copy_to_spool(input, spool)
                        : read_console_log(input, spool, &source->first_line, diagnostics)) &&
                spool_flush(spool);

    source->descriptor = spool->descriptor;
    source->size = spool->size;
    free(spool);
    return done && (!ferror(input) || give_up(diagnostics, "cannot read: %s", strerror(errno)));
}

bool source_open(struct source *source, const char *name, struct diagnostics *diagnostics)
{
    FILE *input = strcmp(name, "-") == 0 ? stdin : fopen(name, "rbe");

    *source = (struct source){.descriptor = -1};
    if (input == NULL)
        return give_up(diagnostics, "cannot open: %s", strerror(errno));

    bool done = read_input(source, input, diagnostics);

    if (input != stdin)
        fclose(input);
    return done;
}

void source_close(struct source *source)
{
    if (source->descriptor >= 0)
        close(source->descriptor);
    source->descriptor = -1;
}

struct place_text source_place(const struct source *source, uint64_t offset)
{
    struct place_text place;

    if (source->first_line == 0)
        snprintf(place.text, sizeof place.text, "byte %" PRIu64, offset);
    else
        snprintf(place.text, sizeof place.text, "byte %" PRIu64 " of the dump at line %" PRIu64,
                 offset, source->first_line);
    return place;
}
