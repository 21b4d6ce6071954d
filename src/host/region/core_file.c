#include "host/region/core_file.h"

#include "format/region_files.h"
#include "host/util/files.h"

#include <gelf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* libelf holds these in memory. Both are far past what Linux allows a process by default. */
#define SEGMENTS_MAX (1u << 20)
#define NOTES_SIZE_MAX (256u << 20)

/* Offsets in Linux's elf_prstatus, elf_prpsinfo and siginfo_t, on any 64-bit machine. */
enum {
    STATUS_SIGNAL = 12,
    STATUS_THREAD = 32,
    STATUS_REGISTERS = 112,
    PROCESS_PID = 24,
    SIGNAL_NUMBER = 0,
    SIGNAL_CODE = 8,
    SIGNAL_ADDRESS = 16,
};

/* NT_FILE has a count and a page size, a start, an end and a page for each file, then the paths. */
#define FILES_HEADER_SIZE 16u
#define FILES_ENTRY_SIZE 24u

struct note {
    const uint8_t *bytes;
    size_t size;
};

struct reading {
    struct core_file *core;
    uint64_t notes_room;
    /* The thread that got the signal comes first. */
    uint64_t threads;
    bool is_from_debugger;
};

bool is_elf(const uint8_t *bytes, size_t size)
{
    return size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0;
}

bool is_elf_core(const uint8_t *bytes, size_t size)
{
    return is_elf(bytes, size) && size >= EI_NIDENT + 2 &&
           bytes[EI_NIDENT + (bytes[EI_DATA] == ELFDATA2MSB)] == ET_CORE;
}

/* Reads a little-endian number, or gives zero if the note is too short. */
static uint64_t number_at(struct note note, size_t offset, size_t size)
{
    uint64_t value = 0;

    for (size_t i = 0; offset + size <= note.size && i < size; i++)
        value |= (uint64_t)note.bytes[offset + i] << 8 * i;
    return value;
}

static uint64_t register_at(struct note status, size_t index)
{
    return number_at(status, STATUS_REGISTERS + index * 8, 8);
}

