/* What the recorder could not do. */
#ifndef KYMO_HOST_PROFILE_LIMITS_HIT_H
#define KYMO_HOST_PROFILE_LIMITS_HIT_H

#include "host/decode/recording.h"

void warn_of_shortfalls(const struct recording *recording, struct diagnostics *diagnostics);

/* One word for each, such as "nodes". */
const char *shortfall_key(enum kymo_shortfall kind);

#endif
