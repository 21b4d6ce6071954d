/* What an image needs to run under QEMU, which loads its data and clears its memory. */
#include <stddef.h>
#include <stdint.h>

#define SEMIHOSTING_EXIT 0x18u
#define APPLICATION_EXIT 0x20026u
#define RUN_TIME_ERROR 0x20023u

extern char stack_top[];
volatile uint32_t bench_counter;

int main(void);
void reset(void);
void *memcpy(void *target, const void *source, size_t size);
void *memset(void *target, int byte, size_t size);

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*reset)(void);
} vectors = {stack_top, reset};

void reset(void)
{
    uint32_t reason = main() == 0 ? APPLICATION_EXIT : RUN_TIME_ERROR;

    __asm__ volatile("mov r1, %0\n\tmovs r0, %1\n\tbkpt 0xab"
                     :
                     : "r"(reason), "i"(SEMIHOSTING_EXIT)
                     : "r0", "r1", "memory");
}

/* A byte at a time, as in a small libc. */

void *memcpy(void *target, const void *source, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)target)[i] = ((const uint8_t *)source)[i];
    return target;
}

void *memset(void *target, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)target)[i] = (uint8_t)byte;
    return target;
}
