/* The name, role and traits of each event number, for RTEMS's versions 9 and 10 and for kymo. */
#include "host/decode/recording.h"

#include <pthread.h>
#include <stdio.h>

static const struct {
    const char *name;
    int16_t version_9;
    uint16_t version_10;
} rtems_events[] = {
#define RTEMS_EVENT(name, version_9, class) {#name, version_9, KYMO_EVENT_##name},
#include "format/events.def"
};

static const struct {
    const char *name;
    uint16_t number;
} own_events[] = {
#define OWN_EVENT(name, number) {"KYMO_" #name, number},
#include "format/events.def"
};

static const uint8_t roles[KYMO_USER(0)] = {
    [KYMO_EVENT_THREAD_SWITCH_OUT] = ROLE_SWITCH_OUT,
    [KYMO_EVENT_THREAD_SWITCH_IN] = ROLE_SWITCH_IN,
    [KYMO_EVENT_INTERRUPT_ENTRY] = ROLE_INTERRUPT_ENTRY,
    [KYMO_EVENT_INTERRUPT_EXIT] = ROLE_INTERRUPT_EXIT,
    [KYMO_EVENT_THREAD_BEGIN] = ROLE_THREAD_BEGIN,
    [KYMO_EVENT_THREAD_EXIT] = ROLE_THREAD_END,
    [KYMO_EVENT_THREAD_EXITTED] = ROLE_THREAD_END,
    [KYMO_EVENT_THREAD_TERMINATE] = ROLE_THREAD_END,
    [KYMO_EVENT_THREAD_DELETE] = ROLE_THREAD_END,
    [KYMO_EVENT_FUNCTION_ENTRY] = ROLE_FUNCTION_ENTRY,
    [KYMO_EVENT_FUNCTION_EXIT] = ROLE_FUNCTION_EXIT,
    [KYMO_EVENT_UPTIME_LOW] = ROLE_UPTIME_LOW,
    [KYMO_EVENT_UPTIME_HIGH] = ROLE_UPTIME_HIGH,
    [KYMO_EVENT_FATAL_CODE] = ROLE_FATAL_CODE,
    [KYMO_EVENT_FATAL_SOURCE] = ROLE_FATAL_SOURCE,
    [KYMO_EVENT_THREAD_CREATE] = ROLE_THREAD_CREATE,
    [KYMO_EVENT_THREAD_ID] = ROLE_THREAD_ID,
    [KYMO_EVENT_THREAD_NAME] = ROLE_THREAD_NAME,
    [KYMO_EVENT_PROCESSOR] = ROLE_PROCESSOR,
    [KYMO_EVENT_PER_CPU_OVERFLOW] = ROLE_OVERFLOW,
    [KYMO_OWN_SYNC] = ROLE_SYNC,
    [KYMO_OWN_SYNC_INDEX] = ROLE_SYNC,
    [KYMO_OWN_SYNC_CHECK] = ROLE_SYNC,
    [KYMO_OWN_NOTE] = ROLE_NOTE,
    [KYMO_OWN_NOTE_DATA] = ROLE_NOTE_DATA,
    [KYMO_OWN_WRITER_ARRIVES] = ROLE_WRITER_ARRIVES,
    [KYMO_OWN_WRITER_RESUMES] = ROLE_WRITER_RESUMES,
    [KYMO_OWN_WRITER_STAYS] = ROLE_WRITER_STAYS,
    [KYMO_OWN_RUN_TASK] = ROLE_RUN_TASK,
    [KYMO_OWN_RUN_BEGIN] = ROLE_RUN_BEGIN,
    [KYMO_OWN_RUN_LENGTH] = ROLE_RUN_LENGTH,
    [KYMO_OWN_RUN_END] = ROLE_RUN_END,
    [KYMO_OWN_RUN_CONTINUES] = ROLE_RUN_CONTINUES,
    [KYMO_OWN_RUN_ADOPTED] = ROLE_RUN_ADOPTED,
    [KYMO_OWN_WAKE] = ROLE_WAKE,
    [KYMO_OWN_IDLE] = ROLE_IDLE,
    [KYMO_OWN_RUN_VOID] = ROLE_IDLE,
    [KYMO_OWN_CLASSES_OFF] = ROLE_CLASSES_OFF,
    [KYMO_OWN_PRIORITY] = ROLE_PRIORITY,
    [KYMO_OWN_BLOCK] = ROLE_BLOCK,
    [KYMO_OWN_ACQUIRE] = ROLE_ACQUIRE,
    [KYMO_OWN_RELEASE] = ROLE_RELEASE,
    [KYMO_OWN_SWITCH] = ROLE_LEAN_SWITCH,
    [KYMO_OWN_LEAVE] = ROLE_LEAN_LEAVE,
    [KYMO_OWN_READY] = ROLE_LEAN_READY,
};

