/*
 * The crash handler. It records the crash and has the signal happen again, so that the exit status
 * and the core file are what they would have been.
 */
#include "agent/fatal_signals.h"
#include "agent/forks.h"
#include "port/agent/agent.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* The kernel puts a signal's details and its context just above the handler's frame. */
#define FRAME_REACH 8192u

#ifdef __x86_64__

/* Where the saved floating-point state says that it is extended, and which parts it has. */
#define EXTENDED_MAGIC 0x46505853u
#define EXTENDED_MAGIC_AT 464u
#define EXTENDED_PARTS_AT 472u

#define STACK_FAULT 12
#define PROTECTION_FAULT 13

/* Goes back to the interrupted code as rt_sigreturn would, since a filter may kill for that call.
 */
static void resume(const ucontext_t *context)
{
    const uint8_t *state = (const uint8_t *)context->uc_mcontext.fpregs;
    uint32_t magic = 0;
    uint32_t parts[2];

    if (state != NULL)
        memcpy(&magic, state + EXTENDED_MAGIC_AT, sizeof magic);
    if (magic != EXTENDED_MAGIC)
        return;
    memcpy(parts, state + EXTENDED_PARTS_AT, sizeof parts);
    /* The registers are in the order of REG_R8 to REG_RCX, and then the stack, pc and flags. */
    __asm__ volatile("xrstor64 (%%rsi)\n"
                     "mov %%ss, %%eax; push %%rax; pushq 120(%%rdi); pushq 136(%%rdi)\n"
                     "mov %%cs, %%eax; push %%rax; pushq 128(%%rdi)\n"
                     "mov 0(%%rdi), %%r8; mov 8(%%rdi), %%r9; mov 16(%%rdi), %%r10\n"
                     "mov 24(%%rdi), %%r11; mov 32(%%rdi), %%r12; mov 40(%%rdi), %%r13\n"
                     "mov 48(%%rdi), %%r14; mov 56(%%rdi), %%r15; mov 72(%%rdi), %%rsi\n"
                     "mov 80(%%rdi), %%rbp; mov 88(%%rdi), %%rbx; mov 96(%%rdi), %%rdx\n"
                     "mov 104(%%rdi), %%rax; mov 112(%%rdi), %%rcx; mov 64(%%rdi), %%rdi\n"
                     "iretq"
                     :
                     : "D"(context->uc_mcontext.gregs), "S"(state), "a"(parts[0]), "d"(parts[1])
                     : "memory");
    __builtin_unreachable();
}

/* If the thread has just sent itself the signal, as abort does, this rewinds it to that call. */
static bool rewind_to_sending(int number, const siginfo_t *details, ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;

    if (details->si_code != SI_TKILL || registers[REG_RCX] != registers[REG_RIP] ||
        registers[REG_RAX] != 0 || (pid_t)registers[REG_RDI] != details->si_pid ||
        (uint32_t)registers[REG_RSI] != kymo_thread_id() || (int)registers[REG_RDX] != number)
        return false;
    registers[REG_RAX] = SYS_tgkill;
    registers[REG_RIP] -= 2;
    return true;
}

/* The kernel also sends SI_KERNEL where it had no room on the stack for another signal. */
static bool is_protection_fault(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_TRAPNO] == STACK_FAULT ||
           context->uc_mcontext.gregs[REG_TRAPNO] == PROTECTION_FAULT;
}

#else
#define resume(context) ((void)(context))
#define rewind_to_sending(number, details, context) false
#define is_protection_fault(context) false
#endif

/* Whether the interrupted instruction would raise the signal again. */
static bool is_fault(int number, const siginfo_t *details, const ucontext_t *context)
{
    (void)context;
    if (details->si_code == SI_KERNEL)
        return is_protection_fault(context);
    return details->si_code > 0 && !(number == SIGBUS && details->si_code == BUS_MCEERR_AO);
}

/* The signal stays blocked until the handler has returned, so the core file shows no handler. */
static void send_again(int number, const siginfo_t *details)
{
    const uint64_t signal = UINT64_C(1) << (number - 1);

    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signal, NULL, sizeof signal);
    /* If a filter refuses all three calls, dying of another signal is better than living on. */
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, details) != 0 &&
        raise(number) != 0 && kill(getpid(), number) != 0)
        __builtin_trap();
}

void kymo_on_fatal_signal(int number, siginfo_t *details, void *context)
{
    static PER_THREAD bool is_reentered;
    uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
    int saved_errno = errno;

    /* A program can get this handler's address from the kernel, and call it or put it back. */
    if (is_reentered || (uintptr_t)details - frame > FRAME_REACH ||
        (uintptr_t)context - frame > FRAME_REACH || details->si_signo != number) {
        kymo_restore_default(number);
        raise(number);
        return;
    }
    /* The kernel would have kept this signal from a container's first process. */
    if (details->si_code == SI_USER && getpid() == 1) {
        kymo_reinstall_crash_handler(number);
        return;
    }
    if (!kymo_is_vfork_child) {
        is_reentered = true;
        kymo_record_crash(details, context);
        kymo_let_watcher_finish();
    }
    errno = saved_errno;
    if (is_fault(number, details, context) || rewind_to_sending(number, details, context))
        resume(context);
    else
        send_again(number, details);
}
