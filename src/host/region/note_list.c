#include "host/region/note_list.h"

#include "host/util/text.h"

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

void add_made_note(struct note_list *list, const uint8_t *bytes, size_t size)
{
    *LIST_ADD(list->notes) = (struct made_note){memcpy(allocate(1, size), bytes, size), size};
}

void note_remark(struct note_list *list, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_text_list(format, arguments);

    va_end(arguments);
    ADD_NOTE(list, KYMO_NOTE_REMARK);
    add_note_text(list, text);
    free(text);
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

void append_notes(struct note_list *list, const struct note_list *more)
{
    for (size_t i = more->written; i < more->notes.count; i++)
        add_made_note(list, more->notes.items[i].bytes, more->notes.items[i].size);
}

void note_list_free(struct note_list *list)
{
    for (size_t i = 0; i < list->notes.count; i++)
        free(list->notes.items[i].bytes);
    free(list->notes.items);
    *list = (struct note_list){0};
}
