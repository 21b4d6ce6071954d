#include "agent/fatal_signals.h"

#include "agent/next.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The program's own handlers with SA_ONSTACK land here too. Only what is touched takes memory. */
#define SIGNAL_STACK_BYTES (512u << 10)

static struct fatal_signal {
    int number;
    bool has_stand_in;
    /* As the program last set it, where that was the default. */
    struct sigaction own;
} signals[] = {{.number = SIGSEGV},
               {.number = SIGBUS},
               {.number = SIGFPE},
               {.number = SIGILL},
               {.number = SIGABRT}};

#define SIGNALS_END (signals + sizeof signals / sizeof signals[0])

/* It blocks no signal, so that the handler can leave without the kernel's help. */
static const struct sigaction stand_in = {
    .sa_sigaction = kymo_on_fatal_signal,
    .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESETHAND | SA_NODEFER)};

static struct fatal_signal *with_stand_in(int number)
{
    for (struct fatal_signal *fatal = signals; fatal < SIGNALS_END; fatal++) {
        if (fatal->number == number && fatal->has_stand_in)
            return fatal;
    }
    return NULL;
}

INTERPOSE(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    struct fatal_signal *fatal = with_stand_in(number);

    if (fatal == NULL)
        return NEXT(sigaction)(number, action, old);

    bool sets_default = action != NULL && action->sa_handler == SIG_DFL;
    const struct sigaction before = fatal->own;

    if (sets_default)
        fatal->own = *action;

    int result = NEXT(sigaction)(number, sets_default ? &stand_in : action, old);

    if (result == 0 && old != NULL && old->sa_handler == stand_in.sa_handler)
        *old = before;
    return result;
}

void kymo_stand_in_again(int number)
{
    NEXT(sigaction)(number, &stand_in, NULL);
}

static sighandler_t after_setting(int number, sighandler_t handler, sighandler_t old)
{
    if (with_stand_in(number) != NULL && handler == SIG_DFL)
        kymo_stand_in_again(number);
    return old == stand_in.sa_handler ? SIG_DFL : old;
}

/* Which of these a program's call of signal becomes depends on how it was compiled. */
#define SETTING_A_HANDLER(name)                                                                    \
    INTERPOSE(sighandler_t, name, int number, sighandler_t handler)                                \
    {                                                                                              \
        return after_setting(number, handler, NEXT(name)(number, handler));                        \
    }

SETTING_A_HANDLER(signal)
SETTING_A_HANDLER(sysv_signal)
SETTING_A_HANDLER(__sysv_signal)
SETTING_A_HANDLER(bsd_signal)
SETTING_A_HANDLER(ssignal)
SETTING_A_HANDLER(sigset)

void kymo_restore_default(int number)
{
    NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

/* The handler needs it after a stack overflow. Its lowest page is a guard. */
static void give_signal_stack(void)
{
    stack_t current;

    if (sigaltstack(NULL, &current) != 0 || (current.ss_flags & SS_DISABLE) == 0)
        return;

    long memory = syscall(SYS_mmap, NULL, (size_t)SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0L);

    if (memory == -1)
        return;
    mprotect((void *)memory, 1, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = (void *)memory, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

void kymo_stand_in_for_defaults(void)
{
    give_signal_stack();
    for (struct fatal_signal *fatal = signals; fatal < SIGNALS_END; fatal++) {
        /* A handler that came first keeps its place, and SIG_IGN must outlast an exec. */
        fatal->has_stand_in = NEXT(sigaction)(fatal->number, NULL, &fatal->own) == 0 &&
                              fatal->own.sa_handler == SIG_DFL &&
                              NEXT(sigaction)(fatal->number, &stand_in, NULL) == 0;
    }
}
