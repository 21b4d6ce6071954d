#include "core/catalog.h"

#include "core/errors.h"

#define LENGTH_SIZE 2u

/* The kind, a number below 2^21 and the length of the name. */
#define NAME_OVERHEAD 6u

struct name {
    const char *text;
    uint32_t size;
    /* Of the whole name, so that two that differ only past the cut stay two nodes. */
    uint32_t hash;
};

static struct name make_name(const char *text)
{
    struct name name = {text, 0, KYMO_CHECK_START};

    for (const char *next = text; *next != '\0'; next++)
        name.hash = kymo_check_step(name.hash, (uint8_t)*next);
    name.size = (uint32_t)kymo_text_length(text, KYMO_NAME_MAX);
    return name;
}

static bool is_same_text(const uint8_t *bytes, size_t size, const struct name *name)
{
    size_t same = 0;

    while (size == name->size && same < size && bytes[same] == (uint8_t)name->text[same])
        same++;
    return same == name->size;
}

static void *handle_of(uint32_t index)
{
    return (void *)(uintptr_t)(index + 1);
}

uint8_t *kymo_catalog_reserve(struct kymo_recorder *recorder, size_t size)
{
    const struct kymo_region_view *view = &recorder->view;
    uint32_t used = view->header->catalog_size;

    if (LENGTH_SIZE + size > view->shape.catalog_bytes - used)
        return NULL;
    return view->catalog + used + LENGTH_SIZE;
}

void kymo_catalog_commit(struct kymo_recorder *recorder, const uint8_t *end)
{
    const struct kymo_region_view *view = &recorder->view;
    uint8_t *entry = view->catalog + view->header->catalog_size;
    size_t length = (size_t)(end - entry) - LENGTH_SIZE;

    entry[0] = (uint8_t)length;
    entry[1] = (uint8_t)(length >> 8);
    /* Partner: kymo_bounded_count. */
    kymo_store_release(&view->header->catalog_size, (uint32_t)(end - view->catalog));
}

/* The name ends the note, and so the catalog. */
static bool append_name(struct kymo_recorder *recorder, enum kymo_note_kind kind, uint32_t number,
                        const struct name *name)
{
    uint8_t *out = kymo_catalog_reserve(recorder, NAME_OVERHEAD + name->size);

    if (out == NULL)
        return false;
    out = kymo_note_put_numbers(out, (const uint64_t[]){kind, number}, 2);
    kymo_catalog_commit(recorder, kymo_note_put_string(out, name->text, name->size));
    return true;
}

static uint32_t *chain_of(const struct kymo_region_view *view, uint32_t hash)
{
    return &view->nodes[(uint64_t)hash * view->shape.nodes >> 32].chain;
}

static void link_node(const struct kymo_region_view *view, uint32_t node)
{
    uint32_t *chain = chain_of(view, view->nodes[node].hash);

    view->nodes[node].next = *chain;
    /* Partner: find_node. */
    kymo_store_release(chain, node);
}

/* Returns KYMO_NODE_UNNAMED if there is none. Needs no lock. */
static uint32_t find_node(const struct kymo_recorder *recorder, const struct name *name)
{
    uint32_t node = kymo_load_acquire(chain_of(&recorder->view, name->hash));

    for (; node != KYMO_NODE_UNNAMED; node = recorder->view.nodes[node].next) {
        size_t size;
        const uint8_t *text = kymo_node_name(recorder, node, &size);

        if (recorder->view.nodes[node].hash == name->hash && is_same_text(text, size, name))
            break;
    }
    return node;
}

static bool add_node(struct kymo_recorder *recorder, const struct name *name)
{
    const struct kymo_region_view *view = &recorder->view;
    uint32_t node = view->header->node_count;

    if (node == view->shape.nodes || !append_name(recorder, KYMO_NOTE_NODE, node, name))
        return false;
    view->nodes[node].name_offset = view->header->catalog_size - name->size;
    view->nodes[node].name_size = name->size;
    view->nodes[node].hash = name->hash;
    kymo_store_release(&view->header->node_count, node + 1);
    if (node >= KYMO_BUILT_IN_NODES)
        link_node(view, node);
    return true;
}

