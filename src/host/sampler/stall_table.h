/* What is kept of a process's stalls, in bounded memory: the worst, and sums of all. */
#ifndef KYMO_HOST_SAMPLER_STALL_TABLE_H
#define KYMO_HOST_SAMPLER_STALL_TABLE_H

#include "host/decode/noted_stalls.h"
#include "host/region/note_list.h"

/* It starts as zeros, and owns its stacks. */
struct ledger {
    LIST(struct noted_stall) worst;
    LIST(struct stall_sum) sums;
    /* Time between runs that was open at the end. */
    LIST(struct noted_stall) unsure;
    /* Of enum stack_obstacle. */
    uint32_t obstacles;
};

/* Takes over the stall's stack. */
void ledger_add(struct ledger *ledger, struct noted_stall stall);

/* Writes several as one. No stall may be in two of them. */
void ledger_write(const struct ledger *ledgers, size_t count, uint64_t stall_ns,
                  struct note_list *notes);
void ledger_free(struct ledger *ledger);

#endif
