/* Keeping a copy of the runtime's figures in the region, for readers outside and after death. */
#ifndef KYMO_FIBER_FIGURES_H
#define KYMO_FIBER_FIGURES_H

#include "format/fiber_figures.h"

/* Where they go: the region, or until kymo has started, a place that nobody reads. */
struct kymo_fiber_figures *kymo_shared_figures(void);

/* From now on, and after each later start. */
void kymo_share_figures(void);

void kymo_publish_fatal(enum kymo_fatal_context context);

#endif
