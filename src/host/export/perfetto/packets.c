#include "host/export/perfetto/packets.h"

#include "host/util/text.h"

#include <stdlib.h>
#include <string.h>

#define FLUSH_BYTES (256u << 10)

enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,

    INTERNED_CATEGORIES = 1,
    INTERNED_EVENT_NAMES = 2,
    INTERNED_ARGUMENT_NAMES = 3,
    INTERNED_ARGUMENT_TEXTS = 29,
    ENTRY_ID = 1,
    ENTRY_TEXT = 2,

    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_PARENT_UUID = 5,
    TRACK_COUNTER = 8,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    COUNTER_UNIT_NAME = 6,

    EVENT_CATEGORY_ID = 3,
    EVENT_ARGUMENT = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK_UUID = 11,
    EVENT_NAME = 23,
    EVENT_DOUBLE_VALUE = 44,
    EVENT_FLOW_ID = 47,
    EVENT_TERMINATING_FLOW_ID = 48,
    ARGUMENT_NAME_ID = 1,

    TYPE_COUNTER = 4,
    STATE_IS_CLEARED = 1,
    STATE_IS_NEEDED = 2,
    /* Sequence 1 is the tracing service's own. */
    FIRST_SEQUENCE = 2
};

static const char *const category_names[CATEGORIES] = {
    [CATEGORY_RUN] = "run",
    [CATEGORY_IDLE] = "idle",
    [CATEGORY_INTERRUPT] = "interrupt",
    [CATEGORY_FUNCTION] = "function",
    [CATEGORY_EVENT] = "event",
    [CATEGORY_WAKE] = "wake",
    [CATEGORY_STALL] = "stall",
    [CATEGORY_LOST] = "lost",
    [CATEGORY_FATAL] = "fatal",
    [CATEGORY_STATE] = "state",
};

static const char *const argument_names[ARGUMENT_NAMES] = {
    [ARGUMENT_RUN_NS] = "run_ns",
    [ARGUMENT_PARTIAL] = "partial",
    [ARGUMENT_STALL] = "stall",
    [ARGUMENT_TASK_ID] = "task_id",
    [ARGUMENT_REASON] = "reason",
    [ARGUMENT_DATA] = "data",
    [ARGUMENT_DETAIL] = "detail",
    [ARGUMENT_AT] = "at",
    [ARGUMENT_TASK] = "task",
    [ARGUMENT_DURATION_NS] = "duration_ns",
    [ARGUMENT_CAUSE] = "cause",
    [ARGUMENT_CALL] = "call",
    [ARGUMENT_STACK] = "stack",
    [ARGUMENT_STACK_TRUNCATED] = "stack_truncated",
    [ARGUMENT_STACK_UNCERTAIN] = "stack_uncertain",
    [ARGUMENT_STILL_RUNNING] = "still_running",
    [ARGUMENT_LOST_EVENTS] = "lost_events",
};

static void flush(struct packets *packets)
{
    packets->has_failed |=
        fwrite(packets->bytes.items, 1, packets->bytes.count, packets->out) != packets->bytes.count;
    packets->bytes.count = 0;
}

/* A packet, with the one message in it that says what it is. */
struct packet {
    pb_ostream_t stream;
    size_t start;
    size_t body;
};

static struct packet begin_packet(struct packets *packets, uint32_t field, unsigned flags,
                                  const uint64_t *ns)
{
    struct packet packet = {.stream = stream_of(&packets->bytes)};

    if (packets->bytes.count >= FLUSH_BYTES)
        flush(packets);
    packet.start = begin_message(&packet.stream, TRACE_PACKET);
    /* Perfetto's timestamps are signed. */
    if (ns != NULL)
        put_number(&packet.stream, PACKET_TIMESTAMP, *ns < INT64_MAX ? *ns : INT64_MAX - 1);
    put_number(&packet.stream, PACKET_SEQUENCE_ID, packets->sequence);
    if (flags != 0)
        put_number(&packet.stream, PACKET_SEQUENCE_FLAGS, flags);
    packet.body = begin_message(&packet.stream, field);
    return packet;
}

static void end_packet(struct packet *packet)
{
    end_message(&packet->stream, packet->body);
    end_message(&packet->stream, packet->start);
}

static void put_entry(pb_ostream_t *stream, uint32_t field, uint64_t id, const char *text)
{
    size_t entry = begin_message(stream, field);

    put_number(stream, ENTRY_ID, id);
    put_text(stream, ENTRY_TEXT, text);
    end_message(stream, entry);
}

void packets_begin_sequence(struct packets *packets)
{
    packets->sequence = packets->sequence != 0 ? packets->sequence + 1 : FIRST_SEQUENCE;
    packets->is_known.count = 0;

    struct packet packet = begin_packet(packets, PACKET_INTERNED_DATA, STATE_IS_CLEARED, NULL);

    put_entry(&packet.stream, INTERNED_CATEGORIES, CATEGORIES, PERFETTO_SIGNATURE);
    for (unsigned id = 1; id < CATEGORIES; id++)
        put_entry(&packet.stream, INTERNED_CATEGORIES, id, category_names[id]);
    for (unsigned id = 1; id < ARGUMENT_NAMES; id++)
        put_entry(&packet.stream, INTERNED_ARGUMENT_NAMES, id, argument_names[id]);
    end_packet(&packet);
}

