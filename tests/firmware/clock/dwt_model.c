/* Starts the cycle counter of a model of a Cortex-M7, on the build machine. QEMU has none. */
#include <stdint.h>

static uint32_t demcr = 1, control = 0x40000000, cycles = 1000, key, lock_status, ignored;

static uint32_t *model(uint32_t address)
{
    lock_status = key == 0xc5acce55 ? 1 : 3;
    if (address == 0xe000edfc)
        return &demcr;
    if ((demcr & 1u << 24) == 0)
        return &ignored;
    switch (address) {
    case 0xe0001000:
        return lock_status == 1 ? &control : &ignored;
    case 0xe0001004:
        cycles += control & 1;
        return &cycles;
    case 0xe0001fb0:
        return &key;
    case 0xe0001fb4:
        return &lock_status;
    default:
        return &ignored;
    }
}

#define KYMO_REGISTER(address) (*model(address))
#define KYMO_DWT_HZ 1000000
#include "port/cortex-m/counters.h"

int main(void)
{
    /* The other bits and the count stay as they were. */
    return !(kymo_start_dwt() && demcr == 0x1000001 && control == 0x40000001 &&
             KYMO_COUNTER() > 1000);
}
