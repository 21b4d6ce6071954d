/* workloads KIND FILE: saves a recording of one kind. "calls" needs -finstrument-functions. */
#include <kymo/kymo.h>

#include <stdlib.h>
#include <string.h>

#define STEPS 20000u

static int compare(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uintptr_t));
}

static uintptr_t scramble(uintptr_t value)
{
    value *= 0x9e3779b1u;
    return value ^ value >> 15;
}

static void sort_some(uintptr_t seed)
{
    uintptr_t values[3] = {scramble(seed), scramble(seed + 1), seed};

    qsort(values, 3, sizeof *values, compare);
}

int main(int argc, char **argv)
{
    if (argc != 3 || kymo_start(NULL) != 0)
        return 1;

    kymo_executor *loop = kymo_executor_open("loop");

    for (uintptr_t i = 0; i < STEPS; i++) {
        if (strcmp(argv[1], "counter") == 0) {
            kymo_record(KYMO_USER(0), i);
        } else if (strcmp(argv[1], "constant") == 0) {
            kymo_record(KYMO_USER(0), 7);
        } else if (strcmp(argv[1], "tasks") == 0) {
            uintptr_t task = (uintptr_t)argv + scramble(i) % 200 * 64;

            kymo_on_wake(loop, task);
            kymo_on_run_begin(loop, task);
            kymo_on_run_end(loop, task);
        } else {
            sort_some(i);
        }
    }
    return kymo_save(argv[2]) != 0;
}
