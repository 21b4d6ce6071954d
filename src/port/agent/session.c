/* Starting the recorder in a slot of the pool: in a new program, and in a forked child. */
#include "session.h"

#include "agent.h"
#include "core/ring.h"
#include "core/threads.h"
#include "format/environment.h"
#include "format/process_text.h"
#include "handover.h"
#include "lines.h"
#include "rings.h"
#include "settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Enough for about 13,000 iterations of a loop. */
#define FLIGHT_RING_ITEMS 65536u

/* The kernel maps nothing else this near the top of the first stack. */
#define STACK_GAP_BYTES (128u << 20)

struct kymo_pool_slot *kymo_own_slot;
uintptr_t kymo_first_stack_limit;

static bool may_call;
static struct kymo_ring_plan plan;
static struct kymo_process_identity process = {.architecture = KYMO_ARCHITECTURE,
                                               .platform = "linux"};
static uint32_t parent;
static uint32_t classes;
static uint8_t *sums;

/* Whether a child that found no slot may try again, and the pool's departures at its last try. */
static bool wants_slot;
static uint32_t departures_seen;
/* Set once such a child has waited without a slot, and the pool has counted it. */
static uint32_t is_missed;

static bool has_stopped;

static uint64_t setting(enum kymo_run_setting which)
{
    return kymo_command.settings[which];
}

bool kymo_may_call_kernel(void)
{
    return kymo_load(&may_call);
}

void kymo_note_filter(void)
{
    /* Partner: kymo_may_call_kernel, in a thread that crashes. */
    kymo_store(&may_call, false);
}

bool kymo_is_recording(void)
{
    return kymo_running() != NULL;
}

/* Starts recording in a slot whose region is formatted and has the names. */
static void start_in_slot(struct kymo_pool_slot *slot)
{
    struct kymo_recorder *recorder = kymo_registry();
    struct kymo_region_header *header = recorder->view.header;

    kymo_assign_rings(recorder, &plan);
    header->process = process;
    header->counter_kind = kymo_counter.is_cycles ? KYMO_COUNTER_CYCLES : KYMO_COUNTER_MONOTONIC_NS;
    header->counter_shift = kymo_counter.shift;
    sums = (uint8_t *)header + kymo_pool_aligned(recorder->view.size);
    kymo_own_slot = slot;
    slot->pid = (uint32_t)process.pid;
    slot->parent = parent;
    slot->classes = classes;
    kymo_recorder_start(kymo_counter.frequency);
    /* A first mark, so that even a recording with no events says when it began. */
    kymo_ring_write(recorder, NULL, 0, NULL);
    /* Partner of both: find_new_slot in the command. */
    kymo_store_release(&slot->state, KYMO_SLOT_READY);
    kymo_port_add(&kymo_pool->arrivals, 1);
}

struct own_stat {
    uint32_t pid;
    uint64_t program_mark;
};

static void take_stat(char *line, void *context)
{
    struct own_stat *own = context;
    const char *name = strchr(line, '(');
    const char *name_end = strrchr(line, ')');

    if (name == NULL || name_end == NULL || name_end < name)
        return;
    own->pid = (uint32_t)kymo_take_decimal(&(const char *){line});
    own->program_mark = kymo_program_mark(line);
    kymo_learn_first_thread(name + 1, (size_t)(name_end - name - 1));
    parent = (uint32_t)kymo_stat_number(line, KYMO_STAT_PARENT);
}

static void take_clock_offset(char *line, void *unused)
{
    (void)unused;
    if (kymo_status_value(line, "monotonic") != NULL)
        process.clock_offset_ns = kymo_parse_clock_offsets(line).monotonic;
}

static void plan_rings(void)
{
    uint64_t online = setting(KYMO_RUN_ONLINE_PROCESSORS);

    if (!may_call ||
        syscall(SYS_sched_getaffinity, 0, sizeof plan.processors, &plan.processors) < 0) {
        for (size_t id = 0; id < online && id < KYMO_PROCESSOR_IDS; id++)
            CPU_SET(id, &plan.processors);
    }
    kymo_plan_rings_for(&plan, (long)online);
    /* Without rseq a thread may change rings at any event, so all must share one exact clock. */
    kymo_set_counter(plan.rseq_rings != 0 ? setting(KYMO_RUN_CYCLE_FREQUENCY) : 0);
}

