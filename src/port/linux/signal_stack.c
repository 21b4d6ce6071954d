#include "signal_stack.h"

#include "core/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

/* The program's own handlers with SA_ONSTACK land here too. Only what is touched takes memory. */
#define STACK_SIZE (512u << 10)
#define MAPPED_SIZE (KYMO_PORT_PAGE + STACK_SIZE)

/* For later keys, glibc's pthread_setspecific allocates, which a signal handler must not. */
#define KEYS_WITHOUT_HEAP 32u

static pthread_key_t key;
static bool has_key;

static void free_stack(void *mapping)
{
    stack_t current;

    if (sigaltstack(NULL, &current) == 0 && current.ss_sp == (char *)mapping + KYMO_PORT_PAGE &&
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
        return;
    munmap(mapping, MAPPED_SIZE);
}

void kymo_prepare_signal_stacks(void)
{
    if (!has_key)
        has_key = pthread_key_create(&key, free_stack) == 0;
}

static char *map_stack(void)
{
    char *mapping = mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    mprotect(mapping, KYMO_PORT_PAGE, PROT_NONE);
    pthread_setspecific(key, mapping);
    return mapping;
}

void kymo_give_signal_stack(void)
{
    int saved_errno = errno;
    stack_t current;

    if (has_key && key < KEYS_WITHOUT_HEAP && sigaltstack(NULL, &current) == 0 &&
        (current.ss_flags & SS_DISABLE) != 0) {
        char *mapping = pthread_getspecific(key);

        if (mapping != NULL || (mapping = map_stack()) != NULL)
            sigaltstack(&(stack_t){.ss_sp = mapping + KYMO_PORT_PAGE, .ss_size = STACK_SIZE}, NULL);
    }
    errno = saved_errno;
}