static void read_status(struct core_file *core, struct note status)
{
    /* The indexes in user_regs_struct of rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8-r15, rip. */
    static const uint8_t x86_64[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    struct core_death *death = &core->death;

    death->signal = (uint32_t)number_at(status, STATUS_SIGNAL, 2);
    death->thread = (uint32_t)number_at(status, STATUS_THREAD, 4);
    if (core->machine == EM_X86_64) {
        death->register_count = COUNT_OF(x86_64);
        for (size_t i = 0; i < COUNT_OF(x86_64); i++)
            death->registers[i] = register_at(status, x86_64[i]);
        death->sp = death->registers[7];
        death->pc = death->registers[16];
    } else if (core->machine == EM_AARCH64) {
        death->register_count = CORE_REGISTERS_MAX;
        for (size_t i = 0; i < CORE_REGISTERS_MAX; i++)
            death->registers[i] = register_at(status, i);
        death->sp = death->registers[31];
        death->pc = register_at(status, 32);
    }
}

static void read_signal(struct core_death *death, struct note info)
{
    if (number_at(info, SIGNAL_NUMBER, 4) != death->signal)
        return;
    death->code = (int32_t)(uint32_t)number_at(info, SIGNAL_CODE, 4);
    /* For a signal that a process sent, that field holds the sender and not an address. */
    if (death->code > 0 && death->code != SI_KERNEL)
        death->address = number_at(info, SIGNAL_ADDRESS, 8);
}

static void consider_file(struct core_file *core, const char *path)
{
    const char *slash = strrchr(path, '/');
    char *end = NULL;
    uint64_t pid = slash != NULL ? strtoull(slash + 1, &end, 10) : 0;

    if (pid == 0 || *end != '-')
        return;

    uint64_t ns = strtoull(end + 1, &end, 10);
    size_t length = strlen(KYMO_REGION_SUFFIX);

    if (strncmp(end, KYMO_REGION_SUFFIX, length) != 0 ||
        (end[length] != '\0' && strcmp(end + length, " (deleted)") != 0))
        return;
    /* A program may also map other processes' regions, so its own is preferred. */
    if (core->region_path != NULL && pid != core->pid)
        return;
    free(core->region_path);
    core->region_path = require_memory(strndup(path, (size_t)(end - path) + length));
    core->region_pid = pid;
    core->region_ns = ns;
}

static void read_files(struct core_file *core, struct note files)
{
    uint64_t count = number_at(files, 0, 8);

    if (count > files.size / FILES_ENTRY_SIZE)
        return;
    for (size_t i = 0, at = FILES_HEADER_SIZE; i < count; i++, at += FILES_ENTRY_SIZE)
        *LIST_ADD(core->files) = (struct address_range){.start = number_at(files, at, 8),
                                                        .end = number_at(files, at + 8, 8)};
    for (size_t at = FILES_HEADER_SIZE + (size_t)count * FILES_ENTRY_SIZE; at < files.size;) {
        const char *path = (const char *)files.bytes + at;

        at += strnlen(path, files.size - at) + 1;
        if (at <= files.size)
            consider_file(core, path);
    }
}

static void read_note(struct reading *reading, uint32_t type, struct note note)
{
    struct core_file *core = reading->core;

    if (type == NT_PRSTATUS && reading->threads++ == 0)
        read_status(core, note);
    else if (type == NT_SIGINFO && reading->threads == 1)
        read_signal(&core->death, note);
    else if (type == NT_PRPSINFO)
        core->pid = number_at(note, PROCESS_PID, 4);
    else if (type == NT_FILE)
        read_files(core, note);
}

static void read_notes(struct reading *reading, Elf *elf, struct core_segment segment)
{
    size_t size = (size_t)(segment.size < reading->notes_room ? segment.size : reading->notes_room);
    Elf_Data *data =
        size != 0 ? elf_getdata_rawchunk(elf, (int64_t)segment.offset, size, ELF_T_NHDR) : NULL;
    GElf_Nhdr header;
    size_t name;
    size_t body;

    reading->notes_room -= size;
    for (size_t at = 0; data != NULL && (at = gelf_getnote(data, at, &header, &name, &body));) {
        const uint8_t *bytes = data->d_buf;

        if (header.n_namesz == sizeof "CORE" && memcmp(bytes + name, "CORE", sizeof "CORE") == 0)
            read_note(reading, header.n_type, (struct note){bytes + body, header.n_descsz});
        if (header.n_namesz == sizeof "GDB" && memcmp(bytes + name, "GDB", sizeof "GDB") == 0)
            reading->is_from_debugger = true;
    }
}

static void read_segments(struct reading *reading, Elf *elf, const GElf_Ehdr *header)
{
    struct core_file *core = reading->core;
    bool knows_notes =
        header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB;
    size_t count = 0;
    GElf_Phdr entry;

    core->machine = header->e_machine;
    /* libelf counts only the entries that the file has. */
    core->is_truncated = elf_getphdrnum(elf, &count) != 0 || count < header->e_phnum;
    for (size_t i = 0; i < count && count <= SEGMENTS_MAX; i++) {
        if (gelf_getphdr(elf, (int)i, &entry) == NULL) {
            core->is_truncated = true;
            return;
        }

        uint64_t left = entry.p_offset < core->file.size ? core->file.size - entry.p_offset : 0;
        struct core_segment segment = {entry.p_vaddr, entry.p_offset,
                                       entry.p_filesz < left ? entry.p_filesz : left};

        core->is_truncated |= entry.p_filesz > left;
        if (entry.p_type == PT_LOAD)
            *LIST_ADD(core->mappings) = (struct address_range){
                entry.p_vaddr, entry.p_vaddr + entry.p_memsz, (entry.p_flags & PF_X) != 0};
        if (entry.p_type == PT_LOAD && segment.size != 0)
            *LIST_ADD(core->segments) = segment;
        else if (entry.p_type == PT_NOTE && knows_notes)
            read_notes(reading, elf, segment);
    }
}

/* Whether the signal dumps core. A debugger's core may have one that only stopped the process. */
static bool is_fatal(uint32_t signal, bool is_from_debugger)
{
    static const uint32_t fatal[] = {SIGQUIT, SIGILL,  SIGABRT, SIGBUS, SIGFPE,
                                     SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};

    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        if (signal == fatal[i])
            return true;
    }
    return signal == SIGTRAP && !is_from_debugger;
}

void core_file_open(struct core_file *core, struct blob file)
{
    struct reading reading = {.core = core, .notes_room = NOTES_SIZE_MAX};
    GElf_Ehdr header;

    *core = (struct core_file){.file = file, .is_truncated = true};
    elf_version(EV_CURRENT);

    Elf *elf = elf_begin(file.descriptor, ELF_C_READ, NULL);

    if (elf != NULL && gelf_getehdr(elf, &header) != NULL)
        read_segments(&reading, elf, &header);
    elf_end(elf);
    if (!is_fatal(core->death.signal, reading.is_from_debugger))
        core->death = (struct core_death){0};
}

void core_file_close(struct core_file *core)
{
    free(core->segments.items);
    free(core->mappings.items);
    free(core->files.items);
    free(core->region_path);
}

size_t core_read_memory(const struct core_file *core, uint64_t address, void *out, size_t size)
{
    size_t done = 0;

    /* Segments are sorted by address, so one pass also reads across adjacent ones. */
    for (size_t i = 0; i < core->segments.count && done < size; i++) {
        const struct core_segment *segment = &core->segments.items[i];
        uint64_t within = address + done - segment->address;

        if (within >= segment->size)
            continue;

        size_t part =
            segment->size - within < size - done ? (size_t)(segment->size - within) : size - done;

        if (read_at(core->file.descriptor, (uint8_t *)out + done, part, segment->offset + within) !=
            (ssize_t)part)
            break;
        done += part;
    }
    return done;
}

static int compare_to_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct address_range *range = item;

    return (address >= range->end) - (address < range->start);
}

static const struct address_range *range_at(const range_list *ranges, uint64_t address)
{
    if (ranges->count == 0)
        return NULL;
    return bsearch(&address, ranges->items, ranges->count, sizeof *ranges->items, compare_to_range);
}

bool core_may_be_code(const struct core_file *core, uint64_t address)
{
    const struct address_range *mapping = range_at(&core->mappings, address);

    return mapping != NULL ? mapping->is_executable : range_at(&core->files, address) != NULL;
}
