/*
 * Reads the region of a core file's process, from the core or from the file that the core names.
 *
 * Memory use depends on the size of the region, and not on that of the file, whose holes are
 * skipped. A process may have several regions in its memory, and kymo reads the first of these that
 * it finds.
 *
 * - The crash handler's copy, in the core: The handler was on. The crash.
 * - The live region, in the core: It was in private memory, its file was deleted, or bit 3 of
 *   /proc/PID/coredump_filter is set. Its last sign of life.
 * - The region file that the core names: Otherwise, since cores leave out shared file mappings.
 *   Now, or a dead process's last sign of life.
 * - The copy of a kymo_save in progress: The file is gone. That save.
 */
#include "format/region_read.h"
#include "host/region/core_file.h"
#include "host/region/frozen_stream.h"
#include "host/region/memory_image.h"
#include "host/region/region_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The crash handler scans the same amount. */
#define STACK_BYTES (1u << 20)

/* A stack that overflowed has its pointer in the pages below it, which a core lacks. */
#define PAGE 4096u

/* The bits above these may hold a return address's signature. */
#define AARCH64_ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

static const char *name_in(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash != NULL ? slash + 1 : path;
}

/* Of the runs that the thread was in, the innermost is the last to have begun. */
static uint32_t running_node(const struct kymo_region_view *frozen, uint32_t thread)
{
    uint32_t count = count_executors(frozen);
    uint32_t node = KYMO_NO_NODE;
    uint64_t latest = 0;

    for (uint32_t i = 0; i < count; i++) {
        struct kymo_executor_reading reading;
        const struct kymo_executor_state *state = &reading.state;

        if (frozen->executors[i].owner == thread + 1 &&
            kymo_read_executor(&frozen->executors[i], 0, &reading) &&
            state->phase == KYMO_PHASE_RUNNING && state->since + state->taken >= latest) {
            latest = state->since + state->taken;
            node = state->node;
        }
    }
    return node;
}

/* Keeps only pointers to code or into the stack, since other words may hold secrets. */
static void keep_if_needed(const struct kymo_region_view *frozen, const struct core_file *core,
                           uint64_t place, uint64_t value)
{
    struct kymo_crash *crash = frozen->crash;
    uint64_t address = core->machine == EM_AARCH64 ? value & AARCH64_ADDRESS_BITS : value;

    if (core_may_be_code(core, address))
        value = address;
    else if (value - crash->stack_pointer >= STACK_BYTES)
        return;
    if (crash->word_count < kymo_crash_room(&frozen->shape))
        crash->words[crash->word_count++] = (struct kymo_crash_word){place, value};
}

static void note_stack(const struct kymo_region_view *frozen, const struct core_file *core)
{
    uint64_t top = core->death.sp;
    uint64_t *words = allocate(STACK_BYTES, 1);
    size_t skipped = 0;
    size_t size = 0;

    while (skipped < STACK_BYTES &&
           (size = core_read_memory(core, top + skipped, words, STACK_BYTES - skipped)) == 0)
        skipped += PAGE - (top + skipped) % PAGE;
    for (size_t i = 0; i < size / 8; i++)
        keep_if_needed(frozen, core, KYMO_FIRST_STACK_PLACE + skipped / 8 + i, words[i]);
    free(words);
}

/* Fills the empty crash section of a private copy, as the crash handler would have. */
static void note_crash_from_core(const struct kymo_region_view *frozen,
                                 const struct core_file *core)
{
    const struct core_death *death = &core->death;

    *frozen->crash = (struct kymo_crash){
        .signal = death->signal,
        .code = death->code,
        .thread = death->thread,
        .node = running_node(frozen, death->thread),
        .fault_address = death->address,
        /* A core has no time of its own. */
        .uptime = frozen->header->frozen.uptime,
        .pc = death->pc,
        .stack_pointer = death->sp,
    };
    for (uint32_t number = 0; number < death->register_count; number++)
        keep_if_needed(frozen, core, number, death->registers[number]);
    if (death->register_count != 0 && death->sp % 8 == 0)
        note_stack(frozen, core);
}

/* The region file may be at its original path, beside the core, or in this user's region folder. */
static path_list candidate_paths(const struct core_file *core, const char *core_path)
{
    const char *name = name_in(core->region_path);
    path_list listed = list_region_files();
    path_list candidates = {0};

    LIST_EXTEND(candidates, core_path != NULL ? 2 : 1);
    candidates.items[0] = format_text("%s", core->region_path);
    if (core_path != NULL)
        candidates.items[1] =
            format_text("%.*s%s", (int)(name_in(core_path) - core_path), core_path, name);
    for (size_t i = 0; i < listed.count; i++) {
        if (strcmp(name_in(listed.items[i]), name) == 0) {
            char *path = format_text("%s", listed.items[i]);

            *LIST_ADD(candidates) = path;
        }
    }
    path_list_free(&listed);
    return candidates;
}

static bool check_owner(const struct watch *watch, const struct core_file *core,
                        struct diagnostics *problems)
{
    uint64_t pid = watch->process.pid;
    /* A debugger outside a container knows the process by another pid. */
    bool has_other_pid = watch->local_pid != 0 && core->pid != 0 && core->pid != pid;

    if (pid != core->region_pid || has_other_pid)
        return fail_with(problems, "it is the region of another process, %" PRIu64, pid);
    /* The file is named just after the recording starts. */
    return kymo_uptime_to_ns(watch->view.header->started.uptime) <= core->region_ns ||
           fail_with(problems, "it is the region of a later recording");
}

