#include "cases.h"

#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define ALLOCATORS 4

/* Volatile, so that the compiler keeps every call. */
static volatile size_t too_much = SIZE_MAX / 2;

/* Each round has 8 allocations of 1,000 bytes in all, and 8 frees. */
static void *allocate_in_rounds(void *rounds)
{
    for (intptr_t i = 0; i < (intptr_t)rounds; i++) {
        void *volatile memory = malloc(10);
        void *aligned;

        memory = realloc(memory, 90);
        memory = reallocarray(memory, 10, 20);
        errno = EDOM;
        free(memory);
        memory = NULL;
        free(memory);
        free(memory = calloc(4, 25));
        free(memory = aligned_alloc(64, 128));
        free(memory = memalign(64, 72));
        free(memory = valloc(150));
        CHECK(posix_memalign(&aligned, 64, 250) == 0 && (uintptr_t)aligned % 64 == 0);
        free(aligned);
        CHECK(errno == EDOM);
        CHECK(i != 0 || ((memory = malloc(too_much)) == NULL && errno == ENOMEM));
    }
    return NULL;
}

static void use_heap(int rounds)
{
    pthread_t threads[ALLOCATORS];

    for (int i = 0; i < ALLOCATORS; i++)
        threads[i] = spawn(allocate_in_rounds, (void *)(intptr_t)rounds);
    for (int i = 0; i < ALLOCATORS; i++)
        pthread_join(threads[i], NULL);
}

/* The parent does its rounds on both sides of the fork, and the child three times as many. */
static void use_heap_and_fork(int rounds)
{
    int status;

    allocate_in_rounds((void *)(intptr_t)rounds);

    pid_t child = fork();

    allocate_in_rounds((void *)(intptr_t)(child == 0 ? 3 * rounds : rounds));
    CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}

static void *end_as_told(void *how)
{
    if (how == (void *)1)
        pthread_exit(how);
    while (how == PTHREAD_CANCELED)
        pause();
    return how;
}

static int end_in_c11(void *unused)
{
    (void)unused;
    return -7;
}

/* Four threads a round, and one more that never ends. */
static void use_threads(int rounds)
{
    void *const ways[] = {(void *)1, (void *)2, PTHREAD_CANCELED};
    pthread_attr_t impossible;
    pthread_t thread;

    for (int i = 0; i < 3 * rounds; i++) {
        void *result;

        thread = spawn(end_as_told, ways[i % 3]);
        CHECK(ways[i % 3] != PTHREAD_CANCELED || pthread_cancel(thread) == 0);
        CHECK(pthread_join(thread, &result) == 0 && result == ways[i % 3]);
    }
    for (int i = 0; i < rounds; i++) {
        thrd_t other;
        int result;

        CHECK(thrd_create(&other, end_in_c11, NULL) == thrd_success);
        CHECK(thrd_join(other, &result) == thrd_success && result == -7);
    }
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, too_much);
    CHECK(pthread_create(&thread, &impossible, end_as_told, NULL) != 0);
    spawn(end_as_told, PTHREAD_CANCELED);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(int);
    } cases[] = {{"heap", use_heap},       {"fork", use_heap_and_fork},
                 {"threads", use_threads}, {"contend", contend},
                 {"crowd", crowd},         {"deadlock", deadlock},
                 {"sockets", use_sockets}, {"semantics", keep_semantics}};

    for (size_t i = 0; count > 1 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(arguments[1], cases[i].name) == 0) {
            cases[i].run(count > 2 ? atoi(arguments[2]) : 0);
            return 0;
        }
    }
    return 2;
}
