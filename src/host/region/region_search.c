#include "host/region/region_search.h"

#include "format/region_read.h"
#include "host/util/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WINDOW_SIZE (128u << 10)
#define HEADER_SIZE sizeof(struct kymo_region_header)

/* It is at one end of the magic, by the byte order, and is rare in text. */
#define RARE_BYTE ((int)(KYMO_REGION_MAGIC & 0xff))

#define CATALOG_SAMPLE 4096u

struct search {
    struct blob memory;
    uint64_t pid;
    struct found_region best;
};

/* As much as every version and byte order have in common. The magic alone is also in code. */
static bool is_any_header(const struct kymo_region_header *header)
{
    uint32_t version =
        header->magic == KYMO_REGION_MAGIC ? header->version : __builtin_bswap32(header->version);

    return version != 0 && version <= UINT8_MAX && header->big_endian <= 1 &&
           (header->word_size == 4 || header->word_size == 8);
}

/* What the file lacks stays as it is. */
static void read_section(const struct search *search, const struct found_region *found,
                         enum kymo_section_id id, uint64_t within, void *out, size_t size)
{
    uint64_t start = found->header.sections[id].offset + within;

    if (start + size <= found->size)
        read_at(search->memory.descriptor, out, size, found->offset + start);
}

static bool has_crashed(const struct search *search, const struct found_region *found)
{
    struct kymo_crash crash = {0};

    if (found->header.sections[KYMO_SECTION_CRASH].stride != 0)
        read_section(search, found, KYMO_SECTION_CRASH, 0, &crash, sizeof crash);
    return crash.signal != 0;
}

static bool has_sound_body(const struct search *search, const struct found_region *found)
{
    uint8_t catalog[CATALOG_SAMPLE] = {0};
    uint32_t used = found->header.catalog_size;
    uint32_t size = used < sizeof catalog ? used : sizeof catalog;
    uint32_t at = 0;
    struct kymo_ring ring = {0};

    read_section(search, found, KYMO_SECTION_RINGS, 0, &ring, sizeof ring);
    read_section(search, found, KYMO_SECTION_CATALOG, 0, catalog, size);
    while (at + 2 <= size) {
        uint32_t length = catalog[at] | (uint32_t)catalog[at + 1] << 8;

        if (length == 0 || length > KYMO_NOTE_MAX)
            return false;
        at += 2 + length;
    }
    return at <= used && ring.first <= kymo_ring_end(&ring);
}

static enum region_kind kind_of(const struct search *search, const struct found_region *found)
{
    const struct kymo_region_header *header = &found->header;

    if (header->started.uptime == 0 || header->frequency == 0)
        return REGION_UNSTARTED;
    /* A start sets the floors. A copy gets them only after its date, and its names last. */
    if (header->frozen.uptime == 0)
        return header->holdups[0].floor != 0 ? REGION_LIVE : REGION_UNSTARTED;
    if (has_crashed(search, found))
        return REGION_CRASHED;
    return header->catalog_size != 0 ? REGION_SAVED : REGION_UNSTARTED;
}

static unsigned worth(const struct search *search, const struct found_region *found)
{
    bool is_own = search->pid != 0 && found->header.process.pid == search->pid;

    if (found->kind < REGION_SAVED)
        return found->kind;
    return (unsigned)found->is_sound << 6 | (unsigned)is_own << 5 | found->kind << 1 |
           is_whole_region(found);
}

static void consider(struct search *search, const uint8_t *bytes, uint64_t offset)
{
    struct found_region found = {
        .kind = REGION_UNREADABLE, .offset = offset, .size = search->memory.size - offset};
    struct found_region *best = &search->best;
    struct kymo_region_view view;

    memcpy(&found.header, bytes, HEADER_SIZE);
    if (offset != 0 && !is_any_header(&found.header))
        return;
    /* This reads no more than the header. */
    if (found.size >= HEADER_SIZE && kymo_region_open(&view, &found.header, SIZE_MAX)) {
        found.size = found.size < view.size ? found.size : view.size;
        found.kind = kind_of(search, &found);
        found.is_sound = has_sound_body(search, &found);
    }
    if (worth(search, &found) == worth(search, best)) {
        found.rivals = ++best->rivals;
        if (found.header.started.uptime > best->header.started.uptime)
            *best = found;
    } else if (worth(search, &found) > worth(search, best)) {
        *best = found;
    }
}

/* Takes the headers that begin in the first `size` bytes. A header's worth more can be read. */
static void search_window(struct search *search, const uint8_t *window, size_t size,
                          uint64_t offset)
{
    const uint64_t magics[] = {KYMO_REGION_MAGIC, __builtin_bswap64(KYMO_REGION_MAGIC)};
    const size_t last = sizeof magics[0] - 1;
    const uint8_t *end = window + size + last;

    for (const uint8_t *rare = window; (rare = memchr(rare, RARE_BYTE, (size_t)(end - rare)));
         rare++) {
        for (size_t i = 0; i < COUNT_OF(magics); i++) {
            size_t lead = *(const uint8_t *)&magics[i] == RARE_BYTE ? 0 : last;
            size_t start = (size_t)(rare - window) - lead;

            if (start < size && memcmp(window + start, &magics[i], sizeof magics[i]) == 0)
                consider(search, window + start, offset + start);
        }
    }
}

/* Most of a large core is holes, and the magic has no zero byte. */
static uint64_t skip_hole(struct blob memory, uint64_t offset)
{
    off_t data = lseek(memory.descriptor, (off_t)offset, SEEK_DATA);

    if (data < 0)
        return errno == ENXIO ? memory.size : offset;
    return (uint64_t)data > offset ? (uint64_t)data : offset;
}

struct found_region search_for_region(struct blob memory, uint64_t pid,
                                      struct diagnostics *diagnostics)
{
    struct search search = {.memory = memory, .pid = pid};
    const size_t room = WINDOW_SIZE + HEADER_SIZE;
    uint8_t *window = allocate(room, 1);

    for (uint64_t offset = 0; (offset = skip_hole(memory, offset)) < memory.size;
         offset += WINDOW_SIZE) {
        size_t wanted = memory.size - offset < room ? (size_t)(memory.size - offset) : room;
        ssize_t got = read_at(memory.descriptor, window, wanted, offset);

        if (got < 0) {
            fail_with(diagnostics, "cannot read: %s", strerror(errno));
            break;
        }
        memset(window + got, 0, room - (size_t)got);
        search_window(&search, window, WINDOW_SIZE, offset);
    }
    free(window);
    return search.best;
}
