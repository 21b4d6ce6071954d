/* Short ways to build json-c objects. */
#ifndef KYMO_HOST_JSON_H
#define KYMO_HOST_JSON_H

#include <json-c/json.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

json_object *json_new(void);
json_object *json_new_list(void);

/* Any bytes, as valid UTF-8. NULL gives null. */
json_object *json_text(const char *text);
json_object *json_number(uint64_t value);
json_object *json_flag(bool value);

/* A string, since JSON readers round 64 bits. */
json_object *json_hex(uint64_t value);

/* These take over `value`, which is NULL for null. */
void json_set(json_object *object, const char *key, json_object *value);
void json_append(json_object *list, json_object *value);

/* On one line, with nothing raw in it that steers a terminal. Frees `value`; the caller the result.
 */
char *json_take_text(json_object *value);

/* json_take_text, to a file. */
void json_write(json_object *value, FILE *out);

#endif