/* Maps the recorder, followed by its tables and then the private copy of its names. */
static struct kymo_recorder *map_private_memory(const struct kymo_capacity *capacity)
{
    size_t front = sizeof(struct kymo_recorder) + kymo_tables_size(capacity);
    long memory = syscall(SYS_mmap, NULL, front + capacity->region.catalog_bytes,
                          PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

    if (memory == -1)
        return NULL;
    kymo_keep_names_in((uint8_t *)memory + front);
    return (struct kymo_recorder *)memory;
}

static void prepare_process(void)
{
    struct rlimit stack;
    /* The program's path is the last thing on the first stack. */
    const char *path = (const char *)getauxval(AT_EXECFN);
    uintptr_t page = getauxval(AT_PAGESZ);

    /* The child of a bare clone runs no handler. It finds no recorder, and is left unwatched. */
    syscall(SYS_madvise, &kymo_running_page, sizeof kymo_running_page, MADV_WIPEONFORK);
    /* Under Yama, the watcher could otherwise read only its own descendants. */
    if (setting(KYMO_RUN_SUPERVISED_PID) != 0)
        syscall(SYS_prctl, PR_SET_PTRACER, setting(KYMO_RUN_WATCHER), 0L, 0L, 0L);
    if (path == NULL || syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &stack) != 0)
        return;
    kymo_first_stack_limit = (((uintptr_t)path + strlen(path)) / page + 2) * page -
                             (stack.rlim_cur < STACK_GAP_BYTES ? stack.rlim_cur : STACK_GAP_BYTES);
}

static bool start_in_new_pool(const struct kymo_config *settings)
{
    struct own_stat own = {0};
    struct kymo_config chosen = *settings;

    if (!kymo_each_line("/proc/self/stat", take_stat, &own))
        return false;
    plan_rings();

    bool is_valid =
        kymo_parse_ring_items(secure_getenv(KYMO_RING_ITEMS_VARIABLE), &chosen.ring_items);

    if (chosen.ring_items == 0 && setting(KYMO_RUN_LARGE_RINGS) == 0)
        chosen.ring_items = FLIGHT_RING_ITEMS;

    struct kymo_capacity capacity = kymo_capacity_for(&chosen, kymo_planned_rings(&plan), NULL);
    uint64_t sums_offset = kymo_pool_aligned(kymo_region_size(&capacity.region));
    uint64_t slot_size = sums_offset + kymo_pool_aligned(kymo_sums_size(setting(KYMO_RUN_CLASSES)));
    struct kymo_recorder *recorder = map_private_memory(&capacity);
    struct kymo_pool_slot *slot;
    uint8_t *memory;

    if (recorder == NULL || !kymo_map_pool(slot_size, may_call) ||
        (slot = kymo_claim_slot(&memory)) == NULL ||
        !kymo_recorder_init(recorder, recorder + 1, memory, &capacity))
        return false;
    kymo_pool->first_pid = own.pid;
    kymo_pool->slot_size = slot_size;
    kymo_pool->sums_offset = sums_offset;
    kymo_pool->program_mark = own.program_mark;
    kymo_pool->has_bad_ring_items = !is_valid;
    process.pid = kymo_thread_id();
    strncpy(process.name, program_invocation_short_name, sizeof process.name - 1);
    kymo_each_line(KYMO_CLOCK_OFFSETS_PATH, take_clock_offset, NULL);
    if (may_call)
        prepare_process();
    kymo_recorder_install(recorder);
    kymo_note_first_modules();
    start_in_slot(slot);
    return true;
}

bool kymo_start_for_agent(const struct kymo_config *settings)
{
    if (!kymo_find_command() || kymo_thread_id() == 0)
        return false;
    may_call = !kymo_is_confined();
    if (start_in_new_pool(settings))
        return true;
    /* The process may be too short-lived for the command to notice that it has no agent. */
    if (may_call)
        kymo_send_to_command(-1, KYMO_AGENT_POOL);
    return false;
}

