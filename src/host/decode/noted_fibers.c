#include "host/decode/noted_fibers.h"

#include "format/fiber_figures.h"
#include "host/decode/note_fields.h"

#include <stdlib.h>
#include <string.h>

/* Where a group is, or would go. */
static size_t place_of(const struct noted_fibers *fibers, uint32_t number)
{
    size_t place = 0;

    while (place < fibers->groups.count && fibers->groups.items[place].group < number)
        place++;
    return place;
}

const struct kymo_group_snapshot *find_group(const struct noted_fibers *fibers, uint32_t number)
{
    size_t place = place_of(fibers, number);

    return place < fibers->groups.count && fibers->groups.items[place].group == number
               ? &fibers->groups.items[place]
               : NULL;
}

static void parse_group(struct noted_fibers *fibers, struct kymo_note_parser *parser)
{
    struct kymo_group_snapshot group;

#define GROUP_HEAD(name) group.name = parse_index(parser, KYMO_GROUP_ENTRIES);
#define GROUP_FIELD(name) group.name = kymo_note_number(parser);
#include "format/fiber_fields.def"
    if (parser->failed)
        return;

    size_t place = place_of(fibers, group.group);

    if (find_group(fibers, group.group) == NULL) {
        LIST_EXTEND(fibers->groups, fibers->groups.count + 1);
        memmove(fibers->groups.items + place + 1, fibers->groups.items + place,
                (fibers->groups.count - 1 - place) * sizeof group);
    }
    fibers->groups.items[place] = group;
}

static void parse_pool(struct noted_fibers *fibers, struct kymo_note_parser *parser)
{
    struct kymo_stack_pool_snapshot pool;

#define POOL_FIELD(name) pool.name = kymo_note_number(parser);
#include "format/fiber_fields.def"
    if (!parser->failed)
        fibers->pool = pool;
}

void parse_fibers(struct noted_fibers *fibers, uint64_t kind, struct kymo_note_parser *parser)
{
    if (kind == KYMO_NOTE_GROUP)
        parse_group(fibers, parser);
    else if (kind == KYMO_NOTE_STACK_POOL)
        parse_pool(fibers, parser);
    else
        fibers->last_fatal = kymo_note_number(parser);
}

void noted_fibers_copy(struct noted_fibers *copy, const struct noted_fibers *fibers)
{
    noted_fibers_free(copy);
    *copy = (struct noted_fibers){.pool = fibers->pool, .last_fatal = fibers->last_fatal};
    for (size_t i = 0; i < fibers->groups.count; i++)
        *LIST_ADD(copy->groups) = fibers->groups.items[i];
}

void noted_fibers_free(struct noted_fibers *fibers)
{
    free(fibers->groups.items);
}
