/*
 * line_joiner FILE: reads the file from each of its bytes on, and prints a line for each: the data
 * of the USER_0 events, the last node's name, and what was lost or damaged.
 */
#include "expect.h"
#include "host/decode/replay.h"
#include "host/util/files.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_SIZE_MAX (64u << 10)

static void print_rounds(const struct event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (events[i].number == KYMO_USER(0))
            printf("%" PRIu64 " ", events[i].data);
    }
}

static void read_file(const char *path)
{
    struct diagnostics diagnostics = {0};
    struct recording *recording = NULL;
    struct source source;

    if (source_open(&source, path, &(struct source_choice){0}, &diagnostics))
        recording = recording_open(&source, &diagnostics);
    else
        source_close(&source);
    if (recording != NULL) {
        const name_list *names = &recording->metadata.node_names;
        struct replay *replay = replay_open(recording, IN_TIME_ORDER, &diagnostics);
        struct event events[64];

        for (size_t count; (count = replay_next(replay, events, COUNT_OF(events))) != 0;)
            print_rounds(events, count);
        replay_close(replay);
        printf("%s lost %" PRIu64 " damaged %d\n", names->items[names->count - 1].text,
               recording->lost, diagnostics.damaged);
    } else {
        puts("refused");
    }
    recording_close(recording);
    diagnostics_free(&diagnostics);
}

int main(int argc, char **argv)
{
    static uint8_t bytes[FILE_SIZE_MAX];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    int rest = memfd_create("rest", 0);

    EXPECT(file != NULL && rest >= 0);

    size_t size = fread(bytes, 1, sizeof bytes, file);
    char *path = format_text("/proc/self/fd/%d", rest);

    for (size_t offset = 0; offset < size; offset++) {
        EXPECT(ftruncate(rest, 0) == 0 && write_at(rest, bytes + offset, size - offset, 0));
        read_file(path);
    }
    free(path);
    fclose(file);
    return 0;
}
