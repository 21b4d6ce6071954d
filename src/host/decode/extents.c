/* The index of each processor's items, and the cursors that read through it. */
#include "host/decode/items.h"

#include "host/util/files.h"

#include <errno.h>

static uint64_t reserve_page(struct extent_spill *spill)
{
    spill->size += sizeof(struct extent_page);
    return spill->size - sizeof(struct extent_page);
}

static bool spill_page(struct extent_list *list, struct extent_spill *spill,
                       struct diagnostics *diagnostics)
{
    if (spill->descriptor < 0 && (spill->descriptor = open_spill_file(diagnostics)) < 0)
        return false;

    uint64_t offset = list->last_offset;

    list->last_offset = list->last_page->next_offset = reserve_page(spill);
    return write_spill(spill->descriptor, list->last_page, sizeof *list->last_page, offset,
                       diagnostics);
}

static bool repeats_last(struct extent_list *list, struct extent extent, uint32_t item_size)
{
    struct extent *last = &list->last_page->extents[(list->count - 1) % EXTENTS_PER_PAGE];
    uint64_t stride = ((uint64_t)last->count + 1) * item_size;

    if (extent.follows_gap || extent.count != last->count || last->repeats == UINT16_MAX ||
        extent.offset != last->offset + stride * (last->repeats + 1u))
        return false;
    last->repeats++;
    return true;
}

bool extent_list_add(struct extent_list *list, struct extent_spill *spill, struct extent extent,
                     uint32_t item_size, struct diagnostics *diagnostics)
{
    if (list->count != 0 && repeats_last(list, extent, item_size))
        return true;
    if (list->last_page == NULL) {
        list->last_page = allocate(1, sizeof *list->last_page);
        list->first_offset = list->last_offset = reserve_page(spill);
    } else if (list->count % EXTENTS_PER_PAGE == 0 && !spill_page(list, spill, diagnostics)) {
        return false;
    }
    list->last_page->extents[list->count++ % EXTENTS_PER_PAGE] = extent;
    return true;
}

void item_cursor_init(struct item_cursor *cursor, const struct extent_list *list,
                      const struct extent_spill *spill, struct item_reader *reader)
{
    *cursor = (struct item_cursor){.list = list, .spill = spill, .reader = reader};
    cursor->page.next_offset = list->first_offset;
}

static bool load_page(struct item_cursor *cursor)
{
    uint64_t offset = cursor->page.next_offset;

    if (offset == cursor->list->last_offset) {
        cursor->page = *cursor->list->last_page;
        return true;
    }
    return read_at(cursor->spill->descriptor, &cursor->page, sizeof cursor->page, offset) ==
               (ssize_t)sizeof cursor->page ||
           fail_with(cursor->reader->diagnostics, "cannot read a temporary file back: %s",
                     strerror(errno));
}

static size_t end_cursor(struct item_cursor *cursor)
{
    cursor->next_extent = cursor->list->count;
    cursor->current = (struct extent){0};
    return 0;
}

size_t item_cursor_peek(struct item_cursor *cursor, const uint8_t **bytes)
{
    if (cursor->current.count == 0 && cursor->current.repeats != 0) {
        cursor->current.repeats--;
        cursor->current.offset += cursor->reader->format.size;
        cursor->current.count = cursor->repeated_count;
    }
    while (cursor->current.count == 0 && !cursor->current.follows_gap) {
        size_t slot = (size_t)(cursor->next_extent % EXTENTS_PER_PAGE);

        if (cursor->next_extent == cursor->list->count || (slot == 0 && !load_page(cursor)))
            return end_cursor(cursor);
        cursor->current = cursor->page.extents[slot];
        cursor->repeated_count = cursor->current.count;
        cursor->next_extent++;
    }
    if (cursor->current.follows_gap)
        return 0;

    size_t count = read_items(cursor->reader, cursor->current.offset, bytes);

    if (count == 0)
        return end_cursor(cursor);
    return count < cursor->current.count ? count : cursor->current.count;
}

bool item_cursor_cross_gap(struct item_cursor *cursor, uint64_t *lost)
{
    if (!cursor->current.follows_gap)
        return false;
    cursor->current.follows_gap = false;
    *lost += cursor->current.lost;
    return true;
}

bool item_cursor_next(struct item_cursor *cursor, struct item *item)
{
    const uint8_t *bytes;

    if (item_cursor_peek(cursor, &bytes) == 0)
        return false;
    *item = item_at(cursor->reader->format, bytes);
    item_cursor_skip(cursor, 1);
    return true;
}
