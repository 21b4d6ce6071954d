#include "core/classes.h"

#include "core/recorder.h"

/* The class of the events that only kymo writes. */
#define KYMO_CLASS_NONE 0u

uint32_t kymo_events_on_[KYMO_EVENT_COUNT / 32];

static uint32_t classes_off;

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

void kymo_classes_apply(void)
{
    uint32_t classes_on = kymo_running() != NULL ? ~classes_off : 0;

    for (uint32_t word = 0; word < KYMO_EVENT_COUNT / 32; word++) {
        uint32_t bits = 0;

        for (uint32_t bit = 0; bit < 32; bit++)
            bits |= (uint32_t)((class_of(word * 32 + bit) & classes_on) != 0) << bit;
        /* Partner: kymo_is_on. */
        kymo_store(&kymo_events_on_[word], bits);
    }
}

static void switch_classes(uint32_t on, uint32_t off)
{
    kymo_port_hold hold;

    kymo_port_lock(&hold);
    classes_off = (classes_off & ~on) | off;
    kymo_classes_apply();
    kymo_port_unlock(&hold);
}

void kymo_enable(uint32_t classes)
{
    switch_classes(classes, 0);
}

void kymo_disable(uint32_t classes)
{
    switch_classes(0, classes);
}
