#include "host/export/flame/flame.h"

#include "host/export/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NODE_BYTES 24u
#define FOLDED_ROOT "task "

char *function_name(const struct frame *frame)
{
    struct frame function = *frame;

    function.file = NULL;
    return copy_text(frame->function != NULL ? frame->function : frame_text(&function).text);
}

/* Frees the name. Returns the parent if there is no room, but a root always finds some. */
static uint32_t find_child(struct flame *flame, uint32_t parent, char *name)
{
    uint64_t hash = hash_text(0, name);
    uint32_t index = id_map_get(&flame->name_by_hash, hash);
    uint32_t node = id_map_get(&flame->node_by_key, parent * (UINT64_C(1) << 32) + index);

    if (node != NO_INDEX || (flame->bytes > flame->bytes_max && parent != NO_INDEX)) {
        free(name);
        return node != NO_INDEX ? node : parent;
    }
    if (index == NO_INDEX) {
        id_map_put(&flame->name_by_hash, hash, index = (uint32_t)flame->names.count);
        flame->bytes += strlen(name);
        *LIST_ADD(flame->names) = name;
    } else {
        free(name);
    }
    flame->bytes += NODE_BYTES;
    id_map_put(&flame->node_by_key, parent * (UINT64_C(1) << 32) + index,
               (uint32_t)flame->nodes.count);
    *LIST_ADD(flame->nodes) = (struct flame_node){parent, index, 0};
    return (uint32_t)flame->nodes.count - 1;
}

uint32_t flame_add(struct flame *flame, const struct stall_share *share)
{
    const char *task = stall_task_name(share->profile, share->stall);
    bool has_room = flame->bytes <= flame->bytes_max ||
                    id_map_get(&flame->name_by_hash, hash_text(0, task)) != NO_INDEX;
    uint32_t node = find_child(flame, NO_INDEX, copy_text(has_room ? task : "(other)"));

    for (size_t i = 0; i < share->frame_count; i++) {
        uint32_t child = find_child(flame, node, function_name(share->frames[i]));

        if (child == node)
            break;
        node = child;
    }
    flame->nodes.items[node].own_ns += share->ns;
    return node;
}

void flame_free(struct flame *flame)
{
    LIST_FREE_EACH(flame->names, free);
    free(flame->nodes.items);
    id_map_free(&flame->name_by_hash);
    id_map_free(&flame->node_by_key);
}

static void take_share(void *flame, const struct stall_share *share)
{
    flame_add(flame, share);
}

/* The format has no escapes, so a semicolon in a name becomes a colon. */
/* NOLINTNEXTLINE(misc-no-recursion): a path is as deep as a stack. */
static void print_path(const struct flame *flame, uint32_t index, FILE *out)
{
    const struct flame_node *node = &flame->nodes.items[index];
    char *name = printable_text(flame->names.items[node->name]);

    for (char *mark = name; (mark = strchr(mark, ';')) != NULL;)
        *mark = ':';
    if (node->parent != NO_INDEX)
        print_path(flame, node->parent, out);
    fprintf(out, "%s%s", node->parent != NO_INDEX ? ";" : FOLDED_ROOT, name);
    free(name);
}

bool write_folded(const struct session *first, FILE *out)
{
    struct flame flame = {.bytes_max = SIZE_MAX};

    walk_stall_time(first->profile, take_share, &flame);
    for (uint32_t i = 0; i < flame.nodes.count; i++) {
        if (flame.nodes.items[i].own_ns == 0)
            continue;
        print_path(&flame, i, out);
        fprintf(out, " %" PRIu64 "\n", flame.nodes.items[i].own_ns);
    }
    if (flame.nodes.count == 0)
        warn_user(first->diagnostics, "it has no stalls, so the profile is empty");
    flame_free(&flame);
    return true;
}

bool is_own_folded(const char *path, const uint8_t *start, size_t size)
{
    const uint8_t *end = memchr(start, '\n', size);

    (void)path;
    return size > strlen(FOLDED_ROOT) && memcmp(start, FOLDED_ROOT, strlen(FOLDED_ROOT)) == 0 &&
           (end != NULL ? end[-1] >= '0' && end[-1] <= '9' : memchr(start, ';', size) != NULL);
}
