/* Never run: only linked, for its addresses. */
void reset(void);
void discarded_by_the_linker(void);

static volatile int sink;

void discarded_by_the_linker(void)
{
#pragma GCC unroll 64
    for (int i = 0; i < 64; i++)
        sink = i;
}

static inline __attribute__((always_inline)) void inlined_step(void)
{
    sink = sink * 3 + 1;
}

__attribute__((noinline)) static void sample_sensor(void)
{
    inlined_step();
}

void reset(void)
{
    for (;;)
        sample_sensor();
}
