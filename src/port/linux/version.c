#include <kymo/version.h>

#define DOTTED(major, minor, patch) #major "." #minor "." #patch
#define EXPANDED(major, minor, patch) DOTTED(major, minor, patch)

const char *kymo_version(void)
{
    return EXPANDED(KYMO_VERSION_MAJOR, KYMO_VERSION_MINOR, KYMO_VERSION_PATCH);
}