bool kymo_catalog_init(struct kymo_recorder *recorder)
{
    struct name unnamed = make_name("(unnamed)");
    struct name other = make_name("(other)");

    return add_node(recorder, &unnamed) && add_node(recorder, &other);
}

void kymo_catalog_inherit(struct kymo_recorder *recorder, const struct kymo_recorder *previous)
{
    const struct kymo_region_view *from = &previous->view;
    const struct kymo_region_view *to = &recorder->view;

    __builtin_memcpy(to->catalog, from->catalog, from->header->catalog_size);
    to->header->catalog_size = from->header->catalog_size;
    to->header->executor_count = from->header->executor_count;
    to->header->node_count = from->header->node_count;
    for (uint32_t node = KYMO_BUILT_IN_NODES; node < from->header->node_count; node++) {
        to->nodes[node].name_offset = from->nodes[node].name_offset;
        to->nodes[node].name_size = from->nodes[node].name_size;
        to->nodes[node].hash = from->nodes[node].hash;
        link_node(to, node);
    }
    for (unsigned kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++)
        to->header->shortfalls[kind] = kymo_load(&from->header->shortfalls[kind]);
}

kymo_node *kymo_node_open(const char *text)
{
    struct kymo_recorder *recorder;
    kymo_port_hold hold;

    if (text == NULL || text[0] == '\0' || (recorder = kymo_open_registry()) == NULL)
        return NULL;

    struct name name = make_name(text);
    uint32_t node = find_node(recorder, &name);

    if (node != KYMO_NODE_UNNAMED)
        return handle_of(node);
    kymo_port_lock(&hold);
    recorder = kymo_registry();
    node = find_node(recorder, &name);
    if (node == KYMO_NODE_UNNAMED && add_node(recorder, &name))
        node = recorder->view.header->node_count - 1;
    kymo_port_unlock(&hold);
    if (node != KYMO_NODE_UNNAMED)
        return handle_of(node);
    kymo_count_shortfall(recorder, KYMO_SHORT_OF_NODES);
    return handle_of(KYMO_NODE_OTHER);
}

kymo_executor *kymo_executor_open(const char *text)
{
    kymo_port_hold hold;

    if (text == NULL || text[0] == '\0' || kymo_open_registry() == NULL)
        return NULL;

    struct name name = make_name(text);

    kymo_port_lock(&hold);

    struct kymo_recorder *recorder = kymo_registry();
    uint32_t index = recorder->view.header->executor_count;
    bool added = index < recorder->view.shape.executors &&
                 append_name(recorder, KYMO_NOTE_EXECUTOR, index, &name);

    if (added)
        kymo_store_release(&recorder->view.header->executor_count, index + 1);
    kymo_port_unlock(&hold);
    if (added)
        return handle_of(index);
    kymo_count_shortfall(recorder, KYMO_SHORT_OF_EXECUTORS);
    return NULL;
}

static bool has_event_name(const struct kymo_region_view *view, kymo_event event,
                           const struct name *name)
{
    const uint8_t *end = view->catalog + view->header->catalog_size;
    bool latest_is_same = false;

    for (const uint8_t *entry = view->catalog; entry < end;) {
        const uint8_t *note = entry + LENGTH_SIZE;
        struct kymo_note_parser parser = {note, note + (entry[0] | entry[1] << 8), false};

        if (kymo_note_number(&parser) == KYMO_NOTE_EVENT_NAME &&
            kymo_note_number(&parser) == event) {
            size_t size;
            const uint8_t *text = kymo_note_string(&parser, &size);

            latest_is_same = is_same_text(text, size, name);
        }
        entry = parser.end;
    }
    return latest_is_same;
}

int kymo_name_event(kymo_event event, const char *text)
{
    kymo_port_hold hold;

    if (event < KYMO_USER(0) || event >= KYMO_EVENT_COUNT || text == NULL || text[0] == '\0')
        return -KYMO_EINVAL;
    if (kymo_open_registry() == NULL)
        return -KYMO_ENOMEM;

    struct name name = make_name(text);

    kymo_port_lock(&hold);

    bool named = has_event_name(&kymo_registry()->view, event, &name) ||
                 append_name(kymo_registry(), KYMO_NOTE_EVENT_NAME, event, &name);

    kymo_port_unlock(&hold);
    return named ? 0 : -KYMO_ENOSPC;
}
