/* Keeping a copy of the runtime's figures in the region, for readers outside and after death. */
#ifndef KYMO_FIBER_FIGURES_H
#define KYMO_FIBER_FIGURES_H

#include "format/fiber_figures.h"

/* Where they go: the region, or until kymo has started, a place that nobody reads. */
struct kymo_fiber_figures *kymo_shared_figures(void);

/* When a group starts, under no lock of any group. It holds for each later kymo_start too. */
void kymo_share_figures(unsigned id);

/* Once kymo_last_fatal has its answer. */
void kymo_publish_fatal(void);

#endif
