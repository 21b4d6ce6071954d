/* Makes the prefix codes of RFC 1951, in the caller's memory. */
#ifndef KYMO_CORE_HUFFMAN_H
#define KYMO_CORE_HUFFMAN_H

#include <stdint.h>

#define KYMO_HUFFMAN_LENGTH_MAX 15u

/*
 * Gives every symbol a length from 1 to `limit`, even one with a count of 0, and leaves no code
 * unused. There must be 2 to 2^limit symbols, and they and their counts must sum to under 2^16.
 * `scratch` has an element for each symbol.
 */
void kymo_huffman_lengths(const uint16_t *counts, unsigned symbols, unsigned limit,
                          uint8_t *lengths, uint16_t *scratch);

/* The first bit of each code is its lowest. */
void kymo_huffman_codes(const uint8_t *lengths, unsigned symbols, uint16_t *codes);

#endif
