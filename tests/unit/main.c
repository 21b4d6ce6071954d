#include "suites.h"

int main(void)
{
    return test_base() + test_region() + test_tasks() != 0;
}
