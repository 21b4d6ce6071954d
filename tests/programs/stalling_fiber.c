/* A fiber that blocks its group by reading standard input, or with an argument by computing. */
#include "expect.h"

#include <kymo/fiber.h>
#include <kymo/kymo.h>

#include <sys/prctl.h>

static void read_in_fiber(void *argument)
{
    (void)argument;
    puts("ready");
    fflush(stdout);
    EXPECT(getchar() != EOF);
}

static volatile uint64_t sink;

__attribute__((noinline)) static void add_up(void)
{
    for (volatile unsigned i = 0; i < 1000; i++)
        sink += i;
}

static void compute_in_fiber(void *argument)
{
    puts("ready");
    fflush(stdout);
    while (argument != NULL)
        add_up();
}

int main(int argc, char **argv)
{
    kymo_fiber *fiber;

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    EXPECT(kymo_start(NULL) == 0);
    EXPECT(kymo_spawn(&fiber, NULL, argc > 1 ? compute_in_fiber : read_in_fiber, argv) == 0);
    return kymo_join(fiber);
}
