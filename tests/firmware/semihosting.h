/* Writing to a file of the host's, which is far quicker than the UART. */
#ifndef SEMIHOSTING_H
#define SEMIHOSTING_H

#include <stddef.h>
#include <stdint.h>

static inline uintptr_t call_host(uintptr_t call, const uintptr_t *arguments)
{
#ifdef __riscv
    register uintptr_t first __asm__("a0") = call;
    register const uintptr_t *second __asm__("a1") = arguments;

    __asm__ volatile(".balign 16; .option push; .option norvc\n"
                     "slli x0, x0, 31; ebreak; srai x0, x0, 7; .option pop"
                     : "+r"(first)
                     : "r"(second)
                     : "memory");
#else
    register uintptr_t first __asm__("r0") = call;
    register const uintptr_t *second __asm__("r1") = arguments;

    __asm__ volatile("bkpt 0xab" : "+r"(first) : "r"(second) : "memory");
#endif
    return first;
}

static inline uintptr_t create_on_host(const char *name, size_t length)
{
    return call_host(1, (const uintptr_t[]){(uintptr_t)name, 5, length});
}

static inline void write_on_host(uintptr_t file, const void *bytes, size_t size)
{
    call_host(5, (const uintptr_t[]){file, (uintptr_t)bytes, size});
}

#endif
