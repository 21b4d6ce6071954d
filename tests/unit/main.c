#include "suites.h"

int main(void)
{
    return test_base() + test_deflate() + test_region() + test_tasks() + test_schedules() +
               test_readers() + test_fiber_figures() !=
           0;
}
