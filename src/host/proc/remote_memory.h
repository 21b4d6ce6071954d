/* Reads another process's memory, which is untrusted and may change at any time. */
#ifndef KYMO_HOST_PROC_REMOTE_MEMORY_H
#define KYMO_HOST_PROC_REMOTE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REMOTE_CHUNK_BYTES 1024u
#define REMOTE_CHUNKS 16u

/* Set `file` to the process's "mem" file, and leave the rest as zeros. */
struct remote_memory {
    int file;
    /* Small reads are served from these, until remote_forget. */
    uint64_t addresses[REMOTE_CHUNKS];
    uint8_t chunks[REMOTE_CHUNKS][REMOTE_CHUNK_BYTES];
};

/* Leaves zeros where it returns false. */
bool remote_read(struct remote_memory *memory, uint64_t address, void *bytes, size_t size);

/* Each gives 0 for memory that cannot be read. */
uint64_t remote_word(struct remote_memory *memory, uint64_t address);
uint32_t remote_u32(struct remote_memory *memory, uint64_t address);

/* NULL if it cannot be read, or is larger than `most`. The caller frees it. */
uint8_t *remote_copy(struct remote_memory *memory, uint64_t address, uint64_t size, uint64_t most);

/* The text up to its zero, cut at `most` bytes. The caller frees it. */
char *remote_text(struct remote_memory *memory, uint64_t address, size_t most);

/* Text of `length` characters in Latin-1, UTF-16 or UTF-32, as UTF-8. NULL if it is unreadable. */
char *remote_characters(struct remote_memory *memory, uint64_t address, uint64_t length,
                        unsigned width);

/* The id that the process's own namespace gives to the thread with this pthread_t, or 0. */
uint32_t remote_thread_id(struct remote_memory *memory, uint64_t thread);

/* Has later reads see the memory as it is then. */
void remote_forget(struct remote_memory *memory);

#endif
