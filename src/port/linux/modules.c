#include "modules.h"

#include "core/catalog.h"
#include "format/note_table.h"
#include "lines.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MODULES_MAX 1024u

/* A build id this near the start is mapped in any module, so reading it there cannot fault. */
#define FIRST_PAGE 4096u

/* Only `gone` changes once `module_count` covers an entry. */
struct module {
    uintptr_t start;
    uintptr_t end;
    uintptr_t code_start;
    uintptr_t code_end;
    uint32_t fingerprint;
    uint16_t build_id_offset;
    uint8_t build_id_size;
    bool gone;
};

struct scan {
    const struct kymo_module_reader *reader;
    bool seen[MODULES_MAX];
    /* The end of the latest module, whose later segments may map its header again. */
    uintptr_t covered_to;
};

static struct module modules[MODULES_MAX];
static uint32_t module_count;

/* The executable is never unloaded, so its addresses need no second look. */
static uintptr_t executable_start;
static uintptr_t executable_size;

static KYMO_THREAD_LOCAL uint32_t recent_module;

/* The object that a scan could not note, so as not to scan again at each of its events. */
static KYMO_THREAD_LOCAL uint32_t failed_object;

static uint32_t fingerprint_of(const void *bytes, size_t size)
{
    uint32_t fingerprint = KYMO_CHECK_START;
    uint32_t word;
    size_t i = 0;

    for (; i + sizeof word <= size; i += sizeof word) {
        memcpy(&word, (const uint8_t *)bytes + i, sizeof word);
        fingerprint = kymo_check_step(fingerprint, word);
    }
    for (; i < size; i++)
        fingerprint = kymo_check_step(fingerprint, ((const uint8_t *)bytes)[i]);
    return fingerprint;
}

static uint32_t fingerprint_of_name(const char *name)
{
    return fingerprint_of(name, strlen(name));
}

static bool note_module(const struct kymo_module_reader *reader, const struct kymo_loaded_elf *elf,
                        const char *path)
{
    struct kymo_recorder *recorder = kymo_registry();
    struct stat file = {0};
    size_t length = strnlen(path, PATH_MAX - 1);

    /* With no build id, these must do to tell whether the file was rebuilt. */
    if (elf->build_id_size == 0 && reader->may_stat)
        syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0);

    uint8_t *out = kymo_catalog_reserve(recorder, KYMO_NOTE_SIZE(module) - KYMO_PATH_MAX + length);

    if (out == NULL)
        return false;
    kymo_catalog_commit(
        recorder,
        KYMO_ENCODE_NOTE(out, module, .number = module_count, .start = elf->start, .end = elf->end,
                         .bias = elf->bias, .file_size = (uint64_t)file.st_size,
                         .file_time_ns = (uint64_t)file.st_mtim.tv_sec * 1000000000u +
                                         (uint64_t)file.st_mtim.tv_nsec,
                         .build_id = {elf->build_id, elf->build_id_size}, .path = {path, length}));
    return true;
}

static struct module describe(const struct kymo_loaded_elf *elf, const char *name)
{
    struct module module = {
        elf->start, elf->end, elf->code_start, elf->code_end, fingerprint_of_name(name), 0,
        0,          false};
    uintptr_t offset = elf->build_id_address - elf->start;

    if (elf->build_id_size != 0 && offset <= FIRST_PAGE - elf->build_id_size) {
        module.fingerprint = fingerprint_of(elf->build_id, elf->build_id_size);
        module.build_id_offset = (uint16_t)offset;
        module.build_id_size = (uint8_t)elf->build_id_size;
    }
    return module;
}

/* Returns its number, or MODULES_MAX if there is no room for it. */
static uint32_t keep_module(const struct kymo_module_reader *reader,
                            const struct kymo_loaded_elf *elf, const char *name, const char *path)
{
    struct module module = describe(elf, name);
    uint32_t number = module_count;

    for (uint32_t i = 0; i < number; i++) {
        if (!modules[i].gone && modules[i].start == module.start && modules[i].end == module.end &&
            modules[i].fingerprint == module.fingerprint)
            return i;
    }
    if (number == MODULES_MAX || !note_module(reader, elf, path)) {
        kymo_count_shortfall(kymo_registry(), KYMO_SHORT_OF_MODULES);
        return MODULES_MAX;
    }
    if (getauxval(AT_PHDR) - module.start < module.end - module.start) {
        kymo_store(&executable_start, module.start);
        kymo_store_release(&executable_size, module.end - module.start);
    }
    modules[number] = module;
    /* Partner: is_noted. */
    kymo_store_release(&module_count, number + 1);
    return number;
}

static uint64_t parse_hex(const char *text)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t value = 0;

    for (const char *digit; *text != '\0' && (digit = strchr(digits, *text)) != NULL; text++)
        value = value * 16 + (uint64_t)(digit - digits);
    return value;
}

static char *next_field(char *field)
{
    field += strcspn(field, " ");
    return field + strspn(field, " ");
}

