/*
 * Which node a task belongs to: a hash table that takes no lock. Each slot counts the tasks that
 * passed it, so a task that ends leaves nothing behind to slow later searches.
 */
#ifndef KYMO_CORE_TASKS_H
#define KYMO_CORE_TASKS_H

#include "core/recorder.h"

/* Returns KYMO_NODE_UNNAMED for a task that no node adopted. */
uint32_t kymo_task_node(const struct kymo_recorder *recorder, uintptr_t task);

void kymo_task_forget(uintptr_t task);

/* Under the port's lock. */
void kymo_tasks_inherit(struct kymo_recorder *recorder, struct kymo_recorder *previous);

#endif
