#include "host/export/json.h"

#include "host/util/memory.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

json_object *json_new(void)
{
    return require_memory(json_object_new_object());
}

json_object *json_new_list(void)
{
    return require_memory(json_object_new_array());
}

json_object *json_text(const char *text)
{
    if (text == NULL)
        return NULL;

    char *valid = text_from_bytes(text, strlen(text));
    json_object *value = require_memory(json_object_new_string(valid));

    free(valid);
    return value;
}

json_object *json_number(uint64_t value)
{
    return require_memory(json_object_new_uint64(value));
}

json_object *json_flag(bool value)
{
    return require_memory(json_object_new_boolean(value));
}

json_object *json_hex(uint64_t value)
{
    char text[24];

    snprintf(text, sizeof text, "0x%" PRIx64, value);
    return json_text(text);
}

json_object *json_time(uint64_t unix_ns)
{
    return unix_ns != 0 ? json_text(utc_text(unix_ns).text) : NULL;
}

void json_set(json_object *object, const char *key, json_object *value)
{
    require_memory(json_object_object_add(object, key, value) == 0 ? object : NULL);
}

void json_append(json_object *list, json_object *value)
{
    require_memory(json_object_array_add(list, value) == 0 ? list : NULL);
}

char *json_take_text(json_object *value)
{
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_SPACED |
                                                                 JSON_C_TO_STRING_NOSLASHESCAPE);

    require_memory(text != NULL ? &text : NULL);

    /* json-c escapes only what JSON demands. */
    char *result = printable_json(text);

    json_object_put(value);
    return result;
}

void json_write(json_object *value, FILE *out)
{
    char *text = json_take_text(value);

    fputs(text, out);
    free(text);
}

void json_write_member(struct json_document *document, const char *key, json_object *value)
{
    fprintf(document->out, "  \"%s\": ", key);
    json_write(value, document->out);
    fputs(",\n", document->out);
}

void json_begin_rows(struct json_document *document, const char *key)
{
    fprintf(document->out, "  \"%s\": [", key);
    document->key = key;
    document->rows = document->bytes = document->dropped = 0;
}

void json_write_row(struct json_document *document, json_object *row)
{
    char *text = json_take_text(row);

    document->bytes += strlen(text);
    if (document->bytes > document->list_bytes_max)
        document->dropped++;
    else
        fprintf(document->out, "%s\n    %s", document->rows++ == 0 ? "" : ",", text);
    free(text);
}

void json_end_rows(struct json_document *document)
{
    fputs(document->rows != 0 ? "\n  ],\n" : "],\n", document->out);
    if (document->dropped == 0)
        return;
    if (document->rows_left_out == NULL)
        document->rows_left_out = json_new();
    json_set(document->rows_left_out, document->key, json_number(document->dropped));
}
