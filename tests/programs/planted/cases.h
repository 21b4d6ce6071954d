/* A program that knows nothing of kymo, and makes exactly known numbers of each kind of event. */
#ifndef KYMO_TESTS_PLANTED_CASES_H
#define KYMO_TESTS_PLANTED_CASES_H

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static inline void check(int holds, const char *text, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, text);
        _Exit(1);
    }
}

static inline pthread_t spawn(void *(*body)(void *), void *argument)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

/* Each takes the number on the command line. */
void contend(int rounds);
void crowd(int locks);
void deadlock(int unused);
void keep_semantics(int unused);
void use_sockets(int unused);

#endif
