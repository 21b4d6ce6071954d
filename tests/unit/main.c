/* Runs the suite that is named, or else lists them. */
#include "suites.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(void);
} suites[] = {
    {"base", test_base},         {"deflate", test_deflate},
    {"idle", test_idle},         {"region", test_region},
    {"tasks", test_tasks},       {"schedules", test_schedules},
    {"readers", test_readers},   {"fiber_figures", test_fiber_figures},
    {"arm_code", test_arm_code},
};

int main(int count, char **arguments)
{
    for (size_t i = 0; i < sizeof suites / sizeof suites[0]; i++) {
        if (count == 1)
            puts(suites[i].name);
        else if (strcmp(arguments[1], suites[i].name) == 0)
            return suites[i].run() != 0;
    }
    return count != 1;
}
