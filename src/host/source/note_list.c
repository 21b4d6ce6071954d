#include "host/source/note_list.h"

#include "host/base/text.h"

#include <stdlib.h>
#include <string.h>

void add_note(struct note_list *list, const uint64_t *numbers, size_t count)
{
    uint8_t *bytes = allocate(count, KYMO_NUMBER_MAX_SIZE);
    size_t size = (size_t)(kymo_note_put_numbers(bytes, numbers, count) - bytes);

    *LIST_ADD(list->notes) = (struct made_note){bytes, size};
}

void add_note_text(struct note_list *list, const char *text)
{
    struct made_note *note = &list->notes.items[list->notes.count - 1];
    /* Room is left for the sizes of a few more strings, which are then empty. */
    size_t used = note->size + 2 * (size_t)KYMO_NUMBER_MAX_SIZE;
    size_t size = used < KYMO_NOTE_MAX ? text_prefix_size(text, KYMO_NOTE_MAX - used) : 0;

    note->bytes = require_memory(realloc(note->bytes, used + size));
    note->size = (size_t)(kymo_note_put_string(note->bytes + note->size, text, size) - note->bytes);
}

bool write_notes(struct note_list *list, struct kymo_stream_writer *writer)
{
    for (; list->written < list->notes.count; list->written++) {
        const struct made_note *note = &list->notes.items[list->written];

        if (!kymo_stream_put_note(writer, note->bytes, note->size))
            return false;
    }
    note_list_free(list);
    return true;
}

struct note_list copy_notes(const struct note_list *list)
{
    struct note_list copy = {0};

    for (size_t i = list->written; i < list->notes.count; i++) {
        const struct made_note *note = &list->notes.items[i];

        *LIST_ADD(copy.notes) = (struct made_note){
            memcpy(allocate(1, note->size), note->bytes, note->size), note->size};
    }
    return copy;
}

void note_list_free(struct note_list *list)
{
    for (size_t i = 0; i < list->notes.count; i++)
        free(list->notes.items[i].bytes);
    free(list->notes.items);
    *list = (struct note_list){0};
}
