/* Headers, chunks, blocks, metadata, timestamps, the analysis and every output. */
#include "cli/command.h"
#include "fuzz.h"
#include "host/region/item_format.h"

#include <getopt.h>

/* Else hardly any change would get past the sync records to the notes and runs behind them. */
static void mend_checks(uint8_t *bytes, size_t size)
{
    struct item_format format;
    uint32_t check = KYMO_CHECK_START;

    if (size < KYMO_STREAM_PREFIX_SIZE || !find_format(bytes, &format))
        return;
    for (size_t at = KYMO_STREAM_PREFIX_SIZE; at + format.size <= size; at += format.size) {
        struct item item = item_at(format, bytes + at);

        if (is_stream_prefix(format, item)) {
            /* Another process's stream begins, and its prefix may be shorter than an item. */
            at -= format.size - KYMO_STREAM_PREFIX_SIZE;
            check = KYMO_CHECK_START;
        } else if (kymo_word_event(item.word) == KYMO_OWN_SYNC_CHECK) {
            if (item.data % 16 != 0)
                put_item(format, bytes + at, (struct item){item.word, check});
            check = KYMO_CHECK_START;
        } else {
            check = kymo_check_item(check, item.word, item.data);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    uint8_t *mended = memcpy(allocate(size, 1), bytes, size);

    mend_checks(mended, size);

    char *path = as_file(mended, size);
    struct {
        const struct command *command;
        char *arguments[7];
    } runs[] = {
        {&report_command, {"report", path, "--stall=1us", "--json"}},
        {&report_command, {"report", path, "--stall=1ms", "--fail-on-stall"}},
        {&print_command, {"print", path, "--since=-1s", "--json"}},
        {&print_command, {"print", path, "--task=*", "--event=*"}},
        {&convert_command, {"convert", path, "-o", "fuzz-trace"}},
        {&report_command, {"report", path, "--since=+1ms", "--until=1000h"}},
        {&convert_command, {"convert", path, "-o", "fuzz-trace", "--since=-1ms"}},
        {&convert_command, {"convert", path, "-o", "/dev/null", "--to=perfetto", "--stall=1ms"}},
        {&convert_command, {"convert", path, "-o", "/dev/null", "--to=html", "--stall=1ms"}},
        {&convert_command, {"convert", path, "-o", "/dev/null", "--to=perfetto", "--until=-1ms"}},
        {&convert_command, {"convert", path, "-o", "/dev/null", "--to=html", "--since=+1ms"}},
    };
    /* One run for each input keeps it quick, and any byte can change which. */
    size_t choice = 0;
    int count = 0;

    for (size_t i = 0; i < size; i++)
        choice = (choice + bytes[i]) % COUNT_OF(runs);
    while (count < (int)COUNT_OF(runs->arguments) && runs[choice].arguments[count] != NULL)
        count++;
    optind = 0;
    if (run_command(runs[choice].command, count, runs[choice].arguments) == STATUS_USAGE)
        abort();
    free(mended);
    return 0;
}
