#ifndef TASKS_H
#define TASKS_H

#include "executor.h"

/* In thread mode. */
extern struct executor background;

/* In the software interrupt, so it preempts the other. */
extern struct executor control;

/* The bug that ends this boot. */
extern enum bug {
    HANG,
    WILD_POINTER
} planted_bug;

#endif
