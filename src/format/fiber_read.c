#include "format/fiber_read.h"

#include "format/note.h"

#define GAUGE_TRIES 200000u

/* A note's kind, and a group's fields. */
#define NUMBERS_MAX 36u

/* Partner: kymo_publish_gauges. */
static bool read_copy(const struct kymo_group_gauges *copy, struct kymo_group_gauges *out)
{
    uint32_t version = kymo_load_acquire(&copy->version);

    kymo_copy_shared(out, copy, sizeof *out);
    /* These two change with no new version, so they must come from one load. */
    out->ready_and_waiting = kymo_load_64(&copy->ready_and_waiting);
    kymo_fence_acquire();
    return version % 2 == 0 && kymo_load(&copy->version) == version;
}

bool kymo_read_gauges(const struct kymo_group_entry *entry, struct kymo_group_gauges *gauges)
{
    struct kymo_group_gauges first;
    bool has_first = read_copy(&entry->copies[0], &first);

    for (uint32_t tries = 1; tries <= GAUGE_TRIES; tries++) {
        if (read_copy(&entry->copies[tries % 2], gauges)) {
            /* Versions wrap. */
            if (has_first && (int32_t)(first.version - gauges->version) >= 0)
                *gauges = first;
            return true;
        }
        /* The other copy is in force now, but may have been long out of date when it was read. */
        has_first = false;
    }
    return false;
}

static bool exists(const struct kymo_group_entry *entry)
{
    uint64_t state = kymo_load_64(&entry->words[KYMO_GROUP_THREAD_STATE]);

    /* Partner: kymo_share_group. */
    kymo_fence_acquire();
    return state != 0;
}

/* Into the first copy of `out`, which is then in force. */
static bool read_group(const struct kymo_group_entry *entry, struct kymo_group_entry *out)
{
    if (!kymo_read_gauges(entry, &out->copies[0]))
        return false;
    out->copies[0].version = 2;
    for (unsigned word = 0; word < KYMO_GROUP_WORDS; word++)
        out->words[word] = kymo_load_64(&entry->words[word]);
    return true;
}

static bool read_pool(const struct kymo_fiber_figures *figures,
                      struct kymo_stack_pool_snapshot *pool)
{
    return kymo_read_committed(&figures->pool_version, figures->pool_copies, pool, sizeof *pool);
}

void kymo_freeze_fibers(const struct kymo_region_view *live, struct kymo_region_view *frozen)
{
    const struct kymo_fiber_figures *from = live->fibers;
    struct kymo_fiber_figures *to = frozen->fibers;
    uint32_t *unreadable = &frozen->header->shortfalls[KYMO_UNREADABLE_TOTALS];

    frozen->header->has_fibers = 1;
    for (uint32_t i = 0; i < KYMO_GROUP_ENTRIES; i++)
        *unreadable += exists(&from->groups[i]) && !read_group(&from->groups[i], &to->groups[i]);
    if (!read_pool(from, &to->pool_copies[0])) {
        to->pool_copies[0] = (struct kymo_stack_pool_snapshot){0};
        ++*unreadable;
    }
    to->last_fatal = kymo_load(&from->last_fatal);
}

uint64_t kymo_last_fiber_moment(const struct kymo_region_view *view)
{
    uint64_t last_ns = 0;

    for (uint32_t i = 0; i < KYMO_GROUP_ENTRIES; i++) {
        const uint64_t *words = view->fibers->groups[i].words;
        uint64_t idle = kymo_load_64(&words[KYMO_GROUP_IDLE_TIME]);
        uint64_t started_ns = kymo_load_64(&words[KYMO_GROUP_STARTED_NS]);
        uint64_t stopped_ns = kymo_load_64(&words[KYMO_GROUP_STOPPED_NS]);
        /* It lived for at least its idle time, or while idle, for at least its busy time. */
        uint64_t ns = idle / 2 + (idle % 2 == 0 ? started_ns : 0);

        ns = stopped_ns > ns ? stopped_ns : ns;
        last_ns = ns > last_ns ? ns : last_ns;
    }
    return last_ns;
}

struct numbers {
    uint64_t items[NUMBERS_MAX];
    size_t count;
};

static void add(struct numbers *numbers, uint64_t number)
{
    numbers->items[numbers->count++] = number;
}

static void list_group(struct numbers *numbers, uint32_t id, const struct kymo_group_entry *entry,
                       uint64_t now_ns)
{
    struct kymo_group_snapshot group = kymo_group_figures(id, entry->copies, entry->words, now_ns);

    *numbers = (struct numbers){{KYMO_NOTE_GROUP}, 1};
#define GROUP_HEAD(name) add(numbers, group.name);
#define GROUP_FIELD(name) add(numbers, group.name);
#include "format/fiber_fields.def"
}

static void list_pool(struct numbers *numbers, const struct kymo_stack_pool_snapshot *pool)
{
    *numbers = (struct numbers){{KYMO_NOTE_STACK_POOL}, 1};
#define POOL_FIELD(name) add(numbers, pool->name);
#include "format/fiber_fields.def"
}

static uint32_t check_of(const struct numbers *numbers)
{
    uint32_t check = KYMO_CHECK_START;

    for (size_t i = 0; i < numbers->count; i++)
        check = kymo_check_item(check, 0, numbers->items[i]);
    return check;
}

/* Returns a check of the figures, to which the mere passing of time makes no difference. */
static uint32_t list_part(struct numbers *numbers, const struct kymo_fiber_figures *figures,
                          uint32_t part, uint64_t now_ns)
{
    struct kymo_stack_pool_snapshot pool;
    struct kymo_group_entry entry;

    if (part == KYMO_FATAL_PART) {
        uint32_t fatal = kymo_load(&figures->last_fatal);

        *numbers = (struct numbers){{KYMO_NOTE_FIBER_FATAL, fatal}, fatal != KYMO_NO_FATAL ? 2 : 0};
    } else if (part == KYMO_POOL_PART) {
        if (read_pool(figures, &pool))
            list_pool(numbers, &pool);
    } else if (exists(&figures->groups[part]) && read_group(&figures->groups[part], &entry)) {
        list_group(numbers, part, &entry, 0);

        uint32_t check = check_of(numbers);

        list_group(numbers, part, &entry, now_ns);
        return check;
    }
    return check_of(numbers);
}

bool kymo_put_fiber_part(struct kymo_stream_writer *writer, const struct kymo_region_view *view,
                         uint32_t part, uint64_t uptime, uint32_t *sent)
{
    uint8_t note[NUMBERS_MAX * KYMO_NUMBER_MAX_SIZE];
    struct numbers numbers;

    numbers.count = 0;

    uint32_t check = list_part(&numbers, view->fibers, part, kymo_uptime_to_ns(uptime));

    if (numbers.count == 0 || (sent != NULL && *sent == check))
        return true;

    uint8_t *end = kymo_note_put_numbers(note, numbers.items, numbers.count);

    if (!kymo_stream_put_note(writer, note, (size_t)(end - note)))
        return false;
    if (sent != NULL)
        *sent = check;
    return true;
}
