#include "core/huffman.h"

/* Shell's sort, the rarest first. */
static void sort_symbols(const uint16_t *counts, unsigned symbols, uint16_t *order)
{
    for (unsigned i = 0; i < symbols; i++)
        order[i] = (uint16_t)i;
    for (unsigned gap = 40; gap > 0; gap /= 3) {
        for (unsigned i = gap; i < symbols; i++) {
            uint16_t symbol = order[i];
            unsigned place = i;

            for (; place >= gap && counts[order[place - gap]] > counts[symbol]; place -= gap)
                order[place] = order[place - gap];
            order[place] = symbol;
        }
    }
}

/*
 * Turns rising weights into the depths of the tree's inner nodes, the root last, by Moffat and
 * Katajainen's method: an element holds a leaf's weight, a node's weight, its parent, its depth.
 */
static void build_tree(uint16_t *tree, unsigned leaves)
{
    unsigned leaf = 0;
    unsigned orphan = 0;

    for (unsigned node = 0; node < leaves - 1; node++) {
        unsigned weight = 0;

        for (unsigned child = 0; child < 2; child++) {
            if (orphan < node && (leaf == leaves || tree[orphan] < tree[leaf])) {
                weight += tree[orphan];
                tree[orphan++] = (uint16_t)node;
            } else {
                weight += tree[leaf++];
            }
        }
        tree[node] = (uint16_t)weight;
    }
    tree[leaves - 2] = 0;
    for (unsigned node = leaves - 2; node-- > 0;)
        tree[node] = (uint16_t)(tree[tree[node]] + 1);
}

void kymo_huffman_lengths(const uint16_t *counts, unsigned symbols, unsigned limit,
                          uint8_t *lengths, uint16_t *scratch)
{
    uint16_t leaves_at[KYMO_HUFFMAN_LENGTH_MAX + 1] = {1};

    sort_symbols(counts, symbols, scratch);
    for (unsigned i = 0; i < symbols; i++)
        scratch[i] = (uint16_t)(counts[scratch[i]] + 1);
    build_tree(scratch, symbols);

    /* From the root down, each node splits a leaf. One too deep takes the deepest that it may. */
    for (unsigned node = symbols - 1; node-- > 0;) {
        unsigned depth = scratch[node] < limit ? scratch[node] : limit - 1;

        while (leaves_at[depth] == 0)
            depth--;
        leaves_at[depth]--;
        leaves_at[depth + 1] += 2;
    }

    /* Sorting again saves a second array. */
    sort_symbols(counts, symbols, scratch);
    for (unsigned length = limit; length > 0; length--) {
        for (unsigned i = 0; i < leaves_at[length]; i++)
            lengths[*scratch++] = (uint8_t)length;
    }
}

static uint16_t reversed(unsigned code, unsigned length)
{
    code = (code & 0x5555) << 1 | (code >> 1 & 0x5555);
    code = (code & 0x3333) << 2 | (code >> 2 & 0x3333);
    code = (code & 0x0f0f) << 4 | (code >> 4 & 0x0f0f);
    code = (code & 0x00ff) << 8 | code >> 8;
    return (uint16_t)(code >> (16 - length));
}

void kymo_huffman_codes(const uint8_t *lengths, unsigned symbols, uint16_t *codes)
{
    uint16_t next[KYMO_HUFFMAN_LENGTH_MAX + 1] = {0};
    unsigned first = 0;

    for (unsigned i = 0; i < symbols; i++)
        next[lengths[i]]++;
    for (unsigned length = 1; length <= KYMO_HUFFMAN_LENGTH_MAX; length++) {
        unsigned count = next[length];

        next[length] = (uint16_t)first;
        first = (first + count) << 1;
    }
    for (unsigned i = 0; i < symbols; i++)
        codes[i] = reversed(next[lengths[i]]++, lengths[i]);
}
