#include "host/region/memory_image.h"

#include "format/region_read.h"
#include "host/region/frozen_stream.h"
#include "host/region/torn_rings.h"
#include "host/region/watch.h"
#include "host/util/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WINDOW_SIZE (128u << 10)
#define HEADER_SIZE sizeof(struct kymo_region_header)

/* This byte is first or last in the magic number, by byte order, and is rare in text. */
#define RARE_BYTE ((int)(KYMO_REGION_MAGIC & 0xff))

#define CATALOG_SAMPLE 4096u

struct search {
    struct blob memory;
    uint64_t pid;
    struct found_region best;
};

/* A truncated region is allocated at the size that its header claims. These limit that claim. */
#define TRUNCATED_SIZE_MAX (32u << 20)
#define TRUNCATED_RATIO_MAX 64u

/* Checks the fields that all versions share. The magic number alone also occurs in code. */
static bool is_any_header(const struct kymo_region_header *header)
{
    uint32_t version =
        header->magic == KYMO_REGION_MAGIC ? header->version : __builtin_bswap32(header->version);

    return version != 0 && version <= UINT8_MAX && header->big_endian <= 1 &&
           (header->word_size == 4 || header->word_size == 8);
}

/* Leaves `out` unchanged if the file is cut short there. */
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

static bool has_consistent_body(const struct search *search, const struct found_region *found)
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

static bool is_of_firmware(const struct kymo_region_header *header)
{
    return memcmp(header->process.platform, "firmware", sizeof "firmware") == 0;
}

static enum region_kind kind_of(const struct search *search, const struct found_region *found)
{
    const struct kymo_region_header *header = &found->header;

    if (header->started.uptime == 0 || header->frequency == 0)
        return REGION_UNSTARTED;
    /* On Linux kymo_start sets the floors. A copy gets its date first, then its floors, then its
     * names. */
    if (header->frozen.uptime == 0)
        return header->holdups[0].floor != 0 || is_of_firmware(header) ? REGION_LIVE
                                                                       : REGION_UNSTARTED;
    if (has_crashed(search, found))
        return REGION_CRASHED;
    return header->catalog_size != 0 ? REGION_SAVED : REGION_UNSTARTED;
}

static unsigned rank(const struct search *search, const struct found_region *found)
{
    bool is_own = search->pid != 0 && found->header.process.pid == search->pid;

    if (found->kind < REGION_SAVED)
        return found->kind;
    return (unsigned)found->is_consistent << 6 | (unsigned)is_own << 5 | found->kind << 1 |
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
        found.is_consistent = has_consistent_body(search, &found);
    }
    if (rank(search, &found) == rank(search, best)) {
        found.others = ++best->others;
        if (found.header.started.uptime > best->header.started.uptime)
            *best = found;
    } else if (rank(search, &found) > rank(search, best)) {
        *best = found;
    }
}

/* Considers the headers that begin in the first `size` bytes. The window has HEADER_SIZE more. */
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

static bool is_worth_reading(const struct found_region *found)
{
    const struct kymo_region_header *header = &found->header;

    return found->size >= header->sections[KYMO_SECTION_CELLS].offset &&
           (header->size <= TRUNCATED_SIZE_MAX ||
            header->size / TRUNCATED_RATIO_MAX <= found->size);
}

static bool check_readable(const struct found_region *found, struct diagnostics *diagnostics)
{
    if (found->kind == REGION_UNSTARTED)
        return fail_with(diagnostics, "the region holds no recording: its program had not finished "
                                      "starting one with kymo_start, or had called kymo_stop");
    if (found->kind == REGION_UNREADABLE && found->size >= sizeof found->header)
        return refuse_region(&found->header, SIZE_MAX, diagnostics);
    if (found->kind == REGION_UNREADABLE)
        return fail_with(diagnostics, "the region is cut short within its header");
    if (!is_worth_reading(found))
        return refuse_region(&found->header, (size_t)found->size, diagnostics);
    return check_region_size(found->header.size, diagnostics);
}

/* Returns the region's size without any table entry that is only partly present. */
static size_t whole_entries_size(const struct found_region *found)
{
    for (unsigned id = 0; id < KYMO_SECTION_ITEMS; id++) {
        const struct kymo_section *section = &found->header.sections[id];
        uint64_t within = found->size - section->offset;

        if (within < (uint64_t)section->count * section->stride)
            return (size_t)(found->size - within % section->stride);
    }
    return (size_t)found->size;
}

static uint64_t slots_present(const struct kymo_region_view *view, uint32_t ring, uint64_t size)
{
    uint64_t start = (uint64_t)((uint8_t *)kymo_ring_items(view, ring) - (uint8_t *)view->header);

    return size > start ? (size - start) / 4 / kymo_item_words(&view->shape) : 0;
}

/* A ring's last item dates the region. If that item is cut off, the ring's mark is used. */
static void date_missing_items(const struct kymo_region_view *view, uint64_t size)
{
    for (uint32_t i = 0; i < view->shape.rings; i++) {
        const struct kymo_ring *ring = &view->rings[i];
        size_t slot = (size_t)((kymo_ring_end(ring) - 1) & (view->shape.ring_items - 1));

        if (slot >= slots_present(view, i, size))
            kymo_ring_items(view, i)[slot * kymo_item_words(&view->shape)] =
                kymo_item_word(0, ring->marks[ring->head & 1].anchor.counter);
    }
}

