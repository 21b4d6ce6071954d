#include "threads.h"

#include "core/recorder.h"

#include <string.h>
#include <sys/auxv.h>

/* Before glibc 2.34, only a program that links libpthread has it. */
#pragma weak pthread_getcpuclockid

KYMO_THREAD_LOCAL uintptr_t kymo_first_stack_top;

static KYMO_THREAD_LOCAL char own_name[KYMO_TASK_NAME_SIZE];
static char main_name[KYMO_TASK_NAME_SIZE];
static pthread_t main_thread;

/* The last byte stays zero, so a reader that comes in between still finds an end. */
static void copy_name(char *place, const char *name, size_t length)
{
    char padded[KYMO_TASK_NAME_SIZE] = "";

    memcpy(padded, name, strnlen(name, length < sizeof padded ? length : sizeof padded - 1));
    memcpy(place, padded, sizeof padded);
}

void kymo_learn_first_thread(const char *name, size_t length)
{
    /* The kernel puts these bytes on the first stack, above the arguments. */
    kymo_first_stack_top = getauxval(AT_RANDOM);
    main_thread = pthread_self();
    copy_name(main_name, name, length);
}

void kymo_become_main_thread(void)
{
    main_thread = pthread_self();
    if (own_name[0] != '\0')
        copy_name(main_name, own_name, SIZE_MAX);
}

/*
 * This avoids the gettid system call. The C library keeps the id, and encodes it in the number of
 * the thread's processor-time clock.
 */
uint32_t kymo_thread_id(void)
{
    clockid_t clock = -1;

    if (pthread_getcpuclockid != NULL)
        pthread_getcpuclockid(pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}

bool kymo_is_main_thread(void)
{
    return pthread_self() == main_thread;
}

const char *kymo_task_name(void)
{
    return own_name[0] != '\0' ? own_name : main_name;
}

uint64_t kymo_own_name_hash(void)
{
    uint64_t halves[2];

    memcpy(halves, own_name, sizeof halves);
    return halves[0] + 31 * halves[1];
}

/* Each thread's variables are at the same distance from its handle. */
void kymo_rename_task(pthread_t thread, const char *name)
{
    copy_name((char *)((uintptr_t)own_name - pthread_self() + thread), name, SIZE_MAX);
    if (thread == main_thread)
        copy_name(main_name, name, SIZE_MAX);
}

void kymo_port_identify(struct kymo_context *context)
{
    context->thread = kymo_thread_id();
    memcpy(context->name, kymo_task_name(), KYMO_TASK_NAME_SIZE);
}
