/*
 * The packets of a Perfetto trace: tracks, and the events on them. Field numbers are those of
 * Perfetto's protos/perfetto/trace/.
 */
#ifndef KYMO_HOST_EXPORT_PERFETTO_PACKETS_H
#define KYMO_HOST_EXPORT_PERFETTO_PACKETS_H

#include "host/export/protobuf.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* It stands near the start of every trace that kymo writes. */
#define PERFETTO_SIGNATURE "written by kymo"

enum mark_type {
    MARK_BEGIN = 1,
    MARK_END,
    MARK_INSTANT
};

enum category {
    CATEGORY_RUN = 1,
    CATEGORY_IDLE,
    CATEGORY_INTERRUPT,
    CATEGORY_FUNCTION,
    CATEGORY_EVENT,
    CATEGORY_WAKE,
    CATEGORY_STALL,
    CATEGORY_LOST,
    CATEGORY_FATAL,
    CATEGORY_STATE,
    CATEGORIES
};

enum argument_name {
    ARGUMENT_RUN_NS = 1,
    ARGUMENT_PARTIAL,
    ARGUMENT_STALL,
    ARGUMENT_TASK_ID,
    ARGUMENT_REASON,
    ARGUMENT_DATA,
    ARGUMENT_DETAIL,
    ARGUMENT_AT,
    ARGUMENT_TASK,
    ARGUMENT_DURATION_NS,
    ARGUMENT_CAUSE,
    ARGUMENT_CALL,
    ARGUMENT_STACK,
    ARGUMENT_STACK_TRUNCATED,
    ARGUMENT_STACK_UNCERTAIN,
    ARGUMENT_STILL_RUNNING,
    ARGUMENT_LOST_EVENTS,
    ARGUMENT_NAMES
};

/* Interned strings are written once, and then referred to by kind and number. */
enum text_kind {
    TEXT_TASK,
    TEXT_WAKE,
    TEXT_EVENT,
    TEXT_FUNCTION,
    TEXT_INTERRUPT,
    /* These two are argument values. The kinds above are event names. */
    TEXT_PLACE,
    TEXT_REASON,
    TEXT_KINDS
};

/* The numbers are those of DebugAnnotation's fields. */
enum argument_form {
    FORM_FLAG = 2,
    FORM_NUMBER = 3,
    FORM_TEXT = 6,
    FORM_ADDRESS = 7,
    FORM_KNOWN_TEXT = 17
};

struct argument {
    enum argument_name name;
    enum argument_form form;
    uint64_t number;
    const char *text;
};

#define ARGUMENTS_MAX 8u

struct mark {
    enum mark_type type;
    uint64_t track;
    uint64_t ns;
    enum category category;
    /* The id of an interned name, or 0 to use `name`. An end has neither. */
    uint64_t known_name;
    const char *name;
    /* An arrow that an instant starts and a begin ends, or 0. */
    uint64_t flow;
    size_t argument_count;
    struct argument arguments[ARGUMENTS_MAX];
};

/* Set `out`, and leave the rest as zeros. */
struct packets {
    FILE *out;
    uint32_t sequence;
    uint64_t tracks;
    LIST(bool) is_known;
    message_bytes bytes;
    bool has_failed;
};

/* Starts a sequence with no interned strings. Call it before any other function. */
void packets_begin_sequence(struct packets *packets);

/* Writes what is left, and frees all. */
void packets_close(struct packets *packets);

/* Each gives the new track's number. */
uint64_t add_process_track(struct packets *packets, uint32_t pid, const char *name);
uint64_t add_track(struct packets *packets, uint64_t parent, const char *name);
uint64_t add_percent_track(struct packets *packets, uint64_t parent, const char *name);

/* Returns the id of an interned string, or 0 if it has not been written. */
uint64_t find_text(const struct packets *packets, enum text_kind kind, uint32_t number);

/* Returns the string's id, and interns it first if it is new. */
uint64_t known_text(struct packets *packets, enum text_kind kind, uint32_t number,
                    const char *text);

static inline void add_argument(struct mark *mark, enum argument_name name, enum argument_form form,
                                uint64_t number)
{
    mark->arguments[mark->argument_count++] = (struct argument){name, form, number, NULL};
}

static inline void add_text_argument(struct mark *mark, enum argument_name name, const char *text)
{
    mark->arguments[mark->argument_count++] = (struct argument){name, FORM_TEXT, 0, text};
}

void write_mark(struct packets *packets, const struct mark *mark);
void write_percent(struct packets *packets, uint64_t track, uint64_t ns, double percent);

#endif
