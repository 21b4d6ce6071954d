#include "fault.h"

#include "registers.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel puts a signal's details and its context side by side. */
#define FRAME_REACH 1024u

#define INSTRUCTION_SIZE_MAX 16u

/* A tag check that failed some time ago. The C library's headers may be too old to have it. */
#define SEGV_LATE_TAG_CHECK 8

/*
 * These two probe a word with futex calls that change nothing, so a bad address is only an error.
 */
bool kymo_is_readable(uintptr_t address)
{
    uintptr_t word = address & ~(uintptr_t)3;

    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word, 0) >= 0 ||
           errno != EFAULT;
}

static bool is_writable(uintptr_t address)
{
    uint32_t unwatched = 0;

    return syscall(SYS_futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0L, address & ~(uintptr_t)3,
                   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

bool kymo_are_details_of(int number, const siginfo_t *details)
{
    return (uintptr_t)details % _Alignof(siginfo_t) == 0 && kymo_is_readable((uintptr_t)details) &&
           kymo_is_readable((uintptr_t)(details + 1) - 1) && details->si_signo == number;
}

bool kymo_is_context_of(const siginfo_t *details, const void *context)
{
    return (uintptr_t)context - (uintptr_t)details + FRAME_REACH < 2 * (uintptr_t)FRAME_REACH;
}

/*
 * The address is probed again, since during a dump a file may grow or other memory be mapped there.
 */
bool kymo_fault_recurs(const siginfo_t *details, const void *context)
{
    const ucontext_t *registers = context;
    uintptr_t address = (uintptr_t)details->si_addr;
    int code = details->si_code;

    if (code <= 0 || registers == NULL)
        return false;
    /* The kernel also says this where it had no room on the stack for another signal. */
    if (code == SI_KERNEL)
        return kymo_is_protection_fault(registers);
    if (details->si_signo == SIGBUS)
        return code == BUS_ADRERR ? !kymo_is_readable(address) : code != BUS_MCEERR_AO;
    if (details->si_signo != SIGSEGV)
        return true;
    if (code == SEGV_ACCERR)
        return address - kymo_pc_of(registers) < INSTRUCTION_SIZE_MAX || !is_writable(address);
    return code == SEGV_MAPERR ? !kymo_is_readable(address) : code != SEGV_LATE_TAG_CHECK;
}
