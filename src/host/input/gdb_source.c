#include "host/input/gdb_source.h"

#include "format/region_read.h"
#include "host/input/connect.h"
#include "host/input/gdb_remote.h"
#include "host/region/memory_image.h"
#include "host/region/watch.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* The size of a packet if the server names none, and the least that is taken from one. */
#define DEFAULT_PACKET_SIZE 256u
#define PACKET_SIZE_MIN 64u

/* The monitor commands "info version" and "info status". */
#define ASK_QEMU_VERSION "qRcmd,696e666f2076657273696f6e"
#define ASK_QEMU_STATUS "qRcmd,696e666f20737461747573"
/* The monitor command "version". */
#define ASK_VERSION "qRcmd,76657273696f6e"
/* "Open On-Chip". OpenOCD gives a command's result in the reply, or else as console text. */
#define OPENOCD_IN_HEX "4f70656e204f6e2d43686970"

enum earlier_state {
    STATE_UNKNOWN,
    STATE_RUNNING,
    STATE_HALTED,
    STATE_NEVER_HALTED
};

struct visit {
    struct gdb_remote remote;
    size_t packet_size;
    bool resumes_by_detaching;
    enum earlier_state state;
    struct note_list *notes;
};

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool is_gdb_source(const char *name)
{
    return begins_with(name, GDB_SCHEME);
}

/* Removes an ending of /halted or /running, by which the user says how the target is. */
static enum earlier_state take_given_state(char *address)
{
    char *ending = address + strcspn(address, "/");
    enum earlier_state state = strcmp(ending, "/halted") == 0    ? STATE_HALTED
                               : strcmp(ending, "/running") == 0 ? STATE_RUNNING
                                                                 : STATE_UNKNOWN;

    if (state != STATE_UNKNOWN)
        *ending = '\0';
    return state;
}

/* Servers halt the target as a client connects, so its earlier state has to be inferred. */
static enum earlier_state infer_state(struct gdb_remote *remote)
{
    if (remote->has_announced_stop)
        return STATE_RUNNING;
    if (gdb_ask(remote, "qqemu.sstepbits") && begins_with(remote->reply, "ENABLE=")) {
        /* Before version 8, QEMU announces every stop. A later one only says why it is paused. */
        bool is_halted = (gdb_ask(remote, ASK_QEMU_VERSION) && remote->console[0] > '0' &&
                          remote->console[0] < '8' && remote->console[1] == '.') ||
                         (gdb_ask(remote, ASK_QEMU_STATUS) && strstr(remote->console, "paused ("));

        return is_halted ? STATE_HALTED : STATE_UNKNOWN;
    }
    /* OpenOCD gives SIGTRAP for a breakpoint, a watchpoint or a step, and SIGINT for its halt. */
    if (gdb_ask(remote, ASK_VERSION) &&
        (strstr(remote->console, "Open On-Chip") || begins_with(remote->reply, OPENOCD_IN_HEX)) &&
        gdb_ask(remote, "?") && remote->reply[0] != '\0' && begins_with(remote->reply + 1, "05"))
        return STATE_HALTED;
    return STATE_UNKNOWN;
}

static bool greet(struct visit *visit)
{
    if (!gdb_ask(&visit->remote, "qSupported"))
        return false;

    const char *feature = strstr(visit->remote.reply, "PacketSize=");
    size_t size = feature ? strtoul(strchr(feature, '=') + 1, NULL, 16) : DEFAULT_PACKET_SIZE;

    size = size < GDB_PACKET_MAX ? size : GDB_PACKET_MAX;
    visit->packet_size = size > PACKET_SIZE_MIN ? size : PACKET_SIZE_MIN;
    /*
     * OpenOCD does not resume for a detach. pyOCD does, and after a continue it would not notice
     * that its client has gone. Of the two, only pyOCD offers non-stop mode.
     */
    visit->resumes_by_detaching = strstr(visit->remote.reply, "QNonStop+") != NULL;
    if (visit->state == STATE_UNKNOWN)
        visit->state = infer_state(&visit->remote);
    return true;
}

/*
 * A server may leave the target running. The heads were copied before the items, so a second look
 * at them shows which items were overwritten meanwhile.
 */
static void drop_overwritten(struct visit *visit, uint64_t address,
                             const struct kymo_region_view *view)
{
    struct diagnostics *diagnostics = visit->remote.diagnostics;
    uint64_t trusted = view->shape.ring_items - KYMO_UNTRUSTED_ITEMS;

    address += view->header->sections[KYMO_SECTION_RINGS].offset;
    for (uint32_t i = 0; i < view->shape.rings; i++) {
        struct kymo_ring *ring = &view->rings[i];
        uint64_t end = kymo_ring_end(ring);
        uint64_t head = 0;

        if (!gdb_read_memory(&visit->remote, visit->packet_size, address + i * sizeof *ring, &head,
                             sizeof head))
            return;
        if (head != ring->head)
            visit->state = STATE_NEVER_HALTED;
        if (head / 2 < end)
            fail_with(diagnostics, "the target restarted while it was read");
        else if (head / 2 > trusted)
            ring->oldest = head / 2 - trusted < end ? head / 2 - trusted : end;
    }
}

