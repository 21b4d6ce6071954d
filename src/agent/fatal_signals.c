#include "agent/fatal_signals.h"

#include "agent/ending_signals.h"
#include "agent/next.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The program's own handlers with SA_ONSTACK land here too. Only what is touched takes memory. */
#define SIGNAL_STACK_BYTES (512u << 10)

static struct fatal_signal {
    int number;
    bool is_handled;
    /* The default action, with the flags and mask that the program last gave it. */
    struct sigaction own;
} signals[] = {{.number = SIGSEGV},
               {.number = SIGBUS},
               {.number = SIGFPE},
               {.number = SIGILL},
               {.number = SIGABRT}};

#define SIGNALS_END (signals + sizeof signals / sizeof signals[0])

/* It blocks no signal, so that the handler can leave without the kernel's help. */
static const struct sigaction crash_action = {
    .sa_sigaction = kymo_on_fatal_signal,
    .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESETHAND | SA_NODEFER)};

static struct fatal_signal *find_handled(int number)
{
    for (struct fatal_signal *fatal = signals; fatal < SIGNALS_END; fatal++) {
        if (fatal->number == number && fatal->is_handled)
            return fatal;
    }
    return NULL;
}

INTERPOSE(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    struct fatal_signal *fatal = find_handled(number);
    const struct sigaction before = fatal != NULL ? fatal->own : (struct sigaction){0};
    struct sigaction given = action != NULL ? *action : before;

    if (fatal != NULL && action != NULL && action->sa_handler == SIG_DFL) {
        fatal->own = *action;
        given = crash_action;
    }
    if (action != NULL)
        given.sa_handler = kymo_wrap_handler(number, given.sa_handler);

    int result = NEXT(sigaction)(number, action != NULL ? &given : NULL, old);

    if (result == 0 && old != NULL && old->sa_handler == crash_action.sa_handler)
        *old = before;
    else if (result == 0 && old != NULL)
        old->sa_handler = kymo_unwrap_handler(old->sa_handler);
    return result;
}

void kymo_reinstall_crash_handler(int number)
{
    NEXT(sigaction)(number, &crash_action, NULL);
}

static sighandler_t after_setting(int number, sighandler_t handler, sighandler_t old)
{
    if (find_handled(number) != NULL && handler == SIG_DFL)
        kymo_reinstall_crash_handler(number);
    return old == crash_action.sa_handler ? SIG_DFL : kymo_unwrap_handler(old);
}

/* Which of these a program's call of signal becomes depends on how it was compiled. */
#define SETTING_A_HANDLER(name)                                                                    \
    INTERPOSE(sighandler_t, name, int number, sighandler_t handler)                                \
    {                                                                                              \
        return after_setting(number, handler,                                                      \
                             NEXT(name)(number, kymo_wrap_handler(number, handler)));              \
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

void kymo_install_crash_handlers(void)
{
    give_signal_stack();
    for (struct fatal_signal *fatal = signals; fatal < SIGNALS_END; fatal++) {
        /* A handler that came first keeps its place, and SIG_IGN must outlast an exec. */
        fatal->is_handled = NEXT(sigaction)(fatal->number, NULL, &fatal->own) == 0 &&
                            fatal->own.sa_handler == SIG_DFL &&
                            NEXT(sigaction)(fatal->number, &crash_action, NULL) == 0;
    }
}