static void define(struct dialect *dialect, unsigned number, const char *name, enum role role)
{
    snprintf(dialect->names[number], sizeof dialect->names[number], "%s", name);
    dialect->kinds[number].role = (uint8_t)role;
}

static uint8_t traits_of(enum role role, kymo_event event, bool is_kymo)
{
    bool is_inert = role == ROLE_PLAIN || role == ROLE_UPTIME_LOW || role == ROLE_UPTIME_HIGH;
    bool is_local = is_inert || role == ROLE_SWITCH_OUT || role == ROLE_SWITCH_IN ||
                    role == ROLE_INTERRUPT_ENTRY || role == ROLE_INTERRUPT_EXIT;

    /* kymo's threads move between rings, and any event shows where one was last seen. */
    return (uint8_t)((event <= KYMO_LAST_TIMELESS_EVENT ? TRAIT_TIMELESS : 0) |
                     (kymo_event_is_code(event) ? TRAIT_CODE : 0) |
                     (role == ROLE_UPTIME_LOW ? TRAIT_ANCHOR : 0) |
                     (is_kymo || !is_local ? TRAIT_SHARED : 0) |
                     (!is_kymo && is_inert ? TRAIT_INERT : 0));
}

static void make_dialect(struct dialect *dialect, unsigned version, bool is_kymo)
{
    for (unsigned number = 0; number < KYMO_EVENT_COUNT; number++) {
        snprintf(dialect->names[number], sizeof dialect->names[number],
                 number < KYMO_USER(0) ? "SYSTEM_%u" : "USER_%u", number % KYMO_USER(0));
        dialect->in_version_10[number] = EVENT_IMPLIED;
    }
    for (size_t i = 0; i < COUNT_OF(rtems_events); i++) {
        uint16_t event = rtems_events[i].version_10;
        int number = version == 9 ? rtems_events[i].version_9 : event;

        if (number < 0)
            continue;
        define(dialect, (unsigned)number, rtems_events[i].name, roles[event]);
        dialect->in_version_10[number] = event;
    }
    if (version == 9) {
        define(dialect, KYMO_V9_PER_CPU_TAIL, "PER_CPU_TAIL", ROLE_TAIL);
        define(dialect, KYMO_V9_PER_CPU_HEAD, "PER_CPU_HEAD", ROLE_HEAD);
    }
    for (size_t i = 0; is_kymo && i < COUNT_OF(own_events); i++)
        define(dialect, own_events[i].number, own_events[i].name, roles[own_events[i].number]);
    for (uint16_t number = 0; number < KYMO_EVENT_COUNT; number++) {
        struct event_kind *kind = &dialect->kinds[number];

        kind->number = number;
        kind->traits = traits_of(kind->role, dialect->in_version_10[number], is_kymo);
    }
}

/* Version 9, version 10 and kymo's. They are made once, since a recording can hold many streams. */
static struct dialect dialects[3];

static void make_dialects(void)
{
    static event_label names[COUNT_OF(dialects)][KYMO_EVENT_COUNT];

    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        dialects[i].names = names[i];
        make_dialect(&dialects[i], i == 0 ? 9 : 10, i == 2);
    }
}

void dialect_init(struct dialect *dialect, unsigned version, bool is_kymo)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_dialects);
    *dialect = dialects[is_kymo ? 2 : version != 9];
}
