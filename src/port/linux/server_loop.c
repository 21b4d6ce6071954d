#include "server_loop.h"

#include "core/catalog.h"
#include "core/slow_path.h"
#include "core/tasks.h"
#include "server_client.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENTS_MAX 16u
#define STUCK_NS (1000 * KYMO_MS)

/* Without a descriptor or memory for it, a connection stays ready, and poll would spin. */
#define ACCEPT_RETRY_NS (100 * KYMO_MS)

/*
 * Writers wake nobody, so the server polls, often enough for 20 million items a second in a ring.
 */
#define PAUSE_NS_PER_RING_ITEM 50u
#define QUIET_PAUSE_MIN_NS (2 * KYMO_MS)
#define QUIET_PAUSE_MAX_NS (20 * KYMO_MS)
#define BUSY_PAUSES_IN_QUIET 8u

#define NEVER UINT64_MAX
#define OWN_TASK 1u

struct loop {
    int listener;
    int wakes;
    uint64_t accept_from_ns;
    uint64_t pause_ns;
    uint64_t quiet_pause_ns;
    /* A fetch of this many bytes shortens the pause. */
    size_t busy_bytes;
    /* In order of arrival. */
    struct kymo_client *clients[CLIENTS_MAX];
    uint32_t count;
};

#if KYMO_WITH_SELF
/*
 * Bills the server's own time. The fast path would write events, which the server would then have
 * to send, for ever. So this calls the slow path, which writes none for kymo's own set.
 */
static void bill(enum kymo_hook hook)
{
    /* Handles outlast restarts and forks, and there is one server at a time. */
    static kymo_executor *executor;
    static bool has_tried;

    /* Without its task's node, its time would pass for the program's, under "(other)". */
    if (!has_tried && kymo_assign_task(KYMO_SET_OF_SELF, OWN_TASK, KYMO_NODE_SELF))
        executor = kymo_set_executor_open(kymo_handle(KYMO_SET_OF_SELF, 0), "(kymo)");
    has_tried = true;
    if (executor != NULL)
        kymo_account_slow(executor, OWN_TASK, hook);
}
#else
#define bill(hook) ((void)0)
#endif

static void drop(struct loop *loop, uint32_t index, bool resets)
{
    kymo_client_close(loop->clients[index], resets);
    for (loop->count--; index < loop->count; index++)
        loop->clients[index] = loop->clients[index + 1];
}

static bool is_stuck(const struct kymo_client *client, uint64_t now_ns)
{
    return client->blocked_since_ns != 0 && now_ns - client->blocked_since_ns >= STUCK_NS;
}

/*
 * Drops a client, so that a new one always gets a place. It picks a stuck one if there is any. But
 * while the program is quiet none looks stuck, so it spares the older half against a flood.
 */
static void make_room(struct loop *loop, uint64_t now_ns)
{
    uint32_t index = 0;

    while (index < loop->count && !is_stuck(loop->clients[index], now_ns))
        index++;
    drop(loop, index < loop->count ? index : CLIENTS_MAX / 2, true);
}

