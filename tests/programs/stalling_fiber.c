/* A fiber that blocks its whole group, by reading standard input. */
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

int main(void)
{
    kymo_fiber *fiber;

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    EXPECT(kymo_start(NULL) == 0);
    EXPECT(kymo_spawn(&fiber, NULL, read_in_fiber, NULL) == 0);
    return kymo_join(fiber);
}
