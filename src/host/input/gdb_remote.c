#include "host/input/gdb_remote.h"

#include "format/monotonic.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SECOND_NS UINT64_C(1000000000)
#define REPLY_SECONDS 5u
#define RETRIES 3u

/* A whole read may take REPLY_SECONDS, and a second more for each of these. */
#define SLOWEST_BYTES_A_SECOND 1024u

/* In a run-length code, the count of repeats is the character less this. */
#define REPEAT_BIAS 29

static int hex_digit(int character)
{
    const char *digits = "0123456789abcdef0123456789ABCDEF";
    const char *found = character > 0 ? strchr(digits, character) : NULL;

    return found != NULL ? (int)(found - digits) % 16 : -1;
}

/* Decodes up to `room` bytes, and returns how many there were. */
static size_t from_hex(const char *text, uint8_t *bytes, size_t room)
{
    size_t count = 0;

    for (; count < room && hex_digit(text[0]) >= 0 && hex_digit(text[1]) >= 0; text += 2)
        bytes[count++] = (uint8_t)(hex_digit(text[0]) * 16 + hex_digit(text[1]));
    return count;
}

static bool send_text(const struct gdb_remote *remote, const char *text)
{
    return send(remote->socket, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text);
}

static bool send_packet(const struct gdb_remote *remote, const char *request)
{
    char packet[80];
    unsigned sum = 0;

    for (const char *next = request; *next != '\0'; next++)
        sum += (uint8_t)*next;
    snprintf(packet, sizeof packet, "$%s#%02x", request, sum % 256);
    return send_text(remote, packet);
}

/* Returns -1 after an error. */
static int next_byte(struct gdb_remote *remote)
{
    while (remote->diagnostics->error == NULL && remote->input_at == remote->input_size) {
        struct pollfd waits[] = {{remote->socket, POLLIN, 0}, {remote->signals, POLLIN, 0}};
        uint64_t now_ns = monotonic_ns();
        ssize_t got;

        if (now_ns >= remote->deadline_ns) {
            fail_with(remote->diagnostics,
                      "no reply in %u s; is it a GDB server, and is no other debugger connected?",
                      REPLY_SECONDS);
        } else if (poll(waits, 2, (int)((remote->deadline_ns - now_ns) / 1000000) + 1) <= 0) {
            continue;
        } else if (waits[1].revents != 0) {
            fail_with(remote->diagnostics, "interrupted");
        } else if ((got = read(remote->socket, remote->input, sizeof remote->input)) > 0) {
            remote->input_at = 0;
            remote->input_size = (size_t)got;
        } else if (got == 0 || errno != EAGAIN) {
            fail_with(remote->diagnostics, "the GDB server closed the connection");
        }
    }
    return remote->diagnostics->error == NULL ? remote->input[remote->input_at++] : -1;
}

/* Reads the rest of a packet into `reply`. False after an error, or if the checksum is wrong. */
static bool read_packet(struct gdb_remote *remote)
{
    size_t size = 0;
    unsigned sum = 0;

    for (int byte; (byte = next_byte(remote)) != '#';) {
        int count = 1;

        sum += (unsigned)byte;
        if (byte == '*') {
            count = next_byte(remote);
            sum += (unsigned)count;
            count -= REPEAT_BIAS;
            byte = size != 0 ? (uint8_t)remote->reply[size - 1] : -1;
        }
        if (byte <= 0 || count <= 0 || (size_t)count > GDB_PACKET_MAX - size)
            return fail_with(remote->diagnostics,
                             "the GDB server sent a packet that is malformed or too long");
        memset(remote->reply + size, byte, (size_t)count);
        size += (size_t)count;
    }
    remote->reply[size] = '\0';

    int high = hex_digit(next_byte(remote));
    int low = hex_digit(next_byte(remote));

    return high >= 0 && low >= 0 && (unsigned)(high * 16 + low) == sum % 256;
}

