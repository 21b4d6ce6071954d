/* The time of stalls as a tree of functions, and the formats that profilers' tools read. */
#ifndef KYMO_HOST_EXPORT_FLAME_FLAME_H
#define KYMO_HOST_EXPORT_FLAME_FLAME_H

#include "host/export/output.h"
#include "host/model/stall_time.h"
#include "host/profile/session.h"

struct flame_node {
    /* NO_INDEX for a root, which is a task. A parent comes before its children. */
    uint32_t parent;
    uint32_t name;
    uint64_t own_ns;
};

/* Set the limit, and leave the rest as zeros. */
struct flame {
    /* Past about this size of JSON, the time of a new function goes to its caller. */
    size_t bytes_max;
    size_t bytes;
    LIST(char *) names;
    LIST(struct flame_node) nodes;
    struct id_map name_by_hash;
    struct id_map node_by_key;
};

/* Returns the node that got the time. */
uint32_t flame_add(struct flame *flame, const struct stall_share *share);
void flame_free(struct flame *flame);

/* A frame's function, or else its module and offset. The caller frees it. */
char *function_name(const struct frame *frame);

bool write_folded(const struct session *first, FILE *out);
bool write_pprof(const struct session *first, FILE *out);

is_own_test is_own_folded;
is_own_test is_own_pprof;

#endif
