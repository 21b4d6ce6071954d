/* A program with a record server. It obeys a command a line, and answers each with a number. */
#include "expect.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define REUSED_DESCRIPTORS 40

static uintptr_t next_number;

static long number_in(const char *text)
{
    return strtol(text, NULL, 10);
}

static long start(const char *max_executors)
{
    return kymo_start(&(struct kymo_config){.size = sizeof(struct kymo_config),
                                            .max_executors = (size_t)number_in(max_executors)});
}

static long serve(const char *address)
{
    errno = EDOM;

    int result = kymo_server_start(strcmp(address, "NULL") != 0 ? address : NULL);

    EXPECT(errno == EDOM);
    return result;
}

static long record(const char *count)
{
    for (long left = number_in(count); left > 0; left--)
        kymo_record(KYMO_USER(0), next_number++);
    return (long)next_number;
}

static long run_task(const char *name)
{
    kymo_executor *executor = kymo_executor_open(name);

    kymo_node_adopt(kymo_node_open("parser"), 1);
    kymo_on_run_begin(executor, 1);
    kymo_on_run_end(executor, 1);
    return kymo_name_event(KYMO_USER(1), "tick") + kymo_name_thread("worker");
}

static void stop_in_handler(int signal_number)
{
    (void)signal_number;
    kymo_stop();
}

static long stop(const char *how)
{
    if (strcmp(how, "server") == 0) {
        kymo_server_stop();
    } else if (strcmp(how, "handler") == 0) {
        signal(SIGUSR1, stop_in_handler);
        raise(SIGUSR1);
    } else {
        kymo_stop();
    }
    return kymo_server_port();
}

static long port(const char *unused)
{
    (void)unused;
    return kymo_server_port();
}

static long save(const char *path)
{
    return kymo_save(path);
}

static long reuse_descriptors(const char *path)
{
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    for (int i = 0; i < REUSED_DESCRIPTORS; i++)
        EXPECT(open(path, O_RDWR) == 3 + i);
    return 0;
}

static long count_untouched(const char *unused)
{
    long count = 0;

    (void)unused;
    for (int i = 0; i < REUSED_DESCRIPTORS; i++)
        count += lseek(3 + i, 0, SEEK_CUR) == 0;
    return count;
}

static long limit_descriptors(const char *count)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = (rlim_t)number_in(count);
    return setrlimit(RLIMIT_NOFILE, &limit);
}

/* As an old kernel or a container would. */
static long forbid(const char *name)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, strcmp(name, "unshare") == 0 ? SYS_unshare : SYS_close_range, 0,
                 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) +
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps});
}

/* The child takes the commands, and the parent answers when it has ended. */
static long fork_child(const char *unused)
{
    int status;
    pid_t child = fork();

    (void)unused;
    if (child == 0)
        return kymo_server_port();
    EXPECT(waitpid(child, &status, 0) == child);
    return status;
}

static long become_daemon(const char *address)
{
    EXPECT(daemon(1, 1) == 0);
    return kymo_server_start(address);
}

/* It waits for every thread to take a signal of the C library's. */
static long set_user(const char *unused)
{
    (void)unused;
    return setuid(getuid());
}

static long end_process(const char *unused)
{
    (void)unused;
    exit(0);
}

static void say_goodbye(void)
{
    printf("%d\n", 42);
}

static void *obey(void *unused);

/* Another thread takes the commands. */
static long hand_over(const char *unused)
{
    pthread_t thread;

    (void)unused;
    atexit(say_goodbye);
    puts("0");
    fflush(stdout);
    EXPECT(pthread_create(&thread, NULL, obey, NULL) == 0 && pthread_detach(thread) == 0);
    pthread_exit(NULL);
}

static void *obey(void *unused)
{
    static const struct {
        const char *name;
        long (*run)(const char *argument);
    } commands[] = {
        {"start", start},
        {"serve", serve},
        {"record", record},
        {"run", run_task},
        {"stop", stop},
        {"port", port},
        {"save", save},
        {"reuse", reuse_descriptors},
        {"untouched", count_untouched},
        {"limit", limit_descriptors},
        {"forbid", forbid},
        {"fork", fork_child},
        {"daemon", become_daemon},
        {"setuid", set_user},
        {"exit", end_process},
        {"hand_over", hand_over},
    };

    for (char line[256]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
        char *space = strchr(line, ' ');
        size_t i = 0;

        EXPECT(space != NULL);
        line[strcspn(line, "\n")] = '\0';
        *space = '\0';
        while (strcmp(commands[i].name, line) != 0)
            EXPECT(++i < sizeof commands / sizeof commands[0]);
        printf("%ld\n", commands[i].run(space + 1));
    }
    return unused;
}

int main(void)
{
    signal(SIGPIPE, SIG_DFL);
    puts("ready");
    fflush(stdout);
    obey(NULL);
    return 0;
}
