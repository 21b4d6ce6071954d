#include "signal_stack.h"

#include "core/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The program's own handlers with SA_ONSTACK land here too. Only what is touched takes memory. */
#define STACK_SIZE (512u << 10)
#define MAPPED_SIZE (KYMO_PORT_PAGE + STACK_SIZE)

/* For later keys, glibc's pthread_setspecific allocates, which a signal handler must not. */
#define KEYS_WITHOUT_HEAP 32u

static pthread_key_t key;
static bool has_key;

static struct {
    char *mapping;
    void (*function)(void *argument, const void *caller);
    void *argument;
    ucontext_t caller;
    ucontext_t callee;
    stack_t signal_stack_before;
    volatile bool has_begun;
} spare;

static void free_stack(void *mapping)
{
    stack_t current;

    if (sigaltstack(NULL, &current) == 0 && current.ss_sp == (char *)mapping + KYMO_PORT_PAGE &&
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
        return;
    munmap(mapping, MAPPED_SIZE);
}

static char *map_stack(void)
{
    char *mapping = mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    mprotect(mapping, KYMO_PORT_PAGE, PROT_NONE);
    return mapping;
}

static stack_t stack_in(char *mapping)
{
    return (stack_t){.ss_sp = mapping + KYMO_PORT_PAGE, .ss_size = STACK_SIZE};
}

bool kymo_prepare_signal_stacks(void)
{
    if (!has_key)
        has_key = pthread_key_create(&key, free_stack) == 0;
    if (spare.mapping == NULL)
        spare.mapping = map_stack();
    return spare.mapping != NULL;
}

void kymo_give_signal_stack(void)
{
    int saved_errno = errno;
    stack_t current;

    if (has_key && key < KEYS_WITHOUT_HEAP && sigaltstack(NULL, &current) == 0 &&
        (current.ss_flags & SS_DISABLE) != 0) {
        char *mapping = pthread_getspecific(key);

        if (mapping == NULL && (mapping = map_stack()) != NULL)
            pthread_setspecific(key, mapping);
        if (mapping != NULL) {
            current = stack_in(mapping);
            sigaltstack(&current, NULL);
        }
    }
    errno = saved_errno;
}

static void run_on_spare_stack(void)
{
    stack_t own = stack_in(spare.mapping);

    /* A fault here would otherwise begin at the top of the signal stack, over the caller. */
    sigaltstack(&own, &spare.signal_stack_before);
    spare.function(spare.argument, &spare.caller);
}

/* This avoids swapcontext, at which a sanitizer writes a warning to standard error. */
void kymo_call_on_spare_stack(void (*function)(void *argument, const void *caller), void *argument)
{
    spare.function = function;
    spare.argument = argument;
    spare.has_begun = false;
    getcontext(&spare.callee);
    spare.callee.uc_stack = stack_in(spare.mapping);
    spare.callee.uc_link = &spare.caller;
    makecontext(&spare.callee, run_on_spare_stack, 0);
    getcontext(&spare.caller);
    if (!spare.has_begun) {
        spare.has_begun = true;
        setcontext(&spare.callee);
    }
    sigaltstack(&spare.signal_stack_before, NULL);
}