/* Takes in console text and news of a stop. Returns false for a packet that is the reply. */
static bool take_aside(struct gdb_remote *remote, const char *request)
{
    const char *reply = remote->reply;
    size_t used = strlen(remote->console);

    if (reply[0] == 'O' && reply[1] != 'K') {
        used += from_hex(reply + 1, (uint8_t *)remote->console + used,
                         sizeof remote->console - 1 - used);
        remote->console[used] = '\0';
        return true;
    }
    if (request[0] == '?' || (reply[0] != 'S' && reply[0] != 'T') || hex_digit(reply[1]) < 0)
        return false;
    remote->has_announced_stop = true;
    return true;
}

bool gdb_ask(struct gdb_remote *remote, const char *request)
{
    unsigned failures = 0;

    if (remote->diagnostics->error != NULL)
        return false;
    remote->console[0] = '\0';
    remote->deadline_ns = monotonic_ns() + REPLY_SECONDS * SECOND_NS;
    /* If a send fails, so does the next read, which says why. */
    send_packet(remote, request);
    for (int byte; failures <= RETRIES && (byte = next_byte(remote)) >= 0;) {
        if (byte == '+')
            continue;
        if (byte == '-') {
            failures++;
            send_packet(remote, request);
        } else if (byte != '$') {
            return fail_with(remote->diagnostics,
                             "it does not speak GDB's remote protocol: it sent the byte 0x%02x "
                             "outside a packet",
                             (unsigned)byte);
        } else if (read_packet(remote)) {
            send_text(remote, "+");
            if (!take_aside(remote, request))
                return true;
        } else if (remote->diagnostics->error == NULL) {
            failures++;
            send_text(remote, "-");
        }
    }
    return fail_with(remote->diagnostics,
                     "packets to or from the GDB server keep arriving damaged");
}

bool gdb_read_memory(struct gdb_remote *remote, size_t packet_size, uint64_t address, void *bytes,
                     size_t size)
{
    uint64_t end_ns = monotonic_ns() + (REPLY_SECONDS + size / SLOWEST_BYTES_A_SECOND) * SECOND_NS;
    /* This leaves room for the frame, and keeps the target's words whole. */
    size_t most = (packet_size - 4) / 16 * 8;

    for (size_t done = 0; done < size;) {
        size_t wanted = size - done < most ? size - done : most;
        char request[48];

        if (monotonic_ns() > end_ns)
            return fail_with(remote->diagnostics, "the GDB server gives less than 1 KiB a second");
        snprintf(request, sizeof request, "m%" PRIx64 ",%zx", address + done, wanted);
        if (!gdb_ask(remote, request))
            return false;

        /* A server may give less than was asked for. An error has an odd length, or is not hex. */
        size_t got = from_hex(remote->reply, (uint8_t *)bytes + done, wanted);

        if (got == 0 || remote->reply[got * 2] != '\0')
            return fail_with(remote->diagnostics, "the GDB server %s the memory at 0x%" PRIx64,
                             remote->reply[0] == 'E' || remote->reply[0] == '\0'
                                 ? "cannot read"
                                 : "sent nonsense for",
                             address + done);
        done += got;
    }
    return true;
}

bool gdb_hang_up(struct gdb_remote *remote, const char *request)
{
    uint64_t end_ns = monotonic_ns() + SECOND_NS;
    /* After an error a reply may want its acknowledgement. Later on, QEMU would halt for it. */
    bool is_sent =
        request == NULL || ((remote->diagnostics->error == NULL || send_text(remote, "+")) &&
                            send_packet(remote, request));

    /* A close with unread input resets the connection, and the server may then lose the request. */
    shutdown(remote->socket, SHUT_WR);
    while (monotonic_ns() < end_ns &&
           (poll(&(struct pollfd){remote->socket, POLLIN, 0}, 1, 100) <= 0 ||
            read(remote->socket, remote->input, sizeof remote->input) > 0))
        continue;
    close(remote->socket);
    return is_sent;
}
