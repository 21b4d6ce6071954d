/* What the cases of the fibers' input and output share. */
#ifndef KYMO_TESTS_FIBER_IO_CASES_H
#define KYMO_TESTS_FIBER_IO_CASES_H

#include <kymo/fiber.h>
#include <kymo/snapshot.h>

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NEVER KYMO_NO_DEADLINE
#define SOON kymo_deadline_in(2000000)

#define EXPECT(value, wanted)                                                                      \
    expect((int64_t)(value), (int64_t)(wanted), #value, __FILE__, __LINE__)

/* Until a figure of the group has that value. */
#define AWAIT(group, field, wanted)                                                                \
    for (int naps = 0; figures(group).field != (wanted); naps++)                                   \
    nap(naps, __FILE__, __LINE__)

struct test_case {
    const char *name;
    void (*run)(void);
};

/* Each ends with a case that has no name. */
extern const struct test_case wait_cases[], socket_cases[], file_cases[];

/* One call, made by a fiber of its own. */
struct call {
    ssize_t (*make)(struct call *call);
    int descriptor;
    /* A cancel descriptor, or an offset. */
    int other;
    char *bytes;
    size_t size;
    ssize_t result;
    kymo_fiber *fiber;
};

void expect(int64_t value, int64_t wanted, const char *what, const char *file, int line);
void nap(int naps, const char *file, int line);
struct kymo_group_snapshot figures(unsigned group);

/* How many of the group's fibers have exactly these flags. */
int flagged(unsigned group, uint64_t flags);

void begin(struct call *call, unsigned group);
ssize_t result_of(struct call *call);

ssize_t call_read(struct call *call);
ssize_t call_write(struct call *call);
ssize_t call_accept(struct call *call);

int listen_on_loopback(int backlog);
int connect_to(int listener, int client, uint64_t deadline);
void open_tcp(int ends[2]);

#endif
