/* The pool of stacks. It also knows how many fibers have yet to end, since each of those has one.
 */
#ifndef KYMO_FIBER_STACKS_H
#define KYMO_FIBER_STACKS_H

#include "fiber/arenas.h"

#include <kymo/snapshot.h>

#define WARM_STACKS 8u

struct stack {
    struct arena *arena;
    char *bottom;
    size_t size;
    unsigned valgrind_id;
};

/* Stacks that keep their pages for the next fiber. Only one group's thread uses it. */
struct warm_stacks {
    unsigned count;
    struct stack stacks[WARM_STACKS];
};

/* `warm` may be NULL. Gives an instance that is never used again. Errors: -ENOMEM, -ESHUTDOWN. */
int kymo_take_stack(struct warm_stacks *warm, size_t size, struct stack *stack, uint64_t *instance);

/* Gives a stack back. The caller may still be running on it, until it switches away. */
void kymo_retire_stack(struct warm_stacks *warm, const struct stack *stack);

/* Releases the warm stacks. The caller must not be running on any of them. */
void kymo_release_warm_stacks(struct warm_stacks *warm);

/* Sets whether kymo_take_stack fails with -ESHUTDOWN. Returns how many stacks are in use. */
uint64_t kymo_refuse_stacks(bool refuses);

struct kymo_stack_pool_snapshot kymo_pool_figures(void);
void kymo_share_pool(void);

#endif
