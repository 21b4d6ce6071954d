#include "host/decode/noted_usage.h"

#include "host/util/text.h"

#include <stdlib.h>

/* More than kymo run writes, so only a made-up stream loses any. */
#define LOCKS_MAX 4096u
#define WAITS_MAX 16384u

static void parse_counts(struct noted_usage *usage, struct kymo_note_parser *parser)
{
    uint64_t event_class = kymo_note_number(parser);

    if (event_class >= KYMO_EVENT_CLASSES)
        return;
    for (uint32_t i = 0; i < KYMO_COUNTS; i++)
        usage->counts[event_class][i] = kymo_note_number(parser);
    usage->was_on[event_class] = !parser->failed;
}

static void parse_lock(struct noted_usage *usage, struct kymo_note_parser *parser)
{
    uint64_t kind = kymo_note_number(parser);
    struct noted_lock lock = {.address = kymo_note_number(parser)};

    lock.sums.waits = kymo_note_number(parser);
    lock.sums.ns = kymo_note_number(parser);
    lock.sums.max_ns = kymo_note_number(parser);
    if (parser->failed || kind >= KYMO_LOCK_KINDS || usage->locks.count == LOCKS_MAX)
        return;
    lock.kind = (enum kymo_lock_kind)kind;
    *LIST_ADD(usage->locks) = lock;
}

static char *parse_thread_name(struct kymo_note_parser *parser)
{
    size_t size;
    const uint8_t *bytes = kymo_note_string(parser, &size);

    return text_from_bytes(size != 0 ? bytes : (const void *)"",
                           size < KYMO_NAME_MAX ? size : KYMO_NAME_MAX);
}

static void parse_waits(struct noted_usage *usage, struct kymo_note_parser *parser)
{
    uint64_t kind = kymo_note_number(parser);
    uint64_t address = kymo_note_number(parser);
    struct noted_lock *lock =
        usage->locks.count != 0 ? &usage->locks.items[usage->locks.count - 1] : NULL;

    /* Damage may have taken its lock's note. */
    if (lock == NULL || lock->kind != kind || lock->address != address ||
        usage->wait_count == WAITS_MAX)
        return;

    struct noted_waits *waits = LIST_ADD(lock->waits);

    usage->wait_count++;
    waits->count = kymo_note_number(parser);
    waits->ns = kymo_note_number(parser);
    waits->waiter.thread = kymo_note_number(parser);
    waits->waiter.code = kymo_note_number(parser);
    waits->holder.thread = kymo_note_number(parser);
    waits->holder.code = kymo_note_number(parser);
    waits->waiter.name = parse_thread_name(parser);
    waits->holder.name = parse_thread_name(parser);
}

void parse_usage(struct noted_usage *usage, uint64_t kind, struct kymo_note_parser *parser)
{
    if (kind == KYMO_NOTE_USAGE)
        parse_counts(usage, parser);
    else if (kind == KYMO_NOTE_LOCK)
        parse_lock(usage, parser);
    else
        parse_waits(usage, parser);
}

void noted_usage_free(struct noted_usage *usage)
{
    for (size_t i = 0; i < usage->locks.count; i++) {
        struct noted_lock *lock = &usage->locks.items[i];

        for (size_t j = 0; j < lock->waits.count; j++) {
            free(lock->waits.items[j].waiter.name);
            free(lock->waits.items[j].holder.name);
        }
        free(lock->waits.items);
    }
    free(usage->locks.items);
}
