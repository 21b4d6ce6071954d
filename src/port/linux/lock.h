/* A lock that a signal handler may take, since it is only ever held with signals blocked. */
#ifndef KYMO_PORT_LOCK_H
#define KYMO_PORT_LOCK_H

#include <stdbool.h>
#include <stdint.h>

/* Returns the signal mask to give to kymo_unlock_word. Neither changes errno. */
uint64_t kymo_lock_word(uint32_t *word);
void kymo_unlock_word(uint32_t *word, uint64_t signals);

/*
 * Marks the calling thread as crashing. It then takes a lock by force after a short wait, since the
 * holder may never run again.
 */
void kymo_set_crashing(bool is_crashing);
bool kymo_is_crashing(void);

#endif
