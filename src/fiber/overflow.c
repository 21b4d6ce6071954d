#include "fiber/overflow.h"

#include "fiber/group.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIGNAL_STACK_SIZE ((size_t)512 << 10)

static struct sigaction previous;

static char *append_number(char *out, uint64_t number)
{
    uint64_t unit = 1;

    while (number / unit >= 10)
        unit *= 10;
    for (; unit > 0; unit /= 10)
        *out++ = (char)('0' + number / unit % 10);
    return out;
}

static void name_fiber(const struct kymo_fiber *fiber)
{
    const char *name = kymo_fiber_name(fiber);
    char line[400];
    char *out = stpcpy(append_number(stpcpy(line, "kymo: fiber "), fiber->slot.task), " \"");

    /* A name must not steer the terminal. */
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; at++)
        *out++ = (char)(*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0) ? '?' : *at);
    out = append_number(stpcpy(out, "\" overflowed its stack of "), fiber->stack.size >> 10);
    out = stpcpy(out, " KiB; raise stack_size\n");
    (void)!write(STDERR_FILENO, line, (size_t)(out - line));
}

static void on_fault(int number, siginfo_t *details, void *context)
{
    const struct group *group = kymo_own_group;
    const struct kymo_fiber *fiber = group != NULL ? kymo_load(&group->current) : NULL;
    bool is_overflow =
        fiber != NULL && details->si_code > 0 &&
        (uintptr_t)fiber->stack.bottom - (uintptr_t)details->si_addr - 1 < GUARD_SIZE;
    int saved_errno = errno;

    if (is_overflow)
        name_fiber(fiber);
    errno = saved_errno;
    if (is_overflow || previous.sa_handler == SIG_DFL ||
        (previous.sa_flags & (int)SA_RESETHAND) != 0 ||
        (previous.sa_handler == SIG_IGN && details->si_code > 0)) {
        /* The fault comes again, to the handler before. */
        sigaction(number, &previous, NULL);
        if (details->si_code <= 0)
            raise(number);
    } else if (previous.sa_handler != SIG_IGN) {
        /* It may mend the fault, so this handler stays. */
        if (previous.sa_flags & SA_SIGINFO)
            previous.sa_sigaction(number, details, context);
        else
            previous.sa_handler(number);
    }
}

void kymo_watch_overflows(void)
{
    sigaction(SIGSEGV, NULL, &previous);

    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_mask = previous.sa_mask,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK |
                                           (previous.sa_flags & (SA_NODEFER | SA_RESTART))};

    sigaction(SIGSEGV, &action, NULL);
}

void *kymo_add_overflow_stack(void)
{
    stack_t current;

    if (sigaltstack(NULL, &current) != 0 || (current.ss_flags & SS_DISABLE) == 0)
        return NULL;

    char *stack = mmap(NULL, GUARD_SIZE + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

    if (stack == MAP_FAILED)
        return NULL;
    mprotect(stack, GUARD_SIZE, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = stack + GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    return stack;
}

void kymo_remove_overflow_stack(void *stack)
{
    if (stack != NULL && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        munmap(stack, GUARD_SIZE + SIGNAL_STACK_SIZE);
}
