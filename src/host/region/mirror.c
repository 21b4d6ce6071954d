#include "host/region/mirror.h"

#include "format/handover.h"
#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/proc/rights.h"
#include "host/util/id_map.h"
#include "host/util/time_range.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#define STALL_NS (KYMO_DEFAULT_STALL_MS * UINT64_C(1000000))

static const struct kymo_region_shape shape = {
    .word_size = 8,
    .rings = 1,
    .ring_items = KYMO_RING_ITEMS_MIN,
    .catalog_bytes = 128 * MIRROR_LOOPS,
    .threads = 1,
    .executors = MIRROR_LOOPS,
    .cells = MIRROR_LOOPS,
    .holdups = {[KYMO_LONG_RUNS] = 1024, [KYMO_RECENT_STALLS] = MIRROR_LOOPS},
};

static void add_name(const struct kymo_region_view *view, enum kymo_note_kind kind, uint32_t number,
                     const char *name)
{
    uint8_t note[KYMO_NOTE_SIZE(name)];
    uint8_t *next = view->catalog + view->header->catalog_size;
    const struct kymo_name_note fields = {.number = number, .name = text_field(name)};
    size_t size = (size_t)(kymo_put_name_note(note, &fields) - note);

    note[0] = (uint8_t)kind;
    next[0] = (uint8_t)size;
    next[1] = (uint8_t)(size >> 8);
    memcpy(next + KYMO_CATALOG_LENGTH_SIZE, note, size);
    kymo_store_release(&view->header->catalog_size,
                       (uint32_t)(view->header->catalog_size + KYMO_CATALOG_LENGTH_SIZE + size));
}

static void format_mirror(void *memory, pid_t pid, const struct process_status *status)
{
    struct kymo_region_view view;
    struct utsname system = {0};
    char *boot = read_own_proc("../sys/kernel/random/boot_id");
    uint64_t now_ns = monotonic_ns();

    kymo_region_format(&view, memory, &shape);

    struct kymo_process_identity *process = &view.header->process;

    *process = (struct kymo_process_identity){(uint64_t)pid, status->start_time,
                                              pid_namespace_of(getpid()), .platform = "linux",
                                              .clock_offset_ns = own_clock_offsets().monotonic};
    uname(&system);
    kymo_parse_boot_id(boot, process->boot_id);
    memcpy(process->name, status->name, sizeof status->name);
    memcpy(process->architecture, system.machine, sizeof process->architecture - 1);
    view.header->frequency = 1000000000;
    view.header->counter_kind = KYMO_COUNTER_MONOTONIC_NS;
    view.header->started = (struct kymo_anchor){now_ns, kymo_ns_to_uptime(now_ns)};
    free(boot);
}

