/* Gives a region the crash that its core tells of, as the crash handler would have noted it. */
#ifndef KYMO_HOST_REGION_CORE_CRASH_H
#define KYMO_HOST_REGION_CORE_CRASH_H

#include "format/region_view.h"
#include "host/region/core_file.h"

/* For a private frozen copy with an empty crash section, and a core with a fatal signal. */
void note_crash_from_core(const struct kymo_region_view *frozen, const struct core_file *core);

#endif