/* The memory may end above a stack, which is no error. */
static bool read_stack_part(void *context, uint64_t address, void *bytes, size_t size)
{
    struct visit *visit = context;
    struct diagnostics *diagnostics = visit->remote.diagnostics;
    struct diagnostics ignored = {0};

    visit->remote.diagnostics = &ignored;

    bool is_read = gdb_read_memory(&visit->remote, visit->packet_size, address, bytes, size);

    visit->remote.diagnostics = diagnostics;
    if (!is_read && visit->remote.reply[0] != 'E')
        diagnostics_take(diagnostics, &ignored);
    diagnostics_free(&ignored);
    return is_read;
}

static void copy_region(struct visit *visit, struct firmware_layout layout, void *copy)
{
    struct kymo_region_view view;

    if (greet(visit) &&
        gdb_read_memory(&visit->remote, visit->packet_size, layout.region_address, copy,
                        (size_t)layout.region_size) &&
        kymo_region_open(&view, copy, (size_t)layout.region_size)) {
        drop_overwritten(visit, layout.region_address, &view);
        if (visit->remote.diagnostics->error == NULL)
            note_fault_stack(&view, &layout, read_stack_part, visit, visit->notes);
    }
}

static void leave(struct visit *visit)
{
    struct diagnostics *diagnostics = visit->remote.diagnostics;
    bool resumes = visit->state == STATE_RUNNING || visit->state == STATE_UNKNOWN;
    const char *request = visit->resumes_by_detaching ? "D" : "c";

    if (visit->state == STATE_HALTED && visit->resumes_by_detaching)
        warn_user(diagnostics, "this server may resume the target by itself, as pyOCD does when "
                               "its last client leaves");
    if (!gdb_hang_up(&visit->remote, resumes ? request : NULL))
        warn_user(diagnostics, "the connection was lost, so the target may still be halted");
    else if (visit->state == STATE_UNKNOWN && diagnostics->error == NULL)
        warn_user(diagnostics, "the server does not say whether the target was running, so it was "
                               "resumed; add /running or /halted to the address to say which");
    if (visit->state == STATE_NEVER_HALTED)
        warn_user(diagnostics, "the target ran while it was read, so its totals are not of one "
                               "moment, and events that it overwrote are left out");
}

/* Signals are held back while the target is halted, and take effect once it has been resumed. */
static void visit_target(const char *name, struct firmware_layout layout, void *copy,
                         struct note_list *notes, struct diagnostics *diagnostics)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    char *address = copy_text(name + strlen(GDB_SCHEME));
    struct visit visit = {
        .remote.diagnostics = diagnostics, .state = take_given_state(address), .notes = notes};
    sigset_t signals;
    sigset_t before;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;

        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, endings[i]);
    }
    visit.remote.signals = signalfd(-1, &signals, SFD_CLOEXEC);
    sigaddset(&signals, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    visit.remote.socket = connect_to_server(address, diagnostics);
    if (visit.remote.socket >= 0) {
        setsockopt(visit.remote.socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        copy_region(&visit, layout, copy);
        leave(&visit);
    }
    if (visit.remote.signals >= 0)
        close(visit.remote.signals);
    free(address);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct blob read_gdb_source(const char *name, struct firmware_layout layout,
                            struct diagnostics *diagnostics)
{
    struct blob stream = {-1, 0};
    struct note_list notes = {0};

    if (layout.region_size < sizeof(struct kymo_region_header))
        fail_with(diagnostics, "it needs -e with the firmware's ELF file, which has the symbol "
                               "kymo_region unless it is stripped");
    if (diagnostics->error != NULL || !check_region_size(layout.region_size, diagnostics))
        return stream;

    struct kymo_region_header *copy = allocate(1, (size_t)layout.region_size);
    struct blob memory = {open_spill_file(diagnostics), layout.region_size};

    if (memory.descriptor >= 0)
        visit_target(name, layout, copy, &notes, diagnostics);
    if (copy->magic != KYMO_REGION_MAGIC || !has_region_size(&layout, copy->size))
        fail_with(diagnostics,
                  "the target has no such region at 0x%" PRIx64
                  ": it has not called kymo_start, or runs other firmware than that of -e",
                  layout.region_address);
    if (diagnostics->error == NULL &&
        write_spill(memory.descriptor, copy, (size_t)layout.region_size, 0, diagnostics)) {
        struct found_region found = search_for_region(memory, 0, diagnostics);

        stream = read_image(memory, &found, &(struct firmware_layout){0}, &notes, diagnostics);
    }
    note_list_free(&notes);
    blob_close(&memory);
    free(copy);
    return stream;
}