bool watch_from_outside(struct watch *watch, pid_t pid, struct diagnostics *diagnostics)
{
    struct process_status status = process_status(pid);
    char *reason = why_not_observable(pid);
    size_t size = (size_t)kymo_region_size(&shape);

    *watch = (struct watch){0};
    if (!status.is_alive && !status.has_other_threads)
        fail_with(diagnostics, "there is no such process");
    else if (reason != NULL)
        fail_with(diagnostics, "it cannot be watched: %s", reason);
    free(reason);
    if (diagnostics->error != NULL)
        return false;

    int file = memfd_create("kymo", MFD_CLOEXEC);
    void *memory = ftruncate(file, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;

    if (memory != MAP_FAILED) {
        format_mirror(memory, pid, &status);
        munmap(memory, size);
    }

    const struct slot_place slot = {0, size, status.program_mark, status.is_bare_fork};

    if (!watch_open_at(watch, file, &slot, "", diagnostics))
        return false;
    watch_identify(watch, &watch->view.header->process, pid);
    watch->is_mirror = mprotect(watch->mapping, size, PROT_READ | PROT_WRITE) == 0;
    return watch->is_mirror || fail_with_errno(diagnostics, "cannot map the region");
}

void mirror_set_floor(const struct watch *watch, uint64_t ns)
{
    uint32_t *floor = &watch->view.header->holdups[KYMO_LONG_RUNS].floor;

    kymo_store(floor,
               (uint32_t)earlier_of(later_of(*floor, (ns >> KYMO_FLOOR_SHIFT) + 1), UINT32_MAX));
}

/* Partner: kymo_read_committed. */
static void commit(uint32_t *version, void *copies, const void *value, size_t size)
{
    uint32_t next = *version + 1;

    kymo_fence_release();
    kymo_copy_shared((uint8_t *)copies + next % 2 * size, value, size);
    kymo_store_release(version, next);
}

struct kymo_executor_state mirror_state(const struct watch *watch, uint32_t executor)
{
    const struct kymo_executor_entry *entry = &watch->view.executors[executor];

    return entry->copies[entry->version % 2];
}

/* A loop that has ended has no mark, and its executor goes to the next of the same name. */
static uint32_t find_free_executor(const struct watch *watch, uint32_t name)
{
    for (uint32_t i = 0; i < watch->view.header->executor_count; i++) {
        struct kymo_executor_state state = mirror_state(watch, i);

        if (state.phase == KYMO_PHASE_IDLE && state.task == 0 &&
            watch->view.executors[i].pass_number == name)
            return i;
    }
    return NO_INDEX;
}

/* Threads of one name share a node. A mirror has no passes, so that field keeps the name's hash. */
static uint32_t add_executor(const struct watch *watch, const char *name, uint32_t hash,
                             uint64_t since_ns)
{
    const struct kymo_region_view *view = &watch->view;
    uint32_t index = view->header->executor_count;
    struct kymo_executor_entry *entry = &view->executors[index];
    struct kymo_executor_state state = {since_ns, .phase = KYMO_PHASE_IDLE,
                                        .node = KYMO_BUILT_IN_NODES + index};
    unsigned namesakes = 0;
    char numbered[32];

    for (uint32_t i = 0; i < index; i++) {
        namesakes += view->executors[i].pass_number == hash;
        if (view->executors[i].pass_number / 2 == hash / 2)
            state.node = mirror_state(watch, i).node;
    }
    /* The main thread is the first of the process's name, whenever it is found. */
    namesakes += hash % 2 == 0 && strcmp(name, watch->process.name) == 0;
    snprintf(numbered, sizeof numbered, "%s #%u", name, namesakes + 1);
    if (state.node == KYMO_BUILT_IN_NODES + index)
        add_name(view, KYMO_NOTE_NODE, state.node, name);
    add_name(view, KYMO_NOTE_EXECUTOR, index, namesakes == 0 ? name : numbered);
    entry->pass_number = hash;
    entry->origin = since_ns;
    commit(&entry->version, entry->copies, &state, sizeof state);
    kymo_store(&view->cells[index].tag, kymo_run_key(index, state.node) + 1);
    kymo_store_release(&view->header->executor_count, index + 1);
    return index;
}

uint32_t mirror_open_loop(const struct watch *watch, const char *name, bool is_main,
                          uint32_t own_id, uint64_t since_ns)
{
    uint32_t hash = (uint32_t)hash_bytes(0, name, strlen(name)) << 1 | is_main;
    uint32_t index = find_free_executor(watch, hash);

    if (index == NO_INDEX && watch->view.header->executor_count < MIRROR_LOOPS)
        index = add_executor(watch, name, hash, since_ns);
    if (index == NO_INDEX)
        return NO_INDEX;
    kymo_store(&watch->view.executors[index].owner, own_id + 1);
    mirror_next_phase(watch, index, (struct mirror_bill){0}, KYMO_PHASE_IDLE, since_ns);
    return index;
}

void mirror_close_loop(const struct watch *watch, uint32_t executor)
{
    mirror_next_phase(watch, executor, (struct mirror_bill){0}, KYMO_PHASE_IDLE, monotonic_ns());
    mirror_change_phase(watch, executor, KYMO_PHASE_IDLE, 0);
}

/* Partner: kymo_read_holdup. */
static void fill_slot(struct kymo_holdup *slot, struct kymo_holdup run)
{
    run.version = slot->version + 1;
    kymo_store(&slot->version, run.version);
    kymo_fence_release();
    kymo_copy_shared(slot, &run, sizeof run);
    kymo_store_release(&slot->version, run.version + 1);
}

static void keep_long_run(const struct watch *watch, struct kymo_holdup run)
{
    const struct kymo_region_view *view = &watch->view;
    uint32_t *stalls = &view->header->holdups[KYMO_RECENT_STALLS].count;
    struct kymo_holdup *least = kymo_holdup_at(view, KYMO_LONG_RUNS, 0);

    for (uint32_t i = 1; i < shape.holdups[KYMO_LONG_RUNS] && least->ticks != 0; i++) {
        if (kymo_holdup_at(view, KYMO_LONG_RUNS, i)->ticks < least->ticks)
            least = kymo_holdup_at(view, KYMO_LONG_RUNS, i);
    }
    mirror_set_floor(watch, earlier_of(run.ticks, least->ticks));
    if (run.ticks > least->ticks)
        fill_slot(least, run);
    if (run.ticks <= STALL_NS)
        return;
    fill_slot(kymo_holdup_at(view, KYMO_RECENT_STALLS, *stalls % MIRROR_LOOPS), run);
    kymo_store_release(stalls, *stalls + 1);
}

uint64_t mirror_next_phase(const struct watch *watch, uint32_t executor, struct mirror_bill bill,
                           enum kymo_phase phase, uint64_t since_ns)
{
    struct kymo_executor_entry *entry = &watch->view.executors[executor];
    struct kymo_cell *cell = &watch->view.cells[executor];
    struct kymo_executor_state state = mirror_state(watch, executor);
    struct kymo_run_totals totals = cell->copies[cell->version % 2];
    uint64_t length_ns = earlier_by(since_ns, state.since);
    uint64_t run_ns = bill.is_long_run ? length_ns : earlier_of(bill.run_ns, length_ns);

    state.since += length_ns;
    state.idle_ticks += length_ns - run_ns;
    totals.run_ticks = state.run_ticks += run_ns;
    totals.last_run = totals.runs = state.runs += bill.runs;
    if (bill.is_long_run) {
        state.stalls += run_ns > STALL_NS;
        keep_long_run(watch, (struct kymo_holdup){0, cell->tag - 1, run_ns,
                                                  .end_uptime = kymo_ns_to_uptime(state.since)});
    }
    if (bill.is_long_run && run_ns > totals.max_run_ticks) {
        totals.max_run_ticks = run_ns;
        totals.max_run_end_uptime = kymo_ns_to_uptime(state.since);
    }
    state.phase = phase;
    state.task = phase == KYMO_PHASE_RUNNING ? 0 : KYMO_LIKELY_LOOP;
    commit(&cell->version, cell->copies, &totals, sizeof totals);
    commit(&entry->version, entry->copies, &state, sizeof state);
    return run_ns;
}

void mirror_change_phase(const struct watch *watch, uint32_t executor, enum kymo_phase phase,
                         uint64_t mark)
{
    struct kymo_executor_entry *entry = &watch->view.executors[executor];
    struct kymo_executor_state state = mirror_state(watch, executor);

    state.phase = phase;
    state.task = mark;
    commit(&entry->version, entry->copies, &state, sizeof state);
}
