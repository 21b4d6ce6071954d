#include "core/classes.h"

#include "core/ring.h"

/* The class of the events that only kymo writes. */
#define KYMO_CLASS_NONE 0u

uint32_t kymo_events_on_[KYMO_EVENT_COUNT / 32];

static uint32_t classes_off;
static uint32_t events_off[KYMO_EVENT_COUNT / 32];

static const uint16_t rtems_classes[] = {
#define RTEMS_EVENT(name, version_9, class) [KYMO_EVENT_##name] = KYMO_CLASS_##class,
#include "format/events.def"
};

static uint32_t class_of(kymo_event event)
{
    if (event < sizeof rtems_classes / sizeof rtems_classes[0])
        return rtems_classes[event];
    if (event < KYMO_FIRST_OWN_EVENT)
        return KYMO_CLASS_OTHER;
    return event < KYMO_USER(0) ? KYMO_CLASS_NONE : KYMO_CLASS_USER;
}

/*
 * Returns the events that a program may record, in one word of the bit set. The compiler folds this
 * to a few comparisons.
 */
static uint32_t public_events(uint32_t word)
{
    _Static_assert(KYMO_FIRST_OWN_EVENT + 32 == KYMO_USER(0), "kymo's own events fill one word");
    uint32_t own = word == KYMO_FIRST_OWN_EVENT / 32 ? UINT32_MAX : 0;

#define RTEMS_EVENT(name, version_9, class)                                                        \
    own |= (uint32_t)(KYMO_CLASS_##class == KYMO_CLASS_NONE && word == KYMO_EVENT_##name / 32)     \
           << KYMO_EVENT_##name % 32;
#include "format/events.def"
    return ~own;
}

void kymo_classes_apply(void)
{
    uint32_t allowed = kymo_running() != NULL ? UINT32_MAX : 0;

    /* Partner: kymo_is_on. */
    for (uint32_t word = 0; word < KYMO_EVENT_COUNT / 32; word++)
        kymo_store(&kymo_events_on_[word], allowed & public_events(word) & ~events_off[word]);
}

/*
 * Adds the events of these classes to a bit set. A program that never switches a class links
 * neither this nor the table.
 */
static void list_events(uint32_t classes, uint32_t events[KYMO_EVENT_COUNT / 32])
{
    for (kymo_event event = 0; event < KYMO_EVENT_COUNT; event++)
        events[event / 32] |= (uint32_t)((class_of(event) & classes) != 0) << event % 32;
}

static void switch_classes(uint32_t on, uint32_t off)
{
    /* These have a begin and an end, and a reader must not pair them across a switch. */
    const uint32_t paired = KYMO_CLASS_TASKS | KYMO_CLASS_FUNCTIONS;
    uint32_t switched[KYMO_EVENT_COUNT / 32] = {0};
    kymo_port_hold hold;

    list_events(on | off, switched);
    kymo_port_lock(&hold);

    uint32_t before = classes_off;
    uint32_t after = classes_off = (before & ~on) | off;
    struct kymo_recorder *recorder = kymo_running();

    for (uint32_t word = 0; word < KYMO_EVENT_COUNT / 32; word++)
        events_off[word] =
            off != 0 ? events_off[word] | switched[word] : events_off[word] & ~switched[word];
    kymo_classes_apply();
    kymo_port_unlock(&hold);
    if (KYMO_WITH_EVENTS && recorder != NULL && ((before ^ after) & paired) != 0) {
        kymo_ring_write(recorder, &(struct kymo_item){KYMO_OWN_CLASSES_OFF, after & paired}, 1,
                        NULL);
        kymo_invalidate_marks(recorder);
    }
}

void kymo_enable(uint32_t classes)
{
    switch_classes(classes, 0);
}

void kymo_disable(uint32_t classes)
{
    switch_classes(0, classes);
}
