#include "core/catalog.h"

#include "core/errors.h"

/* The kind, two numbers of six bytes in all, the length of the name, and a zero after it. */
#define NAME_OVERHEAD 10u

uint8_t *kymo_catalog_reserve(struct kymo_recorder *recorder, size_t size)
{
    uint32_t used = recorder->registered.catalog_size;

    if (KYMO_CATALOG_LENGTH_SIZE + size > kymo_view(recorder)->shape.catalog_bytes - used)
        return NULL;
    return kymo_view(recorder)->catalog + used + KYMO_CATALOG_LENGTH_SIZE;
}

void kymo_catalog_commit(struct kymo_recorder *recorder, const uint8_t *end)
{
    const struct kymo_region_view *view = kymo_view(recorder);
    uint8_t *entry = view->catalog + recorder->registered.catalog_size;
    size_t length = (size_t)(end - entry) - KYMO_CATALOG_LENGTH_SIZE;

    entry[0] = (uint8_t)length;
    entry[1] = (uint8_t)(length >> 8);
    /* Partners: a child that another thread forks just now, search_on and kymo_bounded_count. */
    kymo_store_release(&recorder->registered.catalog_size, (uint32_t)(end - view->catalog));
    kymo_store_release(&view->header->catalog_size, recorder->registered.catalog_size);
}

uint32_t kymo_catalog_add_name(struct kymo_recorder *recorder, enum kymo_note_kind kind,
                               uint32_t number, uint32_t set, const char *name)
{
    size_t size = kymo_text_length(name, KYMO_NAME_MAX);
    uint8_t *out = kymo_catalog_reserve(recorder, NAME_OVERHEAD + size);

    if (out == NULL)
        return 0;
    /* These are the fields of the name note in notes.def. Its writer would take more flash. */
    out = kymo_note_put_numbers(out, (const uint64_t[]){kind, number, set}, 3);
    out = kymo_note_put_string(out, name, size);
    *out = 0;
    kymo_catalog_commit(recorder, out + 1);
    return (uint32_t)(out - size - kymo_view(recorder)->catalog);
}

bool kymo_is_same_name(const uint8_t *kept, const char *name)
{
    size_t same = 0;

    while (kept[same] != 0 && kept[same] == (uint8_t)name[same])
        same++;
    return kept[same] == 0 && (name[same] == '\0' || same == KYMO_NAME_MAX);
}

/*
 * A search for the number whose latest note of this kind has this name. Unless `wanted` is 0, only
 * that number can match.
 */
struct search {
    enum kymo_note_kind kind;
    uint32_t wanted;
    const char *name;
    uint32_t at;
    uint32_t found;
};

static void search_on(struct search *search)
{
    const struct kymo_recorder *recorder = kymo_registry();
    /* Partner: kymo_catalog_commit. */
    uint32_t end = kymo_load_acquire(&recorder->registered.catalog_size);

    while (search->at < end) {
        struct kymo_note_parser parser =
            kymo_catalog_note(kymo_view(recorder)->catalog, end, &search->at);

        if (parser.failed)
            return;
        if (kymo_note_number(&parser) != search->kind)
            continue;

        uint32_t number = (uint32_t)kymo_note_number(&parser);

        /* The set and the name's length come next, and then the name with a zero after it. */
        kymo_note_number(&parser);
        kymo_note_number(&parser);
        if ((search->wanted == 0 || number == search->wanted) &&
            kymo_is_same_name(parser.next, search->name))
            search->found = number;
        else if (number == search->found)
            search->found = 0;
    }
}

/*
 * Returns with the lock held. Notes never change, so only those that were added during the first
 * search are read under the lock.
 */
static uint32_t find_name_and_lock(struct search search, kymo_port_hold *hold)
{
    search_on(&search);
    kymo_port_lock(hold);
    search_on(&search);
    return search.found;
}

static bool may_open(const char *name)
{
    return name != NULL && name[0] != '\0' && kymo_open_registry() != NULL;
}

