#include "core/classes.h"

#include "core/ring.h"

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

/* Each ring's next event then repeats its writer and the run that it is in. */
static void void_marks(const struct kymo_region_view *view)
{
    for (uint32_t i = 0; i < view->shape.rings; i++) {
        kymo_store_64(&view->rings[i].marks[0].writer, UINT64_MAX);
        kymo_store_64(&view->rings[i].marks[1].writer, UINT64_MAX);
    }
}

static void switch_classes(uint32_t on, uint32_t off)
{
    /* These have a begin and an end, and a reader must not pair them across a switch. */
    const uint32_t paired = KYMO_CLASS_TASKS | KYMO_CLASS_FUNCTIONS;
    kymo_port_hold hold;

    kymo_port_lock(&hold);

    uint32_t before = classes_off;
    uint32_t after = classes_off = (before & ~on) | off;
    struct kymo_recorder *recorder = kymo_running();

    kymo_classes_apply();
    kymo_port_unlock(&hold);
    if (KYMO_WITH_EVENTS && recorder != NULL && ((before ^ after) & paired) != 0) {
        kymo_ring_write(recorder, &(struct kymo_item){KYMO_OWN_CLASSES_OFF, after & paired}, 1,
                        NULL);
        void_marks(&recorder->view);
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
