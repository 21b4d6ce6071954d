/* The search for a region, the choice among several, and those that are frozen or cut short. */
#include "regions.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    report_on(bytes, size);
    return 0;
}
