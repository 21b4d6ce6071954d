/* Writes the time of stalls for pprof. Field numbers are those of its proto/profile.proto. */
#include "host/export/flame/flame.h"

#include "host/export/protobuf.h"
#include "host/export/words.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* It is the comment in the gzip header. */
#define SIGNATURE "stall time, written by kymo"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION
};

enum {
    TYPE_NAME = 1,
    TYPE_UNIT
};
enum {
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT
};
enum {
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_LINES = 9
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_LINE = 4
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_FILE = 4
};

/* A message's fields may come in any order, so each table's rows are written as they are needed. */
struct pprof {
    message_bytes bytes;
    pb_ostream_t stream;
    /* Each gives a row's number by its hash. */
    struct id_map strings;
    struct id_map functions;
    struct id_map locations;
};

/* Sets `number` for the hash, counted from 0. Returns whether that is new. */
static bool is_new(struct id_map *table, uint64_t hash, uint32_t *number)
{
    if ((*number = id_map_get(table, hash)) != NO_INDEX)
        return false;
    id_map_put(table, hash, *number = (uint32_t)table->count);
    return true;
}

static uint32_t string_of(struct pprof *pprof, const char *text)
{
    char *shown = printable_text(text != NULL ? text : "");
    uint32_t number;

    if (is_new(&pprof->strings, hash_text(0, shown), &number))
        put_text(&pprof->stream, PROFILE_STRING, shown);
    free(shown);
    return number;
}

/* Writes a message whose fields are all numbers. A pair is a field and its value. */
static void put_numbers(struct pprof *pprof, uint32_t field, const uint64_t (*pairs)[2],
                        size_t count)
{
    size_t start = begin_message(&pprof->stream, field);

    for (size_t i = 0; i < count; i++)
        put_number(&pprof->stream, (uint32_t)pairs[i][0], pairs[i][1]);
    end_message(&pprof->stream, start);
}

#define PUT_NUMBERS(pprof, field, ...)                                                             \
    put_numbers(pprof, field, (const uint64_t[][2]){__VA_ARGS__},                                  \
                sizeof((uint64_t[][2]){__VA_ARGS__}) / sizeof(uint64_t[2]))

/* Ids count from 1. */
static uint32_t location_of(struct pprof *pprof, const struct frame *frame)
{
    char *text = function_name(frame);
    uint32_t name = string_of(pprof, text);
    uint32_t file = string_of(pprof, frame->file);
    uint32_t function;
    uint32_t location;

    free(text);
    if (is_new(&pprof->functions, (uint64_t)name << 32 | file, &function))
        PUT_NUMBERS(pprof, PROFILE_FUNCTION, {FUNCTION_ID, function + 1}, {FUNCTION_NAME, name},
                    {FUNCTION_FILE, file});
    if (is_new(&pprof->locations, (uint64_t)function << 32 | frame->line, &location)) {
        size_t start = begin_message(&pprof->stream, PROFILE_LOCATION);

        put_number(&pprof->stream, LOCATION_ID, location + 1);
        put_number(&pprof->stream, LOCATION_MAPPING, 1);
        PUT_NUMBERS(pprof, LOCATION_LINE, {LINE_FUNCTION, function + 1},
                    {LINE_NUMBER, frame->line});
        end_message(&pprof->stream, start);
    }
    return location + 1;
}

static void put_sample(void *context, const struct stall_share *share)
{
    struct pprof *pprof = context;
    const struct process *process = &share->profile->process;
    const char *task = stall_task_name(share->profile, share->stall);
    const char *const labels[][2] = {{"cause", cause_word(share->cause)},
                                     {"call", share->call},
                                     {"task", task},
                                     {"host", process->host},
                                     {"process", process->name}};
    uint32_t strings[COUNT_OF(labels)][2];
    uint32_t *locations = allocate(share->frame_count + 1, sizeof *locations);
    size_t count = 0;

    for (size_t i = 0; i < 2 * COUNT_OF(labels); i++)
        strings[i / 2][i % 2] = string_of(pprof, labels[i / 2][i % 2]);
    for (size_t i = share->frame_count; i-- > 0;)
        locations[count++] = location_of(pprof, share->frames[i]);
    /* pprof leaves a sample with no location out of its views. */
    if (count == 0)
        locations[count++] = location_of(pprof, &(struct frame){.function = task});

    size_t start = begin_message(&pprof->stream, PROFILE_SAMPLE);

    for (size_t i = 0; i < count; i++)
        put_number(&pprof->stream, SAMPLE_LOCATION, locations[i]);
    put_number(&pprof->stream, SAMPLE_VALUE, share->ns);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (strings[i][1] != 0)
            PUT_NUMBERS(pprof, SAMPLE_LABEL, {LABEL_KEY, strings[i][0]},
                        {LABEL_TEXT, strings[i][1]});
    }
    end_message(&pprof->stream, start);
    free(locations);
}

static void write_gzip(const message_bytes *bytes, FILE *out)
{
    gz_header header = {.comment = (Bytef[]){SIGNATURE}};
    z_stream zip = {.next_in = bytes->items, .avail_in = (uInt)bytes->count};
    uint8_t buffer[16384];
    int result = deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16,
                              MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);

    require_memory(result == Z_OK ? &zip : NULL);
    deflateSetHeader(&zip, &header);
    while (result == Z_OK) {
        zip.next_out = buffer;
        zip.avail_out = sizeof buffer;
        result = deflate(&zip, Z_FINISH);
        fwrite(buffer, 1, sizeof buffer - zip.avail_out, out);
    }
    deflateEnd(&zip);
}

bool write_pprof(const struct session *first, FILE *out)
{
    struct pprof pprof = {.stream = stream_of(&pprof.bytes)};
    struct process_sums sums = sum_processes(first->profile);

    /* The first string must be the empty one. */
    string_of(&pprof, "");
    PUT_NUMBERS(&pprof, PROFILE_SAMPLE_TYPE, {TYPE_NAME, string_of(&pprof, "stall")},
                {TYPE_UNIT, string_of(&pprof, "nanoseconds")});
    /* With these flags, pprof looks for no binary. */
    PUT_NUMBERS(&pprof, PROFILE_MAPPING, {MAPPING_ID, 1},
                {MAPPING_FILE, string_of(&pprof, main_process(first->profile)->process.name)},
                {MAPPING_HAS_FUNCTIONS, 1}, {MAPPING_HAS_LINES, 1});
    put_number(&pprof.stream, PROFILE_TIME, start_time(first->profile));
    put_number(&pprof.stream, PROFILE_DURATION, watched_time(&sums));
    walk_stall_time(first->profile, put_sample, &pprof);
    if (sums.stalls == 0)
        warn_user(first->diagnostics, "it has no stalls, so the profile is empty");
    write_gzip(&pprof.bytes, out);
    free(pprof.bytes.items);
    id_map_free(&pprof.strings);
    id_map_free(&pprof.functions);
    id_map_free(&pprof.locations);
    return true;
}

bool is_own_pprof(const char *path, const uint8_t *start, size_t size)
{
    (void)path;
    return memmem(start, size, SIGNATURE, sizeof SIGNATURE) != NULL;
}
