/*
 * Recording events. Everything here is safe in any thread, signal handler or interrupt, and
 * records nothing before kymo_start.
 */
#ifndef KYMO_RECORD_H
#define KYMO_RECORD_H

#include <kymo/api.h>
#include <kymo/events.h>

/* The most events that share one time stamp. */
#define KYMO_BATCH_MAX 16u

struct kymo_item {
    kymo_event event;
    uintptr_t data;
};

/* Records one event. */
KYMO_API void kymo_record(kymo_event event, uintptr_t data);

/* Records two events at one time stamp. */
KYMO_API void kymo_record_2(kymo_event first, uintptr_t first_data, kymo_event second,
                            uintptr_t second_data);

/* Records `count` events at one time stamp, or one for each KYMO_BATCH_MAX if there are more. */
KYMO_API void kymo_record_n(const struct kymo_item *items, size_t count);

/*
 * Control flow, with up to ten values each, which become uintptr_t. In C, cast a pointer.
 *
 *   KYMO_RECORD_LINE(a, b)                          LINE (here), ARG_0, ARG_1
 *   KYMO_RECORD_CALLER()                            CALLER (where this function was called)
 *   KYMO_RECORD_ENTRY(KYMO_EVENT_READ_ENTRY, fd)    READ_ENTRY, ARG_0
 *   KYMO_RECORD_EXIT(KYMO_EVENT_READ_EXIT, result)  READ_EXIT, RETURN_0
 *
 * The values are evaluated even when the event is off.
 */
#define KYMO_RECORD_LINE(...)                                                                      \
    KYMO_RECORD_VALUES_(KYMO_EVENT_ARG_0, kymo_here(), KYMO_EVENT_LINE, __VA_ARGS__)
#define KYMO_RECORD_CALLER(...)                                                                    \
    KYMO_RECORD_VALUES_(KYMO_EVENT_ARG_0, KYMO_CALL_SITE_(__builtin_return_address(0)),            \
                        KYMO_EVENT_CALLER, __VA_ARGS__)
#define KYMO_RECORD_ENTRY(...) KYMO_RECORD_VALUES_(KYMO_EVENT_ARG_0, 0, __VA_ARGS__)
#define KYMO_RECORD_EXIT(...) KYMO_RECORD_VALUES_(KYMO_EVENT_RETURN_0, 0, __VA_ARGS__)

/* A code address on the calling line, as data for KYMO_EVENT_LINE. */
KYMO_API uintptr_t kymo_here(void);

/*
 * Gives a user event a name to be shown in place of USER_n. The name is copied, up to 255 bytes.
 * Works before kymo_start too. Errors: -EINVAL for a system event, NULL or ""; -ENOSPC when there
 * is no room for the name; -ENOMEM.
 */
KYMO_API int kymo_name_event(kymo_event event, const char *name);

/*
 * Names the calling thread, which otherwise has the system's name for it at its first event. The
 * name is copied, up to 31 bytes. Works before kymo_start too. Errors: -EINVAL for NULL or "".
 */
KYMO_API int kymo_name_thread(const char *name);

/* Classes of events. All are on until switched off; the choice outlasts stop and start. */
#define KYMO_CLASS_USER 0x001u       /* KYMO_USER(n) */
#define KYMO_CLASS_CODE 0x002u       /* lines, callers, arguments and results */
#define KYMO_CLASS_FUNCTIONS 0x004u  /* -finstrument-functions */
#define KYMO_CLASS_TASKS 0x008u      /* runs, task life cycle, scheduler; totals are always kept */
#define KYMO_CLASS_INTERRUPTS 0x010u /* interrupts and their masking */
#define KYMO_CLASS_LOCKS 0x020u      /* thread queues, semaphores, barriers, ISR locks */
#define KYMO_CLASS_MEMORY 0x040u     /* heap, workspace, UMA zones, pages */
#define KYMO_CLASS_NETWORK 0x080u    /* Ethernet, IP, TCP, UDP, sockets */
#define KYMO_CLASS_FILES 0x100u      /* calls on files and descriptors */
#define KYMO_CLASS_OTHER 0x200u      /* every other system event */
#define KYMO_CLASS_ALL 0xffffffffu

KYMO_API void kymo_enable(uint32_t classes);
KYMO_API void kymo_disable(uint32_t classes);

/* The rest serves the macros above. Names that end in an underscore are not for direct use. */

KYMO_API uint32_t kymo_events_on_[KYMO_EVENT_COUNT / 32];

KYMO_API void kymo_record_values_(kymo_event event, uintptr_t data, kymo_event first_value,
                                  const uintptr_t *values, size_t count);

/* Relaxed: a late view of kymo_enable or kymo_disable only moves the moment of the switch. */
#define KYMO_ON_BIT_(event)                                                                        \
    (__atomic_load_n(&kymo_events_on_[(event) / 32], __ATOMIC_RELAXED) >> ((event) % 32) & 1u)

/* Whether `event` would be recorded now: worth asking before data that is costly to work out. */
KYMO_INLINE int kymo_is_on(kymo_event event)
{
    return KYMO_WITH_EVENTS && event < KYMO_EVENT_COUNT && KYMO_ON_BIT_(event);
}

/* For an event that was just seen to be on. */
KYMO_API void kymo_record_on_(kymo_event event, uintptr_t data);

KYMO_INLINE void kymo_record_if_on_(kymo_event event, uintptr_t data)
{
    /* Laid out for the event being off. gcc would lose a hint that is around kymo_is_on. */
    if (KYMO_WITH_EVENTS && event < KYMO_EVENT_COUNT && __builtin_expect(KYMO_ON_BIT_(event), 0))
        kymo_record_on_(event, data);
}

/* An event that is off costs a load and a branch, and no call. */
#define kymo_record(event, data) kymo_record_if_on_(event, data)

#if !KYMO_WITH_EVENTS
#define kymo_record_2(a, a_data, b, b_data) ((void)(a), (void)(a_data), (void)(b), (void)(b_data))
#define kymo_record_n(items, count) ((void)(items), (void)(count))
#endif

/* A return address can belong to the next line. No call instruction is shorter than two bytes. */
#define KYMO_CALL_SITE_(return_address) ((uintptr_t)(return_address)-2u)

#ifdef __cplusplus
/* A braced list would refuse to narrow an int. */
struct kymo_value_ {
    uintptr_t word;
    template <typename T>
    __attribute__((always_inline, no_instrument_function)) kymo_value_(T value)
        : word((uintptr_t)value)
    {
    }
};
#else
typedef uintptr_t kymo_value_;
#endif

#define KYMO_RECORD_VALUES_(first_value, data, ...)                                                \
    do {                                                                                           \
        const kymo_value_ kymo_list_[] = {__VA_ARGS__};                                            \
        const uintptr_t *kymo_words_ = (const uintptr_t *)kymo_list_;                              \
        (void)sizeof(char[sizeof kymo_list_ <= 11 * sizeof(uintptr_t) ? 1 : -1]);                  \
        if (kymo_is_on((kymo_event)kymo_words_[0]))                                                \
            kymo_record_values_((kymo_event)kymo_words_[0], data, first_value, kymo_words_ + 1,    \
                                sizeof kymo_list_ / sizeof kymo_list_[0] - 1);                     \
    } while (0)

#endif
