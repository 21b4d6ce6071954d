/* For test programs: a check that ends the program, and a wait that ignores signals. */
#ifndef KYMO_TESTS_EXPECT_H
#define KYMO_TESTS_EXPECT_H

#include "../../src/format/monotonic.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EXPECT(condition) expect(condition, __FILE__, __LINE__, #condition)

static inline void expect(bool holds, const char *file, int line, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
        _Exit(1);
    }
}

static inline void sleep_us(uint64_t us)
{
    struct timespec left = {(time_t)(us / 1000000), (long)(us % 1000000 * 1000)};

    while (nanosleep(&left, &left) != 0)
        continue;
}

struct scenario {
    const char *name;
    void (*run)(const char *path);
};

/* The main function of a program that takes a scenario's name and a path. */
static inline int run_scenario(const struct scenario *scenarios, int argc, char **argv)
{
    EXPECT(argc == 3);
    while (scenarios->name != NULL && strcmp(scenarios->name, argv[1]) != 0)
        scenarios++;
    EXPECT(scenarios->name != NULL);
    scenarios->run(argv[2]);
    return 0;
}

#endif