/* If a ring's later slots are cut off, only its latest lap in the remaining slots is kept. */
static void drop_missing_items(const struct kymo_region_view *view, uint64_t size)
{
    for (uint32_t i = 0; i < view->shape.rings; i++) {
        struct kymo_ring *ring = &view->rings[i];
        uint64_t slots = slots_present(view, i, size);
        uint64_t end = kymo_ring_end(ring);
        uint64_t lap = (end - 1) & ~(uint64_t)(view->shape.ring_items - 1);
        uint64_t oldest = kymo_ring_oldest(view, i);

        if (slots >= view->shape.ring_items || end == 0)
            continue;
        ring->oldest = oldest > lap ? oldest : lap;
        if (end - lap > slots)
            ring->head = (lap + slots) * 2;
    }
}

static struct kymo_anchor fixed_clock(const struct kymo_freeze_plan *plan)
{
    return *(const struct kymo_anchor *)plan->context;
}

/* Takes over the view's memory. */
static void freeze(const struct kymo_region_view *view, uint64_t size, enum kymo_ending ending,
                   struct kymo_region_view *frozen)
{
    date_missing_items(view, size);

    struct kymo_anchor moment = watch_clock(&(struct watch){.view = *view}, KYMO_ENDINGS);
    struct kymo_freeze_plan plan = {
        .read_clock = fixed_clock, .ending = ending, .context = &moment};

    drop_missing_items(view, size);
    if (view->header->frozen.uptime != 0) {
        *frozen = *view;
        return;
    }
    kymo_region_freeze(view, allocate(1, view->size), frozen, &plan);
    free(view->header);
}

static void warn_of_problems(const struct found_region *found, struct diagnostics *diagnostics)
{
    if (!is_whole_region(found))
        warn_damage(diagnostics,
                    "the region is cut short: it has %" PRIu64 " of its %" PRIu64
                    " bytes, so events or totals may be missing",
                    found->size, found->header.size);
    if (!found->is_consistent)
        warn_damage(diagnostics, "the region at byte %" PRIu64 " is partly overwritten",
                    found->offset);
    if (found->others != 0)
        warn_user(diagnostics,
                  "there are %" PRIu64 " regions; this is the last to start, at byte %" PRIu64,
                  found->others + 1, found->offset);
    if (found->kind == REGION_SAVED)
        warn_user(diagnostics, "this is a copy that the program made of its region, as kymo_save "
                               "does, so it may have gone on since");
}

static bool is_whole_firmware(const struct found_region *found)
{
    return found->kind == REGION_LIVE && is_whole_region(found) && is_of_firmware(&found->header);
}

bool freeze_found_region(struct blob memory, const struct found_region *found,
                         enum kymo_ending ending, struct kymo_region_view *frozen,
                         struct diagnostics *diagnostics)
{
    if (diagnostics->error != NULL || !check_readable(found, diagnostics))
        return false;

    /* The region is copied, since the file may have it at any alignment. */
    struct kymo_region_header *copy = allocate(1, (size_t)found->header.size);
    size_t size = whole_entries_size(found);
    ssize_t got = read_at(memory.descriptor, copy, size, found->offset);
    struct kymo_region_view view;

    *copy = found->header;
    if (got != (ssize_t)size || !kymo_region_open(&view, copy, (size_t)copy->size)) {
        fail_with(diagnostics, "cannot read: %s",
                  got < 0 ? strerror(errno) : "the file shrank meanwhile");
        free(copy);
        return false;
    }
    warn_of_problems(found, diagnostics);
    if (found->may_be_torn && is_whole_firmware(found) && drop_torn_items(&view))
        warn_damage(diagnostics, "the image was copied while the target ran, so torn events are "
                                 "left out, and totals are not of one moment; halt it for a copy");
    freeze(&view, size, ending, frozen);
    return true;
}

struct placed_image {
    struct blob memory;
    /* The target's address of the file's first byte. */
    uint64_t address;
};

static bool read_in_image(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct placed_image *image = context;
    uint64_t offset = address - image->address;

    return offset < image->memory.size &&
           read_at(image->memory.descriptor, bytes, size, offset) == (ssize_t)size;
}

void note_stack_in_image(struct blob memory, const struct found_region *found,
                         const struct kymo_region_view *frozen,
                         const struct firmware_layout *layout, struct note_list *notes)
{
    struct placed_image image = {memory, layout->region_address - found->offset};

    if (has_region_size(layout, found->header.size))
        note_fault_stack(frozen, layout, read_in_image, &image, notes);
}

struct blob read_image(struct blob memory, const struct found_region *found,
                       const struct firmware_layout *layout, struct note_list *notes,
                       struct diagnostics *diagnostics)
{
    struct kymo_region_view frozen;
    struct blob stream = {-1, 0};

    if (freeze_found_region(memory, found, KYMO_ENDINGS, &frozen, diagnostics)) {
        note_stack_in_image(memory, found, &frozen, layout, notes);
        stream = frozen_stream_end(frozen_stream_begin(&frozen, diagnostics), notes);
        free(frozen.header);
    }
    note_list_free(notes);
    return stream;
}
