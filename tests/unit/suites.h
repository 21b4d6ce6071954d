/* Each returns its number of failures. */
#ifndef KYMO_TESTS_SUITES_H
#define KYMO_TESTS_SUITES_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

int test_arm_code(void);
int test_base(void);
int test_deflate(void);
int test_idle(void);
int test_readers(void);
int test_fiber_figures(void);
int test_region(void);
int test_schedules(void);
int test_tasks(void);

static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

#endif
