#include "cycles.h"

#include <cpuid.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define POWER_MANAGEMENT_LEAF 0x80000007u
#define INVARIANT_TSC (1u << 8)

bool kymo_cycles_are_trusted(void)
{
    unsigned a, b, c, d;
    char sources[256] = " ";

    if (!__get_cpuid(POWER_MANAGEMENT_LEAF, &a, &b, &c, &d) || (d & INVARIANT_TSC) == 0)
        return false;

    /* The kernel takes the counter off this list when it finds processors that disagree. */
    int file = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                    O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return false;

    ssize_t size = read(file, sources + 1, sizeof sources - 2);

    close(file);
    return size > 0 && strstr(sources, " tsc ") != NULL;
}
