/* The registers that a signal interrupted, by their numbers in DWARF. */
#ifndef KYMO_PORT_REGISTERS_H
#define KYMO_PORT_REGISTERS_H

#include <stdint.h>
#include <ucontext.h>

#define KYMO_REGISTERS 32u
#define KYMO_STACK_REGISTER 31u

/* The bits above these may hold a return address's signature. */
#define KYMO_ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

#define kymo_is_protection_fault(context) ((void)(context), 0)

#ifdef __aarch64__
#define kymo_register_of(context, number)                                                          \
    ((number) < KYMO_STACK_REGISTER ? (context)->uc_mcontext.regs[number]                          \
                                    : (context)->uc_mcontext.sp)
#define kymo_pc_of(context) ((context)->uc_mcontext.pc)
#else
/* A crash has no stack here. */
#define kymo_register_of(context, number) ((void)(context), (void)(number), UINT64_C(0))
#define kymo_pc_of(context) ((void)(context), UINT64_C(0))
#endif

#endif
