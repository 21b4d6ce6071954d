/* Has the kernel copy a running thread's registers and stack, with a perf event that fires once. */
#include "host/sampler/probe.h"

#include "host/proc/processes.h"
#include "host/util/seccomp.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PERIOD_NS 100000u

/* A thread that has run this long without a sample was in the kernel. */
#define IN_KERNEL_NS 2000000u

#define BUFFER_BYTES (64u << 10)

enum {
    PC = REGISTERS_MAX,
    UNUSED
};

/* The DWARF number of each word that a perf sample has. */
#ifdef __x86_64__
#define MACHINE_NAME "x86_64"

static const uint64_t perf_register_mask = 0xff01ff;

static unsigned register_at(size_t position)
{
    static const uint8_t of_perf[] = {0, 3, 2, 1, 4, 5, 6, 7, PC, 8, 9, 10, 11, 12, 13, 14, 15};

    return position < sizeof of_perf ? of_perf[position] : UNUSED;
}
#else
#ifdef __aarch64__
#define MACHINE_NAME "aarch64"
#else
#define MACHINE_NAME NULL
#endif

static const uint64_t perf_register_mask = (UINT64_C(2) << PC) - 1;

static unsigned register_at(size_t position)
{
    return position <= PC ? (unsigned)position : UNUSED;
}
#endif

const struct machine *own_machine(void)
{
    return find_machine(MACHINE_NAME);
}

static void take_registers(struct registers *registers, const uint64_t *words, size_t count)
{
    *registers = (struct registers){0};
    for (size_t i = 0; i < count; i++) {
        unsigned number = register_at(i);

        if (number == PC)
            registers->pc = words[i];
        else if (number != UNUSED)
            set_register(registers, number, words[i]);
    }
}

struct perf_probe {
    int event;
    bool sees_kernel;
    size_t page_size;
    /* The buffer follows it. */
    struct perf_event_mmap_page *control;
};

static int open_event(pid_t thread, bool sees_kernel, enum perf_trigger trigger)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = trigger == AT_NEXT_FAULT ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = trigger == AT_NEXT_FAULT ? 1 : PERIOD_NS,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = perf_register_mask,
        .sample_stack_user = STACK_COPY_BYTES,
        .disabled = 1,
        .exclude_kernel = !sees_kernel,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };

    return (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void try_event(void)
{
    open_event(0, false, WHEN_RUNNING);
}

/* A machine's first event takes milliseconds to open, so one that never counts is kept. */
struct perf_access perf_access_open(void)
{
    if (!survives_seccomp(try_event))
        return (struct perf_access){-1, false};

    int keeper = open_event(0, true, WHEN_RUNNING);

    return (struct perf_access){keeper >= 0 ? keeper : open_event(0, false, WHEN_RUNNING),
                                keeper >= 0};
}

void perf_access_close(struct perf_access access)
{
    if (access.keeper >= 0)
        close(access.keeper);
}

struct perf_probe *perf_probe_open(struct perf_access access, struct thread_id id,
                                   enum perf_trigger trigger)
{
    int event = access.keeper >= 0 ? open_event(id.thread, access.sees_kernel, trigger) : -1;

    if (event < 0)
        return NULL;

    struct perf_probe *probe = allocate(1, sizeof *probe);

    probe->event = event;
    probe->sees_kernel = access.sees_kernel;
    probe->page_size = (size_t)sysconf(_SC_PAGESIZE);
    probe->control =
        mmap(NULL, probe->page_size + BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    /* The event turns itself off after one sample. */
    if (probe->control != MAP_FAILED && ioctl(event, PERF_EVENT_IOC_REFRESH, 1) == 0)
        return probe;
    perf_probe_close(probe);
    return NULL;
}

/* The time, the ABI, the registers, the room for the stack, the stack, and how much is filled. */
static bool parse_sample(const uint64_t *words, size_t count, struct thread_copy *copy)
{
    size_t registers = (size_t)__builtin_popcountll(perf_register_mask);
    size_t stack = 3 + registers;

    if (count <= stack || words[1] != PERF_SAMPLE_REGS_ABI_64 ||
        words[stack - 1] > STACK_COPY_BYTES || count <= stack + words[stack - 1] / 8)
        return false;

    uint64_t filled = words[stack + words[stack - 1] / 8];

    /* The kernel stamps a sample with its own clock, whatever the reader's time namespace. */
    copy->taken_ns = words[0] + (uint64_t)own_clock_offsets().monotonic;
    take_registers(&copy->registers, words + 2, registers);
    copy->stack_size = filled < words[stack - 1] ? filled : words[stack - 1];
    memcpy(copy->stack, words + stack, copy->stack_size);
    return true;
}

/* Nothing is ever consumed, so the buffer does not wrap. */
enum probe_result perf_probe_take(struct perf_probe *probe, struct thread_copy *copy)
{
    /* Partner: the kernel's store of the head, after the record. */
    uint64_t head = __atomic_load_n(&probe->control->data_head, __ATOMIC_ACQUIRE);
    const uint8_t *buffer = (const uint8_t *)probe->control + probe->page_size;
    const struct perf_event_header *record;
    uint64_t running_ns = 0;

    /* The event counts the thread's time in the kernel too, until it fires. */
    if (!probe->sees_kernel && read(probe->event, &running_ns, sizeof running_ns) > 0 &&
        running_ns > IN_KERNEL_NS)
        return PROBE_IN_KERNEL;
    for (uint64_t at = 0; at < head && head <= BUFFER_BYTES; at += record->size) {
        record = (const void *)(buffer + at);
        if (record->size < sizeof *record || record->size > head - at)
            break;
        if (record->type == PERF_RECORD_SAMPLE &&
            parse_sample((const void *)(record + 1), record->size / 8u - 1, copy))
            return PROBE_TAKEN;
    }
    return head == 0 ? PROBE_PENDING : PROBE_MISSED;
}

void perf_probe_close(struct perf_probe *probe)
{
    if (probe == NULL)
        return;
    if (probe->control != MAP_FAILED)
        munmap(probe->control, probe->page_size + BUFFER_BYTES);
    close(probe->event);
    free(probe);
}