/* Returns false, without an error, if there is no such file. */
static bool watch_candidate(struct watch *watch, const char *path, const struct core_file *core,
                            struct diagnostics *problems)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno != ENOENT && fail_with(problems, "cannot open: %s", strerror(errno));
    /* The path comes from the core, and opening a pipe or a device can block or act. */
    if (!S_ISREG(status.st_mode))
        return fail_with(problems, "it is not a regular file");
    return watch_open(watch, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), path,
                      problems) &&
           check_owner(watch, core, problems);
}

/* Returns NULL on success, or else the reason, which the caller frees. */
static char *watch_region_file(struct watch *watch, const struct core_file *core,
                               const char *core_path)
{
    path_list candidates = candidate_paths(core, core_path);
    char *refused = NULL;

    for (size_t i = 0; i < candidates.count && watch->path == NULL; i++) {
        struct diagnostics problems = {0};

        if (!watch_candidate(watch, candidates.items[i], core, &problems))
            watch_close(watch);
        if (problems.error != NULL && refused == NULL)
            refused = format_text("as for its file %s, %s", candidates.items[i], problems.error);
        diagnostics_free(&problems);
    }
    path_list_free(&candidates);
    if (watch->path != NULL) {
        free(refused);
        return NULL;
    }
    return refused != NULL ? refused
                           : format_text("its file %s is gone; a copy of that name would be found "
                                         "beside the core or in KYMO_DIR",
                                         core->region_path);
}

static void freeze_region_file(const struct watch *watch, const struct core_file *core,
                               struct kymo_region_view *frozen, struct diagnostics *diagnostics)
{
    watch_freeze(watch, false, frozen);

    bool lives = is_live_ending((enum kymo_ending)frozen->header->ending);

    if (lives || core->death.signal == 0)
        warn_user(diagnostics,
                  "the process %s after the core was taken, and the figures are those of %s as of "
                  "now",
                  lives ? "still lives" : "may have gone on", watch->path);
}

static bool freeze_region(const struct core_file *core, const char *path,
                          const struct firmware_layout *layout, struct note_list *notes,
                          struct kymo_region_view *frozen, struct diagnostics *diagnostics)
{
    uint64_t pid = core->region_path != NULL ? core->region_pid : core->pid;
    struct found_region found = search_for_region(core->file, pid, diagnostics);
    bool is_own =
        found.kind >= REGION_SAVED && found.is_consistent && found.header.process.pid == pid;

    if (core->region_path != NULL && !(is_own && found.kind >= REGION_LIVE)) {
        struct watch watch = {0};
        char *reason = watch_region_file(&watch, core, path);

        if (reason == NULL) {
            freeze_region_file(&watch, core, frozen, diagnostics);
            watch_close(&watch);
            return true;
        }
        if (is_own)
            warn_user(diagnostics, "the core leaves out the region, and %s", reason);
        else
            fail_with(diagnostics, "the core leaves out the region, and %s", reason);
        free(reason);
    } else if (found.kind <= REGION_UNSTARTED && core->is_truncated) {
        fail_with(diagnostics, "the core is cut short, and what is left of it holds no recording");
    } else if (found.kind == REGION_NONE) {
        fail_with(diagnostics,
                  "the core has no region and names no region file, so its program had "
                  "not called kymo_start");
    }
    if (!freeze_found_region(core->file, &found,
                             core->death.signal != 0 ? KYMO_ENDING_DEAD : KYMO_ENDINGS, frozen,
                             diagnostics))
        return false;
    note_stack_in_image(core->file, &found, frozen, layout, notes);
    return true;
}

static void warn_of_crash(const struct core_death *death, struct diagnostics *diagnostics)
{
    const char *name = sigabbrev_np((int)death->signal);

    if (death->code > 0)
        warn_user(diagnostics, "the core is of a crash: SIG%s at 0x%" PRIx64 " in thread %" PRIu32,
                  name, death->address, death->thread);
    else
        warn_user(diagnostics, "the core is of a crash: SIG%s in thread %" PRIu32, name,
                  death->thread);
}

/* Returns false if the core has a crash that cannot be stored in the region's copy. */
static bool add_crash(const struct kymo_region_view *frozen, const struct core_file *core,
                      struct diagnostics *diagnostics)
{
    bool has_crash = frozen->crash != NULL && frozen->crash->signal != 0;

    if (has_crash && core->death.signal == 0 && core->pid != 0)
        warn_user(diagnostics, "the process had got a fatal signal, but had not died of it when "
                               "the core was taken");
    if (has_crash || core->death.signal == 0)
        return true;
    /* A process that still runs has survived the signal at which a debugger took the core. */
    if (frozen->crash == NULL || frozen->header->ending == KYMO_ENDING_WATCHED)
        return false;
    note_crash_from_core(frozen, core);
    return true;
}

struct blob read_core(struct blob file, const char *path, const struct firmware_layout *layout,
                      struct diagnostics *diagnostics)
{
    struct note_list notes = {0};
    struct core_file core;
    struct kymo_region_view frozen;
    struct blob stream = {-1, 0};

    core_file_open(&core, file);

    bool is_crash_stored = core.death.signal == 0;

    if (freeze_region(&core, path, layout, &notes, &frozen, diagnostics)) {
        is_crash_stored = add_crash(&frozen, &core, diagnostics);
        if (core.is_truncated)
            warn_damage(diagnostics, "byte %" PRIu64 ": the core is cut short", file.size);
        stream = frozen_stream_end(frozen_stream_begin(&frozen, diagnostics), &notes);
        note_list_free(&notes);
        free(frozen.header);
    }
    if (!is_crash_stored)
        warn_of_crash(&core.death, diagnostics);
    core_file_close(&core);
    return stream;
}
