/* Telling the fiber runtime, if one is linked, where its figures go. */
#ifndef KYMO_PORT_FIBER_FIGURES_H
#define KYMO_PORT_FIBER_FIGURES_H

/* Call this after each start, and not under the port's lock. */
void kymo_call_fiber_publisher(void);

#endif
