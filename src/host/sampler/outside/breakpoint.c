#include "host/sampler/outside/breakpoint.h"

#include "host/proc/processes.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The registers that a hit has, and their order in it. */
#ifdef __x86_64__
#define REGISTER_MASK 0xbdu
#define INSTRUCTION_BYTES sizeof(long)
enum {
    NUMBER,
    FOURTH,
    THIRD,
    SECOND,
    FIRST,
    STACK,
    REGISTERS
};
#else
#define REGISTER_MASK 0x8000010fu
#define INSTRUCTION_BYTES HW_BREAKPOINT_LEN_4
enum {
    FIRST,
    SECOND,
    THIRD,
    FOURTH,
    NUMBER,
    STACK,
    REGISTERS
};
#endif

struct hit_record {
    struct perf_event_header header;
    uint64_t ns;
    uint64_t abi;
    uint64_t registers[REGISTERS];
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static bool open_breakpoint(struct breakpoint *point, pid_t thread, uint64_t address)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof attributes,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = INSTRUCTION_BYTES,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER,
        .sample_regs_user = REGISTER_MASK,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int event =
        (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
    void *control = mmap(NULL, 2 * page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

    if (control != MAP_FAILED)
        *point = (struct breakpoint){control, .event = event};
    else if (event >= 0)
        close(event);
    return control != MAP_FAILED;
}

bool breakpoint_arm(struct breakpoint *point, pid_t thread, uint64_t address, uint32_t hits)
{
    if (point->hits_left != 0 && point->hits_allowed >= hits)
        return true;
    /* On recent kernels, one that has used up its hits can be enabled again but notes no more. */
    breakpoint_close(point);
    if (!open_breakpoint(point, thread, address) ||
        ioctl(point->event, PERF_EVENT_IOC_REFRESH, hits) != 0)
        return false;
    point->hits_left = point->hits_allowed = hits;
    return true;
}

bool breakpoint_take(struct breakpoint *point, struct hit *hit)
{
    struct perf_event_mmap_page *control = point->control;
    struct hit_record record = {0};

    /* Partner: the kernel's store of the head, after the record. */
    while (control != NULL && record.header.type != PERF_RECORD_SAMPLE &&
           control->data_tail < __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE)) {
        const uint64_t *words = (const void *)((const uint8_t *)control + control->data_offset);
        uint64_t copy[sizeof record / 8];

        for (size_t i = 0; i < COUNT_OF(copy); i++)
            copy[i] = words[(control->data_tail / 8 + i) % (control->data_size / 8)];
        memcpy(&record, copy, sizeof record);
        __atomic_store_n(&control->data_tail, control->data_tail + record.header.size,
                         __ATOMIC_RELEASE);
    }
    if (record.header.type != PERF_RECORD_SAMPLE)
        return false;

    const uint64_t *values = record.registers;

    point->hits_left -= point->hits_left != 0;
    *hit = (struct hit){record.ns,
                        {(long)values[NUMBER],
                         {values[FIRST], values[SECOND], values[THIRD]},
                         .stack_pointer = values[STACK]},
                        values[FOURTH]};
    return true;
}

void breakpoint_close(struct breakpoint *point)
{
    if (point->control != NULL) {
        munmap(point->control, 2 * page_size());
        close(point->event);
    }
    *point = (struct breakpoint){0};
}

__attribute__((noinline)) static void do_nothing(void)
{
    __asm__ volatile("");
}

/* Some hypervisors accept a breakpoint and never fire it, which would look like a hang. */
bool has_breakpoints(void)
{
    struct breakpoint point = {0};
    bool is_armed = breakpoint_arm(&point, 0, (uintptr_t)do_nothing, 1);

    do_nothing();

    bool has_fired = is_armed && breakpoint_take(&point, &(struct hit){0});

    breakpoint_close(&point);
    return has_fired;
}