/* The fields of a line of /proc/self/maps are: range, permissions, offset, device, inode, path. */
static void visit_mapping(char *line, void *context)
{
    static const char deleted[] = " (deleted)";
    struct scan *scan = context;
    uintptr_t start = (uintptr_t)parse_hex(line);
    char *permissions = next_field(line);
    char *offset = next_field(permissions);
    char *path = next_field(next_field(next_field(offset)));
    size_t length = strlen(path);
    struct kymo_loaded_object object = {.name = path};
    struct kymo_loaded_elf elf;

    if (length >= sizeof deleted && strcmp(path + length - (sizeof deleted - 1), deleted) == 0)
        path[length - (sizeof deleted - 1)] = '\0';
    /* Reading a device's memory can have effects, and a program may map an ELF file as data. */
    if (parse_hex(offset) != 0 || permissions[0] != 'r' || path[0] != '/' ||
        (strncmp(path, "/dev/", 5) == 0 && strncmp(path, "/dev/shm/", 9) != 0) ||
        start < scan->covered_to || (KYMO_CAN_ASK_LOADER && !kymo_find_object(start, &object)) ||
        !kymo_read_loaded_elf(scan->reader->peek, start, &elf))
        return;
    scan->covered_to = elf.end;

    uint32_t number = keep_module(scan->reader, &elf, object.name, path);

    if (number != MODULES_MAX)
        scan->seen[number] = true;
}

static void note_unload(uint32_t index, uint64_t uptime)
{
    struct kymo_recorder *recorder = kymo_registry();
    uint8_t *out = kymo_catalog_reserve(recorder, KYMO_NOTE_SIZE(module_gone));

    if (out != NULL)
        kymo_catalog_commit(
            recorder, KYMO_ENCODE_NOTE(out, module_gone, .number = index, .gone_uptime = uptime));
    else
        kymo_count_shortfall(recorder, KYMO_SHORT_OF_MODULES);
    kymo_store(&modules[index].gone, true);
}

bool kymo_note_mapped_modules(const struct kymo_module_reader *reader)
{
    /* Static, since a signal handler may have little stack. */
    static struct scan scan;
    uint64_t uptime = kymo_port_clock().uptime;

    memset(&scan, 0, sizeof scan);
    scan.reader = reader;
    if (!kymo_each_line("/proc/self/maps", visit_mapping, &scan))
        return false;
    for (uint32_t i = 0; i < module_count; i++) {
        if (!scan.seen[i] && !modules[i].gone)
            note_unload(i, uptime);
    }
    return true;
}

/* dlclose and dlopen can put another library at the same address, so the address is not enough. */
static bool is_module(const struct module *module, const struct kymo_loaded_object *object)
{
    const uint8_t *start = object->start;

    if (module->start != (uintptr_t)start || kymo_load(&module->gone))
        return false;
    return module->fingerprint ==
           (module->build_id_size != 0
                ? fingerprint_of(start + module->build_id_offset, module->build_id_size)
                : fingerprint_of_name(object->name));
}

static bool is_noted(const struct kymo_loaded_object *object)
{
    uint32_t count = kymo_load_acquire(&module_count);

    if (recent_module < count && is_module(&modules[recent_module], object))
        return true;
    for (uint32_t i = count; i-- > 0;) {
        if (is_module(&modules[i], object)) {
            recent_module = i;
            return true;
        }
    }
    return false;
}

void kymo_note_object(const struct kymo_module_reader *reader,
                      const struct kymo_loaded_object *object)
{
    uintptr_t start = (uintptr_t)object->start;
    struct kymo_loaded_elf elf = {0};

    if (is_noted(object))
        return;

    bool is_read = reader != NULL && kymo_read_loaded_elf(reader->peek, start, &elf);

    for (uint32_t i = 0; i < module_count; i++) {
        if (!modules[i].gone && modules[i].start < (is_read ? elf.end : start + 1) &&
            modules[i].end > start)
            note_unload(i, kymo_port_clock().uptime);
    }
    if (is_read)
        keep_module(reader, &elf, object->name, object->name);
}

bool kymo_is_code_address(uintptr_t address)
{
    for (uint32_t i = kymo_load_acquire(&module_count); i-- > 0;) {
        /* A call may be the last instruction. */
        if (address >= modules[i].code_start && address <= modules[i].code_end && address != 0 &&
            !kymo_load(&modules[i].gone))
            return true;
    }
    return false;
}

void kymo_port_see_code(uintptr_t address)
{
    uintptr_t size = kymo_load_acquire(&executable_size);
    struct kymo_loaded_object object;

    if (address - kymo_load(&executable_start) < size || !kymo_find_object(address, &object) ||
        is_noted(&object))
        return;

    uint32_t identity =
        kymo_check_item(fingerprint_of_name(object.name), 0, (uintptr_t)object.start);

    if (identity == failed_object)
        return;
    if (kymo_look_for_module(&object) && !is_noted(&object))
        failed_object = identity;
}
