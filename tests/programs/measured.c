/* A program whose hooks a test calls, one line of input each. It answers every line. */
#include "expect.h"

#include <kymo/kymo.h>

static kymo_executor *executor;

/* Names come in hex, so that they can have any bytes. */
static const char *name_from(const char *hex)
{
    static char name[256];
    size_t size = 0;

    for (; hex[0] != '\n' && size + 1 < sizeof name; hex += 2)
        name[size++] = (char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    name[size] = '\0';
    return name;
}

static void obey(const char *word, uintptr_t number, const char *name)
{
    if (strcmp(word, "executor") == 0)
        executor = kymo_executor_open(name);
    else if (strcmp(word, "adopt") == 0)
        EXPECT(kymo_node_adopt(kymo_node_open(name), number) == 0);
    else if (strcmp(word, "adopt_current") == 0)
        EXPECT(kymo_node_adopt_current(kymo_node_open(name)) == 0);
    else if (strcmp(word, "pass") == 0)
        kymo_on_pass(executor);
    else if (strcmp(word, "wake") == 0)
        kymo_on_wake(executor, number);
    else if (strcmp(word, "begin") == 0)
        kymo_on_run_begin(executor, number);
    else if (strcmp(word, "end") == 0)
        kymo_on_run_end(executor, number);
    else if (strcmp(word, "idle") == 0)
        kymo_on_idle(executor);
    else if (strcmp(word, "sleep_ms") == 0)
        sleep_us(number * 1000);
    else
        EXPECT(false);
}

int main(void)
{
    char line[600];

    EXPECT(kymo_start(NULL) == 0);
    while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin) != NULL) {
        char *rest = line;
        const char *word = strsep(&rest, " ");

        EXPECT(rest != NULL);

        uintptr_t number = strtoul(rest, &rest, 10);

        obey(word, number, name_from(rest + 1));
    }
    return 0;
}
