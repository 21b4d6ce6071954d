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