static void look_for_slot(void)
{
    struct kymo_recorder *recorder = kymo_registry();
    const struct kymo_region_shape shape = recorder->view.shape;
    uint8_t *memory;

    departures_seen = kymo_load(&kymo_pool->departures);

    struct kymo_pool_slot *slot = kymo_claim_slot(&memory);

    wants_slot = slot == NULL;
    if (slot == NULL)
        return;
    kymo_region_format(&recorder->view, memory, &shape);
    kymo_restore_names();
    start_in_slot(slot);
}

void kymo_before_fork(void)
{
    /* Partner: pool_is_spent in the command, which waits for the child even if this one ends. */
    kymo_port_add(&kymo_pool->forks, 1);
}

void kymo_start_in_child(void)
{
    kymo_recorder_stop();
    kymo_become_main_thread();
    kymo_inherit_names();
    kymo_unlock_rings(kymo_registry());
    parent = (uint32_t)process.pid;
    process.pid = kymo_thread_id();
    is_missed = 0;
    if (!has_stopped)
        look_for_slot();
    kymo_port_add(&kymo_pool->children, 1);
}

bool kymo_can_record(void)
{
    if (kymo_load(&wants_slot) && kymo_load(&kymo_pool->departures) != departures_seen &&
        kymo_try_lock_names(false)) {
        if (wants_slot)
            look_for_slot();
        kymo_unlock_names();
    }
    /* Partners: the other threads here, and tree_admit_slots in the command. */
    if (kymo_load(&wants_slot) && kymo_load(&is_missed) == 0 && kymo_port_swap(&is_missed, 0, 1))
        kymo_port_add(&kymo_pool->slotless, 1);
    return kymo_is_recording();
}

void kymo_stop_recording(void)
{
    has_stopped = true;
    kymo_store(&wants_slot, false);
    if (!kymo_is_recording())
        return;
    /* Partner: has_stopped in the command. */
    kymo_store(&kymo_own_slot->has_stopped, 1);
    /* A run that is open now would otherwise seem to last for ever. */
    kymo_record_clean_end();
    kymo_recorder_stop();
}

void kymo_release_slot(void)
{
    kymo_stop_recording();
    kymo_unmap_slots();
}

void kymo_limit_address_space(pid_t pid, uint64_t bytes)
{
    if (pid == 0 || (uint64_t)pid == process.pid)
        kymo_shrink_pool(bytes);
}

void kymo_share_sums(enum kymo_event_class event_class)
{
    classes |= 1u << event_class & (uint32_t)setting(KYMO_RUN_CLASSES);
    if (kymo_is_recording())
        kymo_own_slot->classes = classes;
}

void *kymo_sums_of(enum kymo_event_class event_class)
{
    return kymo_is_recording() && (classes >> event_class & 1) != 0
               ? sums + kymo_sums_place(event_class)
               : NULL;
}

void kymo_register_agent_thread(void)
{
    kymo_register_thread(kymo_running());
}

void kymo_count_missing_executor(void)
{
    kymo_count_shortfall(kymo_registry(), KYMO_SHORT_OF_EXECUTORS);
}

void kymo_port_first_hook(void)
{
}

/* A write that finds even the last ring taken goes to this one, which nothing reads. */
void kymo_lock_last_ring(struct kymo_claim *claim)
{
    static KYMO_THREAD_LOCAL struct {
        struct kymo_ring ring;
        uint32_t items[3 * 2 * KYMO_UNTRUSTED_ITEMS];
    } discarded;

    /* Partner: kymo_unlock_last_ring. */
    if (kymo_port_swap(claim->hold.lock, 0, 1))
        return;
    kymo_port_add(&kymo_own_slot->dropped_writes, 1);
    discarded.ring.head = 0;
    claim->ring = &discarded.ring;
    claim->items = discarded.items;
    claim->hold.lock = NULL;
}

void kymo_unlock_last_ring(const struct kymo_claim *claim)
{
    if (claim->hold.lock != NULL)
        kymo_store_release(claim->hold.lock, 0);
}
