#include "host/proc/remote_memory.h"

#include "format/note.h"
#include "host/util/memory.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where the thread's id is in what a pthread_t points to. */
#ifdef __x86_64__
#define ID_IN_GLIBC 0x2d0u
#define ID_IN_MUSL 0x30u
#else
#define ID_IN_GLIBC 0xd0u
#define ID_IN_MUSL 0x20u
#endif

static bool read_directly(int file, uint64_t address, void *bytes, size_t size)
{
    return address <= INT64_MAX && pread(file, bytes, size, (off_t)address) == (ssize_t)size;
}

bool remote_read(struct remote_memory *memory, uint64_t address, void *bytes, size_t size)
{
    uint64_t start = address - address % REMOTE_CHUNK_BYTES;
    size_t slot = (start / REMOTE_CHUNK_BYTES ^ start >> 16) % REMOTE_CHUNKS;
    bool is_read = start != 0;

    if (address - start + size > REMOTE_CHUNK_BYTES) {
        is_read = is_read && read_directly(memory->file, address, bytes, size);
    } else {
        if (is_read && memory->addresses[slot] != start) {
            is_read = read_directly(memory->file, start, memory->chunks[slot], REMOTE_CHUNK_BYTES);
            memory->addresses[slot] = is_read ? start : 0;
        }
        memcpy(bytes, memory->chunks[slot] + (address - start), size);
    }
    if (!is_read)
        memset(bytes, 0, size);
    return is_read;
}

uint64_t remote_word(struct remote_memory *memory, uint64_t address)
{
    uint64_t word;

    remote_read(memory, address, &word, sizeof word);
    return word;
}

uint32_t remote_u32(struct remote_memory *memory, uint64_t address)
{
    uint32_t value;

    remote_read(memory, address, &value, sizeof value);
    return value;
}

uint8_t *remote_copy(struct remote_memory *memory, uint64_t address, uint64_t size, uint64_t most)
{
    uint8_t *bytes = size <= most ? allocate(size + 1, 1) : NULL;

    if (bytes == NULL || remote_read(memory, address, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}

char *remote_text(struct remote_memory *memory, uint64_t address, size_t most)
{
    char *text = allocate(most + 1, 1);

    for (size_t i = 0; i < most && remote_read(memory, address + i, &text[i], 1) && text[i]; i++)
        continue;
    return text;
}

char *remote_characters(struct remote_memory *memory, uint64_t address, uint64_t length,
                        unsigned width)
{
    size_t size = (length < KYMO_FRAME_TEXT_MAX ? length : KYMO_FRAME_TEXT_MAX) * width;
    char *raw = (char *)remote_copy(memory, address, size, size);

    if (raw == NULL)
        return NULL;

    iconv_t converter = iconv_open("UTF-8", width == 1   ? "ISO-8859-1"
                                            : width == 2 ? "UTF-16LE"
                                                         : "UTF-32LE");
    size_t room = 2 * size;
    char *text = allocate(room + 1, 1);

    if (converter != (iconv_t)-1) {
        iconv(converter, &(char *){raw}, &size, &(char *){text}, &room);
        iconv_close(converter);
    }
    free(raw);
    return text;
}

/* Where musl has the id, glibc has part of a random guard or nothing, and then no small number. */
uint32_t remote_thread_id(struct remote_memory *memory, uint64_t thread)
{
    uint64_t in_musl = remote_word(memory, thread + ID_IN_MUSL);
    bool is_musl = (uint32_t)in_musl - 1 < 1u << 22 && in_musl >> 32 < 4096;

    return is_musl ? (uint32_t)in_musl : remote_u32(memory, thread + ID_IN_GLIBC);
}

void remote_forget(struct remote_memory *memory)
{
    memset(memory->addresses, 0, sizeof memory->addresses);
}
