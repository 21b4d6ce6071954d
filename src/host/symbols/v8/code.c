/* Finds the machine code that V8 has generated: by an address in it, or by its function. */
#include "host/symbols/v8/heap.h"

#define CODE_ALIGNMENT 16u
#define CODE_BYTES_MAX (1u << 20)
#define SEARCH_BYTES 4096u
#define START_IN_CODE 40u

/* From Node 24 on, a function has the number of an entry in a table, and that has the code. */
#define HANDLE_IN_FUNCTION 24u
#define HANDLE_SHIFT 8u
#define ENTRY_BYTES 16u
#define CODE_IN_ENTRY 8u
#define CODE_SHIFT 16u
#define GROUP_BYTES (32u << 10)

static struct machine_code describe(struct v8 *v8, uint64_t code)
{
    if (v8_kind_of(v8, code) != V8_CODE)
        return (struct machine_code){0};
    return (struct machine_code){code,
                                 v8->symbols.types[V8_INSTRUCTIONS] != 0
                                     ? v8_field(v8, code, START_IN_CODE)
                                     : address_of(code) + v8->symbols.instructions_header,
                                 (uint32_t)v8_field(v8, code, v8->symbols.size_in_code)};
}

/* Machine code follows the header of its object, whose map is the first one before it. */
struct machine_code v8_code_at(struct v8 *v8, uint64_t pc)
{
    bool has_streams = v8->symbols.types[V8_INSTRUCTIONS] != 0;
    uint64_t words[SEARCH_BYTES / 8];

    for (uint64_t page = pc - pc % SEARCH_BYTES;
         pc - page < CODE_BYTES_MAX && remote_read(v8->memory, page, words, sizeof words);
         page -= SEARCH_BYTES) {
        for (size_t i = COUNT_OF(words); i-- > 0;) {
            uint64_t object = page + 8 * i + 1;

            if (object > pc || object % CODE_ALIGNMENT != 1 || !is_object(words[i]) ||
                (v8->instructions_map != 0 && words[i] != v8->instructions_map) ||
                v8_kind_of(v8, object) != (has_streams ? V8_INSTRUCTIONS : V8_CODE))
                continue;
            v8->instructions_map = words[i];
            return describe(v8, has_streams ? v8_field_of_kind(v8, object, V8_CODE) : object);
        }
    }
    return (struct machine_code){0};
}

static struct machine_code code_in_table(struct v8 *v8, uint64_t table, uint64_t function)
{
    uint64_t index = (uint32_t)v8_field(v8, function, HANDLE_IN_FUNCTION) >> HANDLE_SHIFT;
    uint64_t word = remote_word(v8->memory, table + ENTRY_BYTES * index + CODE_IN_ENTRY);

    return describe(v8, word >> CODE_SHIFT | 1);
}

struct machine_code v8_code_of(struct v8 *v8, uint64_t function)
{
    uint64_t group = remote_word(v8->memory, v8->symbols.isolate_group);

    /* The table starts a page. Which of the group's fields points to it depends on the build. */
    for (uint64_t at = 0; group != 0 && v8->dispatch_table == 0 && at < GROUP_BYTES; at += 8) {
        uint64_t table = remote_word(v8->memory, group + at);

        if (table != 0 && table % SEARCH_BYTES == 0 && code_in_table(v8, table, function).code != 0)
            v8->dispatch_table = table;
    }
    return v8->dispatch_table != 0 ? code_in_table(v8, v8->dispatch_table, function)
                                   : describe(v8, v8_field_of_kind(v8, function, V8_CODE));
}
