/* fiber_io CASE fiber|thread [FORBIDDEN_CALL]: runs one case, in group 0 or on the main thread. */
#include "cases.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

void expect(int64_t value, int64_t wanted, const char *what, const char *file, int line)
{
    if (value == wanted)
        return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what, (long long)value,
            (long long)wanted);
    _exit(1);
}

void nap(int naps, const char *file, int line)
{
    expect(naps < 30000, true, "the wait's end", file, line);
    kymo_sleep(1000000);
}

struct kymo_group_snapshot figures(unsigned group)
{
    struct kymo_group_snapshot snapshot;

    EXPECT(kymo_group_snapshot(group, &snapshot, sizeof snapshot), 0);
    return snapshot;
}

int flagged(unsigned group, uint64_t flags)
{
    struct kymo_task_snapshot tasks[128];
    size_t count;
    uint64_t total;
    int found = 0;

    EXPECT(kymo_task_snapshots(group, tasks, 128, sizeof tasks[0], &count, &total), 0);
    while (count-- > 0)
        found += tasks[count].flags == flags;
    return found;
}

static void make_call(void *argument)
{
    struct call *call = argument;

    call->result = call->make(call);
}

void begin(struct call *call, unsigned group)
{
    struct kymo_fiber_options options = {.size = sizeof options, .group = KYMO_IN_GROUP(group)};

    EXPECT(kymo_spawn(&call->fiber, &options, make_call, call), 0);
}

ssize_t result_of(struct call *call)
{
    EXPECT(kymo_join(call->fiber), 0);
    return call->result;
}

ssize_t call_read(struct call *call)
{
    return kymo_read(call->descriptor, &(char){0}, 1, NEVER);
}

ssize_t call_write(struct call *call)
{
    return kymo_write(call->descriptor, call->bytes, call->size, NEVER);
}

ssize_t call_accept(struct call *call)
{
    return kymo_accept(call->descriptor, NULL, NULL, NEVER);
}

int listen_on_loopback(int backlog)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    EXPECT(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    EXPECT(listen(listener, backlog), 0);
    return listener;
}

int connect_to(int listener, int client, uint64_t deadline)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;

    EXPECT(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    return kymo_connect(client, (struct sockaddr *)&address, size, deadline);
}

void open_tcp(int ends[2])
{
    int listener = listen_on_loopback(1);

    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT(connect_to(listener, ends[0], NEVER), 0);
    EXPECT((ends[1] = kymo_accept(listener, NULL, NULL, NEVER)) >= 0, true);
    EXPECT(close(listener), 0);
}

/* As a container's filter does. */
static void forbid(const char *name)
{
    unsigned number = strcmp(name, "io_uring_setup") == 0   ? SYS_io_uring_setup
                      : strcmp(name, "io_uring_enter") == 0 ? SYS_io_uring_enter
                                                            : SYS_epoll_pwait2;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &((struct sock_fprog){4, steps})), 0);
}

static const struct test_case *chosen;

static ssize_t run_chosen(struct call *unused)
{
    (void)unused;
    chosen->run();
    return 0;
}

int main(int count, char **arguments)
{
    const struct test_case *lists[] = {wait_cases, socket_cases, file_cases};
    struct call call = {.make = run_chosen};

    for (size_t i = 0; count > 2 && i < sizeof lists / sizeof lists[0]; i++) {
        for (const struct test_case *each = lists[i]; each->name != NULL; each++)
            chosen = strcmp(each->name, arguments[1]) == 0 ? each : chosen;
    }
    if (chosen == NULL)
        return 2;
    alarm(60);
    if (count > 3)
        forbid(arguments[3]);
    if (strcmp(arguments[2], "thread") == 0) {
        chosen->run();
    } else {
        begin(&call, 0);
        result_of(&call);
    }
    EXPECT(kymo_fiber_shutdown(NEVER), 0);
    return 0;
}