kymo_set *kymo_set_open(const char *name)
{
    kymo_port_hold hold;

    if (!may_open(name))
        return NULL;

    uint32_t set = find_name_and_lock((struct search){.kind = KYMO_NOTE_SET, .name = name}, &hold);
    struct kymo_recorder *recorder = kymo_registry();
    uint32_t next = recorder->registered.sets + 1;

    if (set == 0 && next < KYMO_SET_OF_TURNS &&
        kymo_catalog_add_name(recorder, KYMO_NOTE_SET, next, 0, name) != 0)
        set = recorder->registered.sets = next;
    kymo_port_unlock(&hold);
    if (set == 0)
        kymo_count_shortfall(recorder, KYMO_SHORT_OF_NAMES);
    return set != 0 ? kymo_handle(set, 0) : NULL;
}

static bool add_executor(struct kymo_recorder *recorder, uint32_t set, const char *name)
{
    uint32_t index = recorder->registered.executors;

    if (kymo_catalog_add_name(recorder, KYMO_NOTE_EXECUTOR, index, set, name) == 0)
        return false;
    recorder->registered.executors = index + 1;
    /* Partner: kymo_bounded_count. */
    kymo_store_release(&kymo_view(recorder)->header->executor_count, index + 1);
    return true;
}

/* A lean region has no entries for its executors. */
KYMO_FOLDED uint32_t executor_room(const struct kymo_recorder *recorder)
{
#if KYMO_LEAN
    (void)recorder;
    return KYMO_MAX_EXECUTORS;
#else
    return kymo_view(recorder)->shape.executors;
#endif
}

static kymo_executor *open_executor_locked(struct kymo_recorder *recorder, uint32_t set,
                                           const char *name)
{
    struct kymo_registered *registered = &recorder->registered;
    uint32_t index = registered->executors;

    if (!KYMO_ON_FIRMWARE && set == KYMO_SET_OF_SELF) {
        if (registered->own_executors == KYMO_PORT_OWN_EXECUTORS ||
            !add_executor(recorder, set, name))
            return NULL;
        registered->own_executors++;
        return kymo_handle(set, index);
    }
    if (index + kymo_reserved_executors(registered) < executor_room(recorder) &&
        add_executor(recorder, set, name))
        return kymo_handle(set, index);
    if (!KYMO_ON_FIRMWARE && registered->shared_executor == 0 &&
        index < kymo_view(recorder)->shape.executors && add_executor(recorder, 0, "(other)"))
        registered->shared_executor = index + 1;

    bool is_shared = !KYMO_ON_FIRMWARE && registered->shared_executor != 0;
    bool is_past_limit = is_shared || (KYMO_ON_FIRMWARE && index == executor_room(recorder));
    uint32_t number = registered->shortfalls[KYMO_SHORT_OF_EXECUTORS] % KYMO_SHARED_EXECUTORS;

    kymo_count_shortfall(recorder, is_past_limit ? KYMO_SHORT_OF_EXECUTORS : KYMO_SHORT_OF_NAMES);
    return is_shared ? kymo_handle(kymo_set_of_nodes(set), KYMO_FIRST_SHARED_EXECUTOR + number)
                     : NULL;
}

kymo_executor *kymo_set_executor_open(kymo_set *set, const char *name)
{
    kymo_port_hold hold;

    if (set == NULL || !may_open(name))
        return NULL;
    kymo_port_lock(&hold);

    kymo_executor *executor = open_executor_locked(kymo_registry(), kymo_handle_set(set), name);

    kymo_port_unlock(&hold);
    return executor;
}

kymo_executor *kymo_executor_open(const char *name)
{
    return kymo_set_executor_open(kymo_handle(0, 0), name);
}

int kymo_name_number(enum kymo_note_kind kind, uint32_t number, const char *name)
{
    kymo_port_hold hold;

    if (name == NULL || name[0] == '\0')
        return -KYMO_EINVAL;
    if (kymo_open_registry() == NULL)
        return -KYMO_ENOMEM;

    struct search search = {.kind = kind, .wanted = number, .name = name};
    bool named = (find_name_and_lock(search, &hold) != 0 && number != 0) ||
                 kymo_catalog_add_name(kymo_registry(), kind, number, 0, name) != 0;

    kymo_port_unlock(&hold);
    return named ? 0 : -KYMO_ENOSPC;
}

int kymo_name_event(kymo_event event, const char *name)
{
    return event >= KYMO_USER(0) && event < KYMO_EVENT_COUNT
               ? kymo_name_number(KYMO_NOTE_EVENT_NAME, event, name)
               : -KYMO_EINVAL;
}