/* False if none was waiting. */
static bool admit(struct loop *loop)
{
    int socket = accept4(loop->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    int error = errno;
    uint64_t now_ns = monotonic_ns();

    if (socket < 0) {
        if (error != EAGAIN && error != ECONNABORTED)
            loop->accept_from_ns = now_ns + ACCEPT_RETRY_NS;
        return false;
    }

    struct kymo_client *client = kymo_client_open(socket);

    if (client != NULL && loop->count == CLIENTS_MAX)
        make_room(loop, now_ns);
    if (client != NULL)
        loop->clients[loop->count++] = client;
    return true;
}

static void serve_clients(struct loop *loop, const struct kymo_region_view *totals)
{
    uint64_t now_ns = monotonic_ns();
    bool is_busy = false;

    for (uint32_t i = loop->count; i-- > 0;) {
        struct kymo_client *client = loop->clients[i];
        ptrdiff_t fetched = kymo_client_serve(client, totals, now_ns);

        is_busy |= fetched >= (ptrdiff_t)loop->busy_bytes;
        if (fetched < 0 || (client->has_no_grace && client->blocked_since_ns != 0))
            drop(loop, i, false);
    }
    loop->pause_ns = is_busy ? loop->quiet_pause_ns / BUSY_PAUSES_IN_QUIET : 2 * loop->pause_ns;
    if (loop->pause_ns > loop->quiet_pause_ns)
        loop->pause_ns = loop->quiet_pause_ns;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Returns whether a connection is waiting. */
static bool wait_for_work(struct loop *loop, uint64_t wait_ns)
{
    struct pollfd waits[CLIENTS_MAX + 2];
    uint32_t count = loop->count;
    bool accepts = monotonic_ns() >= loop->accept_from_ns;

    for (uint32_t i = 0; i < count; i++) {
        const struct kymo_client *client = loop->clients[i];
        bool is_blocked = client->blocked_since_ns != 0;

        waits[i] = (struct pollfd){
            client->socket,
            (short)((is_blocked ? POLLOUT : 0) | (client->has_hung_up ? 0 : POLLRDHUP)), 0};
        if (!is_blocked)
            wait_ns = smaller(wait_ns, client->is_behind ? 0 : loop->pause_ns);
    }
    waits[count] = (struct pollfd){accepts ? loop->listener : -1, POLLIN, 0};
    waits[count + 1] = (struct pollfd){loop->wakes, POLLIN, 0};
    if (!accepts)
        wait_ns = smaller(wait_ns, ACCEPT_RETRY_NS);

    struct timespec limit = {(time_t)(wait_ns / 1000000000u), (long)(wait_ns % 1000000000u)};

    /*
     * ppoll fails every time once the program lowers its limit on descriptors below their number.
     */
    if (ppoll(waits, count + 2, wait_ns != NEVER ? &limit : NULL, NULL) < 0 && errno != EINTR)
        kymo_pause_ns(smaller(wait_ns, ACCEPT_RETRY_NS));
    for (uint32_t i = count; i-- > 0;) {
        if (waits[i].revents & (POLLERR | POLLHUP))
            drop(loop, i, true);
        else if (waits[i].revents & POLLRDHUP)
            loop->clients[i]->has_hung_up = loop->clients[i]->needs_probe = true;
    }
    if (waits[count + 1].revents != 0)
        kymo_clear_wakes(loop->wakes);
    return waits[count].revents != 0;
}

static struct kymo_anchor read_clock(const struct kymo_freeze_plan *plan)
{
    (void)plan;
    return kymo_port_clock();
}

/* The copy comes first, so that the events and names reach at least as far as its totals. */
static void end_streams(struct loop *loop, const struct kymo_region_view *view,
                        enum kymo_ending ending)
{
    const struct kymo_freeze_plan plan = {read_clock, ending, .leaves_out_events = true};
    uint64_t deadline_ns = monotonic_ns() + KYMO_DRAIN_NS;
    struct kymo_region_view totals;
    void *copy = mmap(NULL, view->size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (copy == MAP_FAILED || !kymo_region_freeze(view, copy, &totals, &plan))
        totals = (struct kymo_region_view){.size = view->size};
    for (uint32_t i = 0; i < loop->count; i++) {
        loop->clients[i]->has_no_grace = is_stuck(loop->clients[i], monotonic_ns());
        kymo_client_lift_limit(loop->clients[i]);
    }
    for (uint64_t now_ns; (now_ns = monotonic_ns()) < deadline_ns;) {
        serve_clients(loop, &totals);
        if (loop->count == 0)
            break;
        wait_for_work(loop, smaller(deadline_ns - now_ns, loop->quiet_pause_ns));
    }
    if (copy != MAP_FAILED)
        munmap(copy, view->size);
}

static void set_pace(struct loop *loop, uint64_t ring_items)
{
    uint64_t pause_ns = smaller(ring_items * PAUSE_NS_PER_RING_ITEM, QUIET_PAUSE_MAX_NS);

    loop->pause_ns = loop->quiet_pause_ns =
        pause_ns > QUIET_PAUSE_MIN_NS ? pause_ns : QUIET_PAUSE_MIN_NS;
    /* About a twelfth of a ring. */
    loop->busy_bytes = (size_t)smaller(ring_items, KYMO_CLIENT_BUFFER / 2);
}

void kymo_serve(int listener, int wakes, const struct kymo_end_request *request)
{
    struct loop loop = {.listener = listener, .wakes = wakes};

    set_pace(&loop, kymo_registry()->view.shape.ring_items);
    /* Partner: kymo_end_server. */
    while (!kymo_load_acquire(&request->is_made)) {
        bool has_connection = wait_for_work(&loop, NEVER);

        if (!has_connection && loop.count == 0)
            continue;
        bill(KYMO_HOOK_BEGIN);
        if (has_connection)
            admit(&loop);
        serve_clients(&loop, NULL);
        bill(KYMO_HOOK_IDLE);
    }
    /* Whoever has connected by now gets the recording, however brief the program was. */
    for (uint32_t room = CLIENTS_MAX - loop.count; room > 0 && admit(&loop);)
        room--;
    close(listener);
    loop.listener = -1;
    if (loop.count != 0)
        end_streams(&loop, &kymo_registry()->view, request->ending);
    while (loop.count != 0)
        drop(&loop, loop.count - 1, false);
}
