/* Starting the agent, in a new program and in a forked child. */
#include "agent/fatal_signals.h"
#include "agent/loops.h"
#include "agent/next.h"
#include "agent/seats.h"
#include "agent/support.h"
#include "port/linux/agent.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* Some 13,000 turns of a loop. */
#define FLIGHT_RING_ITEMS 65536u
#define NODES 256u

static bool has_started;

static struct {
    void *memory;
    size_t size;
} sums[KYMO_EVENT_CLASSES];

/* AddressSanitizer would refuse to start a program that has any library in front of its own. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*) */
KYMO_INTERPOSER const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* A thread's first event may come before its name does, so look again at its 2nd, 4th, 8th... */
static void follow_thread_name(void)
{
    static PER_THREAD uint64_t calls;
    char name[THREAD_NAME_SIZE] = "";

    calls++;
    if ((calls & (calls - 1)) == 0 && prctl(PR_GET_NAME, name) == 0 &&
        strcmp(name, kymo_thread_name()) != 0)
        kymo_name_thread(name);
}

void kymo_agent_record(const struct kymo_item *items, size_t count)
{
    /* Starting may itself call what is interposed. Relaxed: the next orders the rest. */
    if (!kymo_load(&has_started) || !kymo_is_recording())
        return;
    follow_thread_name();
    kymo_record_n(items, count);
}

static void *map_sums(unsigned event_class)
{
    return kymo_map_for_command(sums[event_class].size, KYMO_FIRST_SUMS + event_class);
}

void *kymo_agent_share(enum kymo_event_class event_class, size_t size)
{
    int saved_errno = errno;

    sums[event_class].size = size;
    sums[event_class].memory = has_started ? map_sums(event_class) : NULL;
    errno = saved_errno;
    return sums[event_class].memory;
}

static void renew_sums(unsigned event_class)
{
    void *place = sums[event_class].memory;
    size_t size = sums[event_class].size;
    void *next = map_sums(event_class);

    /* With no command to read them, the child must still not add to its parent's. */
    if (next == NULL ||
        mremap(next, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED)
        (void)!mmap(place, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                    -1, 0);
}

/* At once, while the child has yet to change its root, its network or the calls that it may make.
 */
static void start_child(void)
{
    int saved_errno = errno;

    kymo_forget_loops();
    kymo_make_childs_region();
    for (unsigned event_class = 0; event_class < KYMO_EVENT_CLASSES; event_class++) {
        if (sums[event_class].memory != NULL)
            renew_sums(event_class);
    }
    errno = saved_errno;
}

static size_t choose_ring_items(void)
{
    const char *chosen = secure_getenv("KYMO_RING_ITEMS");
    size_t items = chosen != NULL ? strtoul(chosen, NULL, 10) : 0;

    if (items >= KYMO_RING_ITEMS_MIN && items <= KYMO_RING_ITEMS_MAX)
        return items;
    return strstr(secure_getenv(KYMO_RUN_VARIABLE), KYMO_RUN_LARGE_RINGS) != NULL
               ? 0
               : FLIGHT_RING_ITEMS;
}

static bool start_recorder(void)
{
    kymo_note_signal_actions();
    has_started = kymo_start_for_agent(&(struct kymo_config){
                      .ring_items = choose_ring_items(),
                      .max_executors = KYMO_AGENT_EXECUTORS,
                      .max_nodes = NODES,
                      .max_tasks = NODES,
                  }) == 0;
    kymo_stand_in_for_defaults();
    return has_started;
}

__attribute__((constructor)) static void start_agent(void)
{
    int saved_errno = errno;

    /* With no descriptor, so that the command does not take this for a program without a loop. */
    if (kymo_find_command() &&
        !(start_recorder() && pthread_atfork(NULL, NULL, start_child) == 0 && kymo_follow_loops()))
        kymo_hand_over(-1, KYMO_AGENT_REGION);
    errno = saved_errno;
}