void packets_close(struct packets *packets)
{
    flush(packets);
    free(packets->bytes.items);
    free(packets->is_known.items);
}

static struct packet begin_track(struct packets *packets, uint64_t parent, const char *name)
{
    struct packet packet = begin_packet(packets, PACKET_TRACK_DESCRIPTOR, 0, NULL);

    put_number(&packet.stream, TRACK_UUID, ++packets->tracks);
    if (parent != 0)
        put_number(&packet.stream, TRACK_PARENT_UUID, parent);
    if (name != NULL)
        put_text(&packet.stream, TRACK_NAME, name);
    return packet;
}

uint64_t add_process_track(struct packets *packets, uint32_t pid, const char *name)
{
    struct packet packet = begin_track(packets, 0, NULL);
    size_t process = begin_message(&packet.stream, TRACK_PROCESS);

    put_number(&packet.stream, PROCESS_PID, pid);
    put_text(&packet.stream, PROCESS_NAME, name);
    end_message(&packet.stream, process);
    end_packet(&packet);
    return packets->tracks;
}

uint64_t add_track(struct packets *packets, uint64_t parent, const char *name)
{
    struct packet packet = begin_track(packets, parent, name);

    end_packet(&packet);
    return packets->tracks;
}

uint64_t add_percent_track(struct packets *packets, uint64_t parent, const char *name)
{
    struct packet packet = begin_track(packets, parent, name);
    size_t counter = begin_message(&packet.stream, TRACK_COUNTER);

    put_text(&packet.stream, COUNTER_UNIT_NAME, "%");
    end_message(&packet.stream, counter);
    end_packet(&packet);
    return packets->tracks;
}

static size_t id_of(enum text_kind kind, uint32_t number)
{
    return (size_t)number * TEXT_KINDS + kind + 1;
}

uint64_t find_text(const struct packets *packets, enum text_kind kind, uint32_t number)
{
    size_t id = id_of(kind, number);

    return id < packets->is_known.count && packets->is_known.items[id] ? id : 0;
}

uint64_t known_text(struct packets *packets, enum text_kind kind, uint32_t number, const char *text)
{
    size_t id = id_of(kind, number);

    if (find_text(packets, kind, number) != 0)
        return id;
    if (id >= packets->is_known.count)
        LIST_EXTEND(packets->is_known, id + 1);
    packets->is_known.items[id] = true;

    struct packet packet = begin_packet(packets, PACKET_INTERNED_DATA, STATE_IS_NEEDED, NULL);

    put_entry(&packet.stream, kind >= TEXT_PLACE ? INTERNED_ARGUMENT_TEXTS : INTERNED_EVENT_NAMES,
              id, text);
    end_packet(&packet);
    return id;
}

static void put_argument(pb_ostream_t *stream, const struct argument *argument)
{
    size_t start = begin_message(stream, EVENT_ARGUMENT);

    put_number(stream, ARGUMENT_NAME_ID, argument->name);
    if (argument->form == FORM_TEXT)
        put_text(stream, argument->form, argument->text);
    else
        put_number(stream, argument->form, argument->number);
    end_message(stream, start);
}

void write_mark(struct packets *packets, const struct mark *mark)
{
    struct packet packet = begin_packet(packets, PACKET_TRACK_EVENT,
                                        mark->type != MARK_END ? STATE_IS_NEEDED : 0, &mark->ns);
    pb_ostream_t *stream = &packet.stream;

    put_number(stream, EVENT_TYPE, mark->type);
    put_number(stream, EVENT_TRACK_UUID, mark->track);
    if (mark->type != MARK_END)
        put_number(stream, EVENT_CATEGORY_ID, mark->category);
    if (mark->known_name != 0)
        put_number(stream, EVENT_NAME_ID, mark->known_name);
    else if (mark->name != NULL)
        put_text(stream, EVENT_NAME, mark->name);
    if (mark->flow != 0)
        put_fixed(stream, mark->type == MARK_INSTANT ? EVENT_FLOW_ID : EVENT_TERMINATING_FLOW_ID,
                  &mark->flow);
    for (size_t i = 0; i < mark->argument_count; i++)
        put_argument(stream, &mark->arguments[i]);
    end_packet(&packet);
}

void write_percent(struct packets *packets, uint64_t track, uint64_t ns, double percent)
{
    struct packet packet = begin_packet(packets, PACKET_TRACK_EVENT, 0, &ns);

    put_number(&packet.stream, EVENT_TYPE, TYPE_COUNTER);
    put_number(&packet.stream, EVENT_TRACK_UUID, track);
    put_fixed(&packet.stream, EVENT_DOUBLE_VALUE, &percent);
    end_packet(&packet);
}
