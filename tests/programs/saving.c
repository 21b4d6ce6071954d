/* Scenarios for kymo_save. Each prints its result as an errno value. */
#include "expect.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

static const char *handler_path;
static volatile sig_atomic_t saves;

static void plain(const char *path)
{
    EXPECT(kymo_start(NULL) == 0);
    for (uintptr_t i = 0; i < 20000; i++)
        kymo_record(KYMO_USER(0), i);
    errno = EDOM;

    int result = kymo_save(path);

    EXPECT(errno == EDOM);
    printf("%d\n", -result);
}

static void with_little_room(const char *path)
{
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, 10000}) == 0);
    plain(path);
}

static void save_now(int number)
{
    (void)number;
    EXPECT(kymo_save(handler_path) == 0 && kymo_node_open("from a handler") != NULL);
    if (++saves < 20)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300}, NULL);
}

/* The handler interrupts malloc, and kymo's own calls. */
static void from_a_handler(const char *path)
{
    handler_path = path;
    EXPECT(kymo_start(NULL) == 0);
    signal(SIGALRM, save_now);
    save_now(0);
    while (saves < 20) {
        void *volatile block = malloc(100000);

        kymo_record(KYMO_USER(0), (uintptr_t)block);
        kymo_enable(KYMO_CLASS_USER);
        free(block);
    }
    puts("0");
}

static int write_line(void *file, const char *line, size_t size)
{
    return file != NULL && fwrite(line, 1, size, file) == size ? 0 : -EPIPE;
}

static void dumping(const char *path)
{
    (void)path;
    EXPECT(kymo_dump(KYMO_DUMP_ZLIB, write_line, stdout) == -ENODATA && kymo_start(NULL) == 0);
    EXPECT(kymo_dump(0, write_line, stdout) == -EINVAL &&
           kymo_dump(KYMO_DUMP_ZLIB, NULL, NULL) == -EINVAL);
    EXPECT(kymo_dump(KYMO_DUMP_BASE64, write_line, NULL) == -EPIPE);
    kymo_record(KYMO_USER(0), 7);
    EXPECT(kymo_dump(KYMO_DUMP_ZLIB, write_line, stdout) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"plain", plain},
                                                {"with_little_room", with_little_room},
                                                {"from_a_handler", from_a_handler},
                                                {"dumping", dumping},
                                                {0}};

    return run_scenario(scenarios, argc, argv);
}
