/* The registers that a signal interrupted, by their numbers in DWARF. */
#ifndef KYMO_PORT_REGISTERS_H
#define KYMO_PORT_REGISTERS_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define KYMO_REGISTERS 16u
#define KYMO_STACK_REGISTER 7u

/* The bits of a return address that say where it is. */
#define KYMO_ADDRESS_BITS UINT64_MAX

static inline uint64_t kymo_register_of(const ucontext_t *context, unsigned number)
{
    static const uint8_t places[KYMO_REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

    return (uint64_t)context->uc_mcontext.gregs[places[number]];
}

static inline uint64_t kymo_pc_of(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.gregs[REG_RIP];
}

/* As from a pointer that is not canonical: the stack fault, or the general one. */
static inline bool kymo_is_protection_fault(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_TRAPNO] == 12 ||
           context->uc_mcontext.gregs[REG_TRAPNO] == 13;
}

#endif
