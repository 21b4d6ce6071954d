#include "host/region/note_list.h"

#include "host/util/text.h"

#include <stdlib.h>
#include <string.h>

void add_encoded_note(struct note_list *list, const uint8_t *bytes, size_t size)
{
    *LIST_ADD(list->notes) = (struct encoded_note){memcpy(allocate(1, size), bytes, size), size};
}

void note_remark(struct note_list *list, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_text_list(format, arguments);

    va_end(arguments);
    ADD_NOTE(list, remark, .text = text_field(text));
    free(text);
}

bool write_notes(struct note_list *list, struct kymo_stream_writer *writer)
{
    for (; list->written < list->notes.count; list->written++) {
        const struct encoded_note *note = &list->notes.items[list->written];

        if (!kymo_stream_put_note(writer, note->bytes, note->size))
            return false;
    }
    note_list_free(list);
    return true;
}

void append_notes(struct note_list *list, const struct note_list *more)
{
    for (size_t i = more->written; i < more->notes.count; i++)
        add_encoded_note(list, more->notes.items[i].bytes, more->notes.items[i].size);
}

void note_list_free(struct note_list *list)
{
    for (size_t i = 0; i < list->notes.count; i++)
        free(list->notes.items[i].bytes);
    free(list->notes.items);
    *list = (struct note_list){0};
}
