#include "loaded_elf.h"

#include <elf.h>
#include <string.h>

#define PROGRAM_HEADERS_MAX 64u

static uint64_t round_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

static void find_build_id(kymo_peek *peek, const Elf64_Phdr *segment, struct kymo_loaded_elf *elf)
{
    uint64_t alignment = segment->p_align == 8 ? 8 : 4;
    uintptr_t start = elf->bias + segment->p_vaddr;
    struct {
        Elf64_Nhdr header;
        char name[4];
    } note = {0};

    for (uint64_t at = 0;
         at + sizeof note <= segment->p_memsz && peek(start + at, &note, sizeof note);) {
        uint64_t value = round_up(at + sizeof note.header + note.header.n_namesz, alignment);

        if (note.header.n_type == NT_GNU_BUILD_ID && memcmp(note.name, "GNU", 4) == 0 &&
            note.header.n_descsz <= sizeof elf->build_id &&
            peek(start + value, elf->build_id, note.header.n_descsz)) {
            elf->build_id_address = start + value;
            elf->build_id_size = note.header.n_descsz;
            return;
        }
        at = round_up(value + note.header.n_descsz, alignment);
    }
}

bool kymo_read_loaded_elf(kymo_peek *peek, uintptr_t start, struct kymo_loaded_elf *elf)
{
    /* Static, since a signal handler may have little stack. The caller holds the port's lock. */
    static Elf64_Phdr segments[PROGRAM_HEADERS_MAX];
    Elf64_Ehdr header = {0};

    *elf = (struct kymo_loaded_elf){.start = start};
    if (!peek(start, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > PROGRAM_HEADERS_MAX ||
        !peek(start + header.e_phoff, segments, header.e_phnum * sizeof segments[0]))
        return false;
    for (unsigned i = 0; i < header.e_phnum; i++) {
        if (segments[i].p_type != PT_LOAD)
            continue;
        if (elf->end == 0)
            elf->bias = start - (segments[i].p_vaddr - segments[i].p_offset);
        elf->end = elf->bias + segments[i].p_vaddr + segments[i].p_memsz;
        if ((segments[i].p_flags & PF_X) == 0)
            continue;
        if (elf->code_end == 0)
            elf->code_start = elf->bias + segments[i].p_vaddr;
        elf->code_end = elf->end;
    }
    for (unsigned i = 0; i < header.e_phnum && elf->build_id_size == 0; i++) {
        if (segments[i].p_type == PT_NOTE)
            find_build_id(peek, &segments[i], elf);
    }
    return elf->end > start;
}
