#include "fiber/overflow.h"

#include "fiber/group.h"
#include "format/decimal.h"
#include "registers.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIGNAL_STACK_SIZE ((size_t)512 << 10)

/* What the kernel pushes for a signal's handler, with vector registers. */
#define SIGNAL_FRAME_SIZE ((size_t)6 << 10)

#define LOCK_TRIES 1000u

static struct sigaction previous;

static void name_fiber(const struct kymo_fiber *fiber)
{
    const char *name = kymo_fiber_name(fiber);
    char line[400];
    char *out = stpcpy(kymo_put_decimal(stpcpy(line, "kymo: fiber "), fiber->slot.task), " \"");

    /* A name must not steer the terminal. */
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; at++)
        *out++ = (char)(*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0) ? '?' : *at);
    out = kymo_put_decimal(stpcpy(out, "\" overflowed its stack of "), fiber->stack.size >> 10);
    out = stpcpy(out, " KiB; raise stack_size\n");
    (void)!write(STDERR_FILENO, line, (size_t)(out - line));
}

static bool is_below_stack(const struct kymo_fiber *fiber, uintptr_t address)
{
    return fiber->state != KYMO_TASK_FINISHED &&
           (uintptr_t)fiber->stack.bottom - address - 1 < GUARD_SIZE;
}

/* In the middle of a switch, the current fiber is already the next one. */
static const struct kymo_fiber *search_members(struct group *group, uintptr_t address)
{
    const struct kymo_fiber *found = NULL;
    bool has_locked = false;

    /* If the lock never comes free, this thread held it when it faulted. Partner: spin_unlock. */
    for (unsigned tries = 0; tries < LOCK_TRIES && !has_locked; tries++) {
        has_locked = __atomic_exchange_n(&group->lock.is_held, 1, __ATOMIC_ACQUIRE) == 0;
        if (!has_locked)
            nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    }
    for (struct link *link = group->members.first; link != NULL && found == NULL;
         link = link->next) {
        if (is_below_stack(OWNER_OF(link, struct kymo_fiber, membership), address))
            found = OWNER_OF(link, struct kymo_fiber, membership);
    }
    if (has_locked)
        spin_unlock(&group->lock);
    return found;
}

/* NULL if the fault is no overflow of a fiber's stack. */
static const struct kymo_fiber *find_overflowed(const siginfo_t *details, const ucontext_t *context)
{
    struct group *group = kymo_own_group;
    uintptr_t stack_pointer = kymo_register_of(context, KYMO_STACK_REGISTER);
    /* The kernel gives no address when another signal's frame does not fit. */
    uintptr_t address = details->si_code == SI_KERNEL ? stack_pointer - SIGNAL_FRAME_SIZE
                                                      : (uintptr_t)details->si_addr;

    if (group == NULL || details->si_code <= 0 ||
        address - stack_pointer + GUARD_SIZE > 2 * GUARD_SIZE)
        return NULL;

    const struct kymo_fiber *current = kymo_load(&group->current);

    return current != NULL && is_below_stack(current, address) ? current
                                                               : search_members(group, address);
}

static void on_fault(int number, siginfo_t *details, void *context)
{
    int saved_errno = errno;
    const struct kymo_fiber *fiber = find_overflowed(details, context);
    bool is_overflow = fiber != NULL;

    if (is_overflow)
        name_fiber(fiber);
    errno = saved_errno;
    if (is_overflow || previous.sa_handler == SIG_DFL ||
        (previous.sa_flags & (int)SA_RESETHAND) != 0 ||
        (previous.sa_handler == SIG_IGN && details->si_code > 0)) {
        /*
         * The fault recurs, and goes to the previous handler. A signal that was sent is raised
         * again.
         */
        sigaction(number, &previous, NULL);
        if (details->si_code <= 0 || (details->si_code == SI_KERNEL && is_overflow))
            raise(number);
    } else if (previous.sa_handler != SIG_IGN) {
        /* The previous handler may repair the fault, so this one stays installed. */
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
