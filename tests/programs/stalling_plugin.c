#include <unistd.h>

int nap_in_plugin(unsigned us);

/* The comparison keeps it from being a jump. */
int nap_in_plugin(unsigned us)
{
    return usleep(us) == 0;
}
