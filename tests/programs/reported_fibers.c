/* Fibers that do as each line of its input says. It answers each with a line of JSON. */
#include "expect.h"

#include <kymo/fiber.h>
#include <kymo/snapshot.h>

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define FOR_EVER (100000 * MS)
#define OUT_OF_LINE __attribute__((noinline))

static kymo_channel *channel;

static kymo_fiber *spawn(const char *name, unsigned group, void (*body)(void *))
{
    const struct kymo_fiber_options options = {
        .size = sizeof options, .name = name, .group = KYMO_IN_GROUP(group)};
    kymo_fiber *fiber;

    EXPECT(kymo_spawn(&fiber, &options, body, NULL) == 0);
    return fiber;
}

static void await_waiting(unsigned group, uint64_t count)
{
    struct kymo_group_snapshot now;

    while (kymo_group_snapshot(group, &now, sizeof now) != 0 || now.waiting < count)
        sleep_us(1000);
}

static void sleeper(void *unused)
{
    (void)unused;
    kymo_sleep(FOR_EVER);
}

static void spinner(void *unused)
{
    (void)unused;
    while (!kymo_is_cancelled()) {
        kymo_pin();
        kymo_yield();
        kymo_unpin();
        kymo_sleep(1);
    }
}

OUT_OF_LINE static void await_item(void)
{
    EXPECT(kymo_channel_receive(channel, &(int){0}, KYMO_NO_DEADLINE) == 0);
}

static void victim(void *unused)
{
    (void)unused;
    await_item();
}

OUT_OF_LINE static void hold_the_group(void)
{
    sleep_us(70000);
}

static void hog(void *unused)
{
    (void)unused;
    EXPECT(kymo_channel_send(channel, &(int){0}, KYMO_NO_DEADLINE) == 0);
    hold_the_group();
}

OUT_OF_LINE static void travel(void)
{
    EXPECT(kymo_migrate(3) == 0);
    kymo_yield();
}

static void traveller(void *unused)
{
    (void)unused;
    travel();
    EXPECT(kymo_node_adopt_current(kymo_node_open("settler")) == 0);
    kymo_yield();
}

static void work(void)
{
    channel = kymo_channel_create(sizeof(int), 0);

    kymo_fiber *first = spawn("victim", 0, victim);

    await_waiting(0, 1);
    sleep_us(100000);
    kymo_join(spawn("hog", 0, hog));
    kymo_join(first);
    kymo_join(spawn("traveller", 0, traveller));
    kymo_channel_destroy(channel);
}

static void reserver(void *unused)
{
    EXPECT(kymo_migrate((unsigned)kymo_group_reserve()) == 0 && kymo_pin() == 0);
    sleeper(unused);
}

OUT_OF_LINE static void go_wrong(void)
{
    EXPECT(raise(SIGABRT) == 0);
}

static void crasher(void *unused)
{
    (void)unused;
    kymo_yield();
    go_wrong();
}

static void hanger(void *unused)
{
    (void)unused;
    for (;;)
        pause();
}

static unsigned blocks_left;
static bool is_blocked_for_ever;

/* Takes a name of its own once it is on a dedicated group, and blocks there in runs of 60 ms. */
static void blocker(void *unused)
{
    EXPECT(kymo_migrate((unsigned)kymo_group_reserve()) == 0);
    kymo_node_adopt_current(kymo_node_open("blocking call"));
    for (; blocks_left != 0; blocks_left--) {
        sleep_us(60000);
        kymo_sleep(1);
    }
    if (is_blocked_for_ever)
        hanger(unused);
}

static void block(unsigned count)
{
    blocks_left = count;
    is_blocked_for_ever = count == 0;
    (count != 0 ? kymo_join : kymo_detach)(spawn("blocker", 0, blocker));
}

static void print_group(unsigned number)
{
    struct kymo_group_snapshot group;

    EXPECT(kymo_group_snapshot(number, &group, sizeof group) == 0);
    putchar('{');
#define GROUP_FIELD(name) printf("\"" #name "\": %" PRIu64 ", ", group.name);
#include "../../src/format/fiber_fields.def"
    printf("\"group\": %u}", number);
}

static void print_pool(void)
{
    struct kymo_stack_pool_snapshot pool;

    EXPECT(kymo_stack_pool_snapshot(&pool, sizeof pool) == 0);
    putchar('{');
#define POOL_FIELD(name) printf("\"" #name "\": %" PRIu64 ", ", pool.name);
#include "../../src/format/fiber_fields.def"
    printf("\"pid\": %d}", getpid());
}

/* The child takes over the input. */
static void become_child(void)
{
    pid_t child = fork();

    if (child != 0) {
        waitpid(child, NULL, 0);
        for (;;)
            pause();
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void park(unsigned count, unsigned group)
{
    for (unsigned i = 0; i < count; i++)
        kymo_detach(spawn("sleeper", group, sleeper));
    await_waiting(group, count);
}

static int write_dump(void *file, const char *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size ? 0 : -EIO;
}

static void dump(void)
{
    FILE *file = fopen("dump.log", "w");

    EXPECT(kymo_dump(KYMO_DUMP_BASE64, write_dump, file) == 0 && fclose(file) == 0);
}

static void obey(const char *word, unsigned a, unsigned b)
{
#define ON(name, ...)                                                                              \
    if (strcmp(word, name) == 0)                                                                   \
    __VA_ARGS__
    ON("start", EXPECT(kymo_start(&(struct kymo_config){.size = sizeof(struct kymo_config),
                                                        .max_tasks = a}) == 0));
    ON("stop", kymo_stop());
    ON("save", EXPECT(kymo_save("saved.kymo") == 0));
    ON("dump", dump());
    ON("record", kymo_record(KYMO_USER(0), 0));
    ON("work", work());
    ON("park", park(a, b));
    ON("reserve", (kymo_detach(spawn("reserver", 0, reserver)), await_waiting(128, 1)));
    ON("spin", kymo_detach(spawn("spinner", a, spinner)));
    ON("hang", kymo_detach(spawn("hanger", a, hanger)));
    ON("block", block(a));
    ON("crash", kymo_join(spawn("crasher", 0, crasher)));
    ON("unlock", kymo_mutex_unlock(&(kymo_mutex){{0}}));
    ON("shutdown", EXPECT(kymo_fiber_shutdown(KYMO_NO_DEADLINE) == 0));
    ON("fork", become_child());
    if (strcmp(word, "group") == 0)
        print_group(a);
    else if (strcmp(word, "pool") == 0)
        print_pool();
    else
        printf("%d", strcmp(word, "port") == 0 ? kymo_server_port() : getpid());
}

int main(void)
{
    char line[64] = "ready";

    do {
        char *rest = line + strcspn(line, " ");
        unsigned long a = strtoul(rest, &rest, 10);
        unsigned long b = strtoul(rest, NULL, 10);

        line[strcspn(line, " \n")] = '\0';
        obey(line, (unsigned)a, (unsigned)b);
        putchar('\n');
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin) != NULL);
    return 0;
}
