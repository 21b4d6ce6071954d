/* A lock that a signal handler may take, since it is only ever held with signals blocked. */
#ifndef KYMO_PORT_LOCK_H
#define KYMO_PORT_LOCK_H

#include <stdbool.h>
#include <stdint.h>

/* Returns the signal mask to give to kymo_unlock_word. Neither changes errno. */
uint64_t kymo_lock_word(uint32_t *word);
void kymo_unlock_word(uint32_t *word, uint64_t signals);

/* For a thread that has crashed: it soon takes a lock by force, as the holder may never go on. */
void kymo_be_impatient(bool is_impatient);
bool kymo_is_impatient(void);

#endif
