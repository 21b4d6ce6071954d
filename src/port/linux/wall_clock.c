/* Notes the host's name and the time of day, so that a recording can be matched with a log. */
#include "core/catalog.h"
#include "format/note_table.h"
#include "identity.h"

#include <sys/utsname.h>
#include <time.h>

/* A larger change between the time of day and the uptime is a step of the clock, or a suspend. */
#define CLOCK_STEP_NS UINT64_C(100000000)

/* The catalog never shrinks, and its room is for names. */
#define CLOCK_NOTES_MAX 16u

/* These change under the catalog's lock. The catalog outlasts a fork and a restart, as they do. */
static unsigned clock_notes;
static uint64_t noted_offset_ns;

static void note_host(struct kymo_recorder *recorder)
{
    /* Static, since a signal handler may have little stack. */
    static struct utsname system;
    uint8_t *out = kymo_catalog_reserve(recorder, KYMO_NOTE_SIZE(host));

    if (out != NULL && uname(&system) == 0)
        kymo_catalog_commit(
            recorder,
            KYMO_ENCODE_NOTE(out, host,
                             .name = kymo_text_of(system.nodename, sizeof system.nodename)));
}

void kymo_note_wall_clock(void)
{
    struct kymo_recorder *recorder = kymo_registry();
    struct kymo_clock_note now = {.uptime_ns = kymo_uptime_to_ns(kymo_port_clock().uptime)};
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    now.unix_ns = (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
    if (clock_notes == CLOCK_NOTES_MAX ||
        (clock_notes != 0 &&
         now.unix_ns - now.uptime_ns - noted_offset_ns + CLOCK_STEP_NS <= 2 * CLOCK_STEP_NS))
        return;
    if (clock_notes++ == 0)
        note_host(recorder);
    noted_offset_ns = now.unix_ns - now.uptime_ns;

    uint8_t *out = kymo_catalog_reserve(recorder, KYMO_NOTE_SIZE(clock));

    if (out != NULL)
        kymo_catalog_commit(recorder, kymo_put_clock_note(out, &now));
}
