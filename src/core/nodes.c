/* From a name to its node, and back. Finding one that exists takes no lock. */
#include "core/catalog.h"

/* Hashes the whole name, so that names which differ only after KYMO_NAME_MAX stay two nodes. */
static uint32_t hash_of(uint32_t set, const char *name)
{
    uint32_t hash = KYMO_CHECK_START + set;

    for (; *name != '\0'; name++)
        hash = kymo_check_step(hash, (uint8_t)*name);
    return hash;
}

static uint32_t *chain_of(const struct kymo_recorder *recorder, uint32_t hash)
{
    return &kymo_fixed(recorder)
                ->nodes[(uint64_t)hash * kymo_fixed(recorder)->node_capacity >> 32]
                .chain;
}

static void link_node(const struct kymo_recorder *recorder, uint32_t node)
{
    uint32_t *chain = chain_of(recorder, kymo_fixed(recorder)->nodes[node].hash);

    kymo_fixed(recorder)->nodes[node].next = *chain;
    /* Partner: find_node. */
    kymo_store_release(chain, node);
}

/* Returns KYMO_NODE_UNNAMED if there is none. */
static uint32_t find_node(const struct kymo_recorder *recorder, uint32_t set, const char *name)
{
    uint32_t hash = hash_of(set, name);
    uint32_t node = kymo_load_acquire(chain_of(recorder, hash));

    for (; node != KYMO_NODE_UNNAMED; node = kymo_fixed(recorder)->nodes[node].next) {
        const struct kymo_node_entry *entry = &kymo_fixed(recorder)->nodes[node];

        if (entry->hash == hash && entry->set == set &&
            kymo_is_same_name(kymo_view(recorder)->catalog + entry->name_offset, name))
            break;
    }
    return node;
}

static bool add_node(struct kymo_recorder *recorder, uint32_t set, const char *name)
{
    uint32_t node = recorder->registered.nodes;
    struct kymo_node_entry *entry = &kymo_fixed(recorder)->nodes[node];

    if (node == kymo_fixed(recorder)->node_capacity)
        return false;
    entry->name_offset = kymo_catalog_add_name(recorder, KYMO_NOTE_NODE, node, set, name);
    if (entry->name_offset == 0)
        return false;
    entry->set = set;
    entry->hash = hash_of(set, name);
    /* Partner: kymo_node_name. */
    kymo_store_release(&recorder->registered.nodes, node + 1);
    if (node >= KYMO_BUILT_IN_NODES)
        link_node(recorder, node);
    return true;
}

bool kymo_catalog_init(struct kymo_recorder *recorder)
{
    return add_node(recorder, 0, "(unnamed)") && add_node(recorder, 0, "(other)") &&
           add_node(recorder, 0, "(kymo)");
}

void kymo_catalog_inherit(struct kymo_recorder *recorder, const struct kymo_recorder *previous)
{
    kymo_copy_shared(&recorder->registered, &previous->registered, sizeof recorder->registered);
    __builtin_memcpy(kymo_view(recorder)->catalog, previous->view.catalog,
                     recorder->registered.catalog_size);
    kymo_view(recorder)->header->catalog_size = recorder->registered.catalog_size;
    kymo_view(recorder)->header->executor_count = recorder->registered.executors;
    for (uint32_t node = KYMO_BUILT_IN_NODES; node < recorder->registered.nodes; node++) {
        kymo_fixed(recorder)->nodes[node].name_offset = previous->nodes[node].name_offset;
        kymo_fixed(recorder)->nodes[node].set = previous->nodes[node].set;
        kymo_fixed(recorder)->nodes[node].hash = previous->nodes[node].hash;
        link_node(recorder, node);
    }
}

kymo_node *kymo_set_node_open(kymo_set *handle, const char *name)
{
    uint32_t set = kymo_handle_set(handle);
    struct kymo_recorder *recorder;
    kymo_port_hold hold;

    if (handle == NULL || name == NULL || name[0] == '\0' ||
        (recorder = kymo_open_registry()) == NULL)
        return NULL;

    uint32_t node = find_node(recorder, set, name);

    if (node == KYMO_NODE_UNNAMED) {
        kymo_port_lock(&hold);
        recorder = kymo_registry();
        node = find_node(recorder, set, name);
        if (node == KYMO_NODE_UNNAMED && add_node(recorder, set, name))
            node = recorder->registered.nodes - 1;
        kymo_port_unlock(&hold);
    }
    if (node != KYMO_NODE_UNNAMED)
        return kymo_handle(set, node);
    kymo_count_shortfall(recorder, KYMO_SHORT_OF_NODES);
    return kymo_handle(set, KYMO_NODE_OTHER);
}

kymo_node *kymo_node_open(const char *name)
{
    return kymo_set_node_open(kymo_handle(0, 0), name);
}

const char *kymo_node_name(const kymo_node *node)
{
    const struct kymo_recorder *recorder = kymo_registry();
    uint32_t index = kymo_handle_index(node);

    if (recorder == NULL || index >= kymo_load_acquire(&recorder->registered.nodes))
        return NULL;
    return (const char *)kymo_view(recorder)->catalog +
           kymo_fixed(recorder)->nodes[index].name_offset;
}
