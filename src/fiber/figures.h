/* Keeping a copy of the runtime's figures in the region, for readers outside and after death. */
#ifndef KYMO_FIBER_FIGURES_H
#define KYMO_FIBER_FIGURES_H

#include "format/fiber_figures.h"

/* Returns where the figures go: the region, or before kymo_start a dummy that nobody reads. */
struct kymo_fiber_figures *kymo_shared_figures(void);

/* Call it when a group starts, with no group locked. It also covers each later kymo_start. */
void kymo_share_figures(unsigned id);

/* Copies the result of kymo_last_fatal to the region. */
void kymo_publish_fatal(void);

#endif
