#include "host/export/ctf/events.h"
#include "host/export/ctf/trace_folder.h"

#include <stdio.h>
#include <stdlib.h>

static const char types[] = CTF_METADATA_START
    "\n"
    "typealias integer { size = 8; align = 8; signed = false; } := u8;\n"
    "typealias integer { size = 16; align = 8; signed = false; } := u16;\n"
    "typealias integer { size = 32; align = 8; signed = false; } := u32;\n"
    "typealias integer { size = 64; align = 8; signed = false; } := u64;\n"
    "typealias integer { size = 8; align = 8; signed = true; } := s8;\n"
    "typealias integer { size = 16; align = 8; signed = true; } := s16;\n"
    "typealias integer { size = 32; align = 8; signed = true; } := s32;\n"
    "typealias integer { size = 64; align = 8; signed = false; base = 16; } := hex64;\n"
    "typealias integer { size = 8; align = 8; signed = false; encoding = UTF8; } := letter;\n"
    "\n"
    "trace {\n"
    "    major = 1;\n"
    "    minor = 8;\n"
    "    uuid = \"" CTF_UUID "\";\n"
    "    byte_order = le;\n"
    "    packet.header := struct { u32 magic; u8 uuid[16]; u32 stream_id; u64 stream_instance_id; "
    "};\n"
    "};\n"
    "\n"
    "clock {\n"
    "    name = \"monotonic\";\n"
    "    description = \"The target's uptime\";\n"
    "    freq = 1000000000;\n"
    "    offset = 0;\n"
    "};\n"
    "\n"
    "typealias integer { size = 32; align = 8; signed = false; map = clock.monotonic.value; } := "
    "time32;\n"
    "typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := "
    "time64;\n"
    "\n"
    "stream {\n"
    "    id = 0;\n"
    "    packet.context := struct {\n"
    "        time64 timestamp_begin;\n"
    "        time64 timestamp_end;\n"
    "        u64 content_size;\n"
    "        u64 packet_size;\n"
    "        u64 packet_seq_num;\n"
    "        u64 events_discarded;\n"
    "        u32 cpu_id;\n"
    "    };\n"
    "    event.header := struct {\n"
    "        enum : u16 { compact = 0 ... 65534, extended = 65535 } id;\n"
    "        variant <id> {\n"
    "            struct { time32 timestamp; } compact;\n"
    "            struct { u32 id; time64 timestamp; } extended;\n"
    "        } v;\n"
    "    } align(8);\n"
    "};\n"
    "\n"
    "env {\n"
    "    domain = \"kernel\";\n"
    "    sysname = \"Linux\";\n"
    "    kernel_release = \"5\";\n"
    "    kernel_version = \"0\";\n"
    "    tracer_name = \"lttng-modules\";\n"
    "    tracer_major = 2;\n"
    "    tracer_minor = 11;\n"
    "    tracer_patchlevel = 0;\n"
    "    hostname = ";

static const struct {
    const char *name;
    const char *fields;
} kernel_events[] = {
    {"sched_switch", "letter _prev_comm[16]; s32 _prev_tid; s8 _prev_prio; s16 _prev_state; "
                     "letter _next_comm[16]; s32 _next_tid; s8 _next_prio;"},
    {"irq_handler_entry", "s32 _irq; string _name;"},
    {"irq_handler_exit", "s32 _irq; s8 _ret;"},
};

/* Readers print these names as they are, so they are made printable before they are quoted. */
static void write_literal(FILE *out, const char *text)
{
    char *printable = printable_text(text);

    fputc('"', out);
    for (const char *next = printable; *next != '\0'; next++) {
        if (*next == '"' || *next == '\\')
            fputc('\\', out);
        fputc(*next, out);
    }
    fputc('"', out);
    free(printable);
}

static void declare_event(FILE *out, unsigned kind, const char *name, const char *fields)
{
    fputs("\nevent {\n    name = ", out);
    write_literal(out, name);
    fprintf(out, ";\n    id = %u;\n    stream_id = 0;\n    fields := struct { %s };\n};\n", kind,
            fields);
}

static const char *fields_of(const struct recording *recording, unsigned number)
{
    if (recording->is_kymo && number == KYMO_OWN_RUN_END)
        return "string _reason;";
    if (recording->is_kymo && number == KYMO_OWN_MIGRATE)
        return "u32 _from_group; u32 _to_group;";
    return recording->dialect.kinds[number].traits & TRAIT_CODE ? "string _code;" : "hex64 _data;";
}

int ctf_write_metadata(const struct ctf *ctf)
{
    const struct recording *recording = ctf->first->recording;
    const char *process = main_process(ctf->first->profile)->process.name;
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fputs(types, out);
    write_literal(out, !recording->is_kymo ? "RTEMS" : process != NULL ? process : "kymo");
    fputs(";\n};\n", out);
    for (unsigned i = 0; i < COUNT_OF(kernel_events); i++)
        declare_event(out, CTF_SCHED_SWITCH + i, kernel_events[i].name, kernel_events[i].fields);
    for (unsigned number = 0; number < KYMO_EVENT_COUNT; number++) {
        if (ctf->used[number])
            declare_event(out, number, event_name(recording, number), fields_of(recording, number));
    }
    if (ctf->used[CTF_PROCESS])
        declare_event(out, CTF_PROCESS, "KYMO_PROCESS", "u32 _pid; string _name;");
    if (ctf->used[CTF_SCHED_WAKING])
        declare_event(out, CTF_SCHED_WAKING, "sched_waking",
                      "letter _comm[16]; s32 _tid; s8 _prio; s32 _target_cpu;");
    for (unsigned i = 0; i < ctf->renamed.count; i++) {
        const struct renamed_event *renamed = &ctf->renamed.items[i];

        if (ctf->used[CTF_EVENT_KINDS + i])
            declare_event(out, CTF_EVENT_KINDS + i, renamed->name,
                          fields_of(recording, renamed->number));
    }

    char *text = text_buffer_close(&buffer);
    int error = trace_folder_append(TRACE_METADATA, text, buffer.size);

    free(text);
    return error;
}
