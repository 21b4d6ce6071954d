/*
 * For each row NAME of notes.def:
 *
 *   struct kymo_NAME_note   Its fields. `kind` may be left 0, except for an alias.
 *   union kymo_NAME_words   Its numbers as an array, without its texts. It takes less flash.
 *   kymo_put_NAME_note      Writes at most KYMO_NOTE_SIZE(NAME) bytes, and returns their end.
 *   kymo_read_NAME_note     Reads the fields that follow the kind. False if the note is damaged.
 */
#ifndef KYMO_FORMAT_NOTE_TABLE_H
#define KYMO_FORMAT_NOTE_TABLE_H

#include "format/note.h"
#include "format/stream.h"

#include <kymo/figures.h>

#define NOTE(number, KIND, name, fields)                                                           \
    struct kymo_##name##_note {                                                                    \
        uint32_t kind;                                                                             \
        fields                                                                                     \
    };
#define ALIAS(number, KIND, name)
#define NUMBER(name) uint64_t name;
#define INDEX(name, limit) uint32_t name;
#define MOMENT(name)                                                                               \
    union {                                                                                        \
        uint64_t name##_uptime;                                                                    \
        uint64_t name##_ns;                                                                        \
    };
#define TEXT(name, most) struct kymo_text_field name;
#define ARRAY(name, count) uint64_t name[count];
#define COUNTED(name, most)                                                                        \
    uint32_t name##_count;                                                                         \
    uint64_t name[most];
#define REST COUNTED
#define OPTIONAL
#include "format/notes.def"

#define NOTE(number, KIND, name, fields)                                                           \
    union kymo_##name##_words {                                                                    \
        struct {                                                                                   \
            uint64_t kind;                                                                         \
            fields                                                                                 \
        };                                                                                         \
        uint64_t words[sizeof(struct {                                                             \
                           uint64_t kind;                                                          \
                           fields                                                                  \
                       }) /                                                                        \
                       8];                                                                         \
    };
#define ALIAS(number, KIND, name)
#define NUMBER(name) uint64_t name;
#define INDEX(name, limit) NUMBER(name)
#define MOMENT(name) NUMBER(name##_uptime)
#define TEXT(name, most)
#define ARRAY(name, count) uint64_t name[count];
#define COUNTED(name, most)
#define REST ARRAY
#define OPTIONAL
#include "format/notes.def"

/* NOLINTBEGIN(bugprone-macro-parentheses): each field is one term of a sum. */
#define KYMO_NOTE_SIZE(name) kymo_##name##_note_size
#define NOTE(number, KIND, name, fields)                                                           \
    enum {                                                                                         \
        KYMO_NOTE_SIZE(name) = 1 fields                                                            \
    };                                                                                             \
    _Static_assert(KYMO_NOTE_SIZE(name) <= KYMO_NOTE_MAX, "a note must fit in a block");
#define ALIAS(number, KIND, name)
#define NUMBER(name) +KYMO_NUMBER_MAX_SIZE
#define INDEX(name, limit) +5
#define MOMENT NUMBER
#define TEXT(name, most) +2 + (most)
#define ARRAY(name, count) +KYMO_NUMBER_MAX_SIZE *(count)
#define COUNTED(name, most) +2 ARRAY(name, most)
#define REST ARRAY
#define OPTIONAL
#include "format/notes.def"
/* NOLINTEND(bugprone-macro-parentheses) */

#define NOTE(number, KIND, name, fields)                                                           \
    __attribute__((always_inline)) static inline uint8_t *kymo_put_##name##_note(                  \
        uint8_t *out, const struct kymo_##name##_note *note)                                       \
    {                                                                                              \
        *out++ = (uint8_t)(note->kind != 0 ? note->kind : (number));                               \
        fields return out;                                                                         \
    }
#define ALIAS(number, KIND, name)
#define NUMBER(name) out = kymo_note_put_number(out, note->name);
#define INDEX(name, limit) NUMBER(name)
#define MOMENT(name) NUMBER(name##_uptime)
#define TEXT(name, most)                                                                           \
    out =                                                                                          \
        kymo_note_put_string(out, note->name.bytes,                                                \
                             note->name.size < (size_t)(most) ? note->name.size : (size_t)(most));
#define ARRAY(name, count) out = kymo_note_put_numbers(out, note->name, (size_t)(count));
#define COUNTED(name, most) NUMBER(name##_count) REST(name, most)
#define REST(name, most) ARRAY(name, note->name##_count)
#define OPTIONAL
#include "format/notes.def"

#define NOTE(number, KIND, name, fields)                                                           \
    static inline bool kymo_read_##name##_note(struct kymo_note_parser *parser,                    \
                                               struct kymo_##name##_note *note)                    \
    {                                                                                              \
        fields return !parser->failed;                                                             \
    }
#define ALIAS(number, KIND, name)
#define NUMBER(name) note->name = kymo_note_number(parser);
#define INDEX(name, limit) note->name = kymo_note_index(parser, limit);
#define MOMENT(name) note->name##_ns = kymo_uptime_to_ns(kymo_note_number(parser));
#define TEXT(name, most) note->name = kymo_note_text(parser, (size_t)(most));
#define ARRAY(name, count)                                                                         \
    for (size_t i = 0; i < (size_t)(count); i++)                                                   \
    NUMBER(name[i])
#define COUNTED(name, most) INDEX(name##_count, (most) + 1) ARRAY(name, note->name##_count)
#define REST(name, most)                                                                           \
    while (parser->next < parser->end && note->name##_count < (most))                              \
    NUMBER(name[note->name##_count++])
#define OPTIONAL                                                                                   \
    if (parser->next == parser->end)                                                               \
        return !parser->failed;
#include "format/notes.def"

/* Writes the note that has these designated fields, and gives the end of its bytes. */
#define KYMO_ENCODE_NOTE(out, name, ...)                                                           \
    kymo_put_##name##_note(out, &(const struct kymo_##name##_note){__VA_ARGS__})

#endif
