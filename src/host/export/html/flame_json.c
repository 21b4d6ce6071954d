/* The page's flame graph as JSON. page/data.d.ts says what each member is. */
#include "host/export/flame/flame.h"
#include "host/export/html/timeline.h"
#include "host/export/json.h"

#include <inttypes.h>
#include <stdlib.h>

#define FLAME_BYTES_MAX (256u << 10)
#define PARTS_SHOWN 6u

struct part_of_stall {
    uint32_t node;
    uint64_t ns;
};

struct page_flame {
    struct flame flame;
    /* Those of the stall that is being added. */
    LIST(struct part_of_stall) parts;
};

static void take_share(void *context, const struct stall_share *share)
{
    struct page_flame *page = context;
    uint32_t node = flame_add(&page->flame, share);
    size_t index = 0;

    while (index < page->parts.count && page->parts.items[index].node != node)
        index++;
    if (index == page->parts.count)
        *LIST_ADD(page->parts) = (struct part_of_stall){node, 0};
    page->parts.items[index].ns += share->ns;
}

static void take_other_share(void *flame, const struct stall_share *share)
{
    flame_add(flame, share);
}

static int longest_first(const void *left, const void *right)
{
    return RISING(((const struct part_of_stall *)right)->ns,
                  ((const struct part_of_stall *)left)->ns);
}

void write_flame_json(const struct profile *first, FILE *out)
{
    struct page_flame page = {.flame.bytes_max = FLAME_BYTES_MAX};
    row_list rows = gather_rows(first, STALL_ROWS);
    json_object *names = json_new_list();

    /* The listed stalls come first, so that they have room. Their time is added with all the rest.
     */
    fputs("{\"profiles\": [", out);
    for (size_t i = 0; i < rows.count; i++) {
        page.parts.count = 0;
        split_stall_time(rows.items[i].profile, stall_of(&rows.items[i]), take_share, &page);
        sort_items(page.parts.items, page.parts.count, sizeof *page.parts.items, longest_first);
        fputs(i != 0 ? ",[" : "[", out);
        for (size_t j = 0; j < page.parts.count && j < PARTS_SHOWN; j++)
            fprintf(out, "%s[%" PRIu32 ",%" PRIu64 "]", j != 0 ? "," : "", page.parts.items[j].node,
                    page.parts.items[j].ns);
        fputc(']', out);
    }
    for (size_t i = 0; i < page.flame.nodes.count; i++)
        page.flame.nodes.items[i].own_ns = 0;
    walk_stall_time(first, take_other_share, &page.flame);
    fputs("],\n\"nodes\": [", out);
    for (size_t i = 0; i < page.flame.nodes.count; i++) {
        const struct flame_node *node = &page.flame.nodes.items[i];

        fprintf(out, "%s[%" PRId32 ",%" PRIu32 ",%" PRIu64 "]", i != 0 ? "," : "",
                (int32_t)node->parent, node->name, node->own_ns);
    }
    for (size_t i = 0; i < page.flame.names.count; i++)
        json_append(names, json_text(page.flame.names.items[i]));
    fputs("],\n\"names\": ", out);
    json_write(names, out);
    fputc('}', out);
    flame_free(&page.flame);
    free(page.parts.items);
    free(rows.items);
}
