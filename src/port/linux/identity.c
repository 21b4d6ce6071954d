#include "identity.h"

#include "format/process_text.h"
#include "rings.h"
#include "safe_text.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static void copy_text(char *target, size_t size, const char *text)
{
    memcpy(target, text, strnlen(text, size - 1));
}

void kymo_describe_process(struct kymo_process_identity *process)
{
    /* Static, since a signal handler may have little stack. */
    static struct utsname system;
    static char text[1024];
    static char name[sizeof process->name];
    struct stat pid_namespace;

    *process = (struct kymo_process_identity){.pid = (uint64_t)getpid(), .platform = "linux"};
    /* Kept for forked children, since a server may write its title over its arguments. */
    if (name[0] == '\0')
        copy_text(name, sizeof name, program_invocation_short_name);
    memcpy(process->name, name, sizeof name);
    if (uname(&system) == 0)
        copy_text(process->architecture, sizeof process->architecture, system.machine);
    kymo_read_small_file(KYMO_CLOCK_OFFSETS_PATH, text, sizeof text);

    struct kymo_clock_offsets offsets = kymo_parse_clock_offsets(text);

    process->clock_offset_ns = offsets.monotonic;
    kymo_read_small_file("/proc/self/stat", text, sizeof text);
    process->start_time = kymo_start_time(text, offsets);
    if (kymo_read_small_file(KYMO_BOOT_ID_PATH, text, sizeof text))
        kymo_parse_boot_id(text, process->boot_id);
    if (stat("/proc/self/ns/pid", &pid_namespace) == 0)
        process->pid_namespace = pid_namespace.st_ino;
}

void kymo_port_identify(struct kymo_context *context)
{
    context->thread = (uint32_t)syscall(SYS_gettid);
    if (context->name[0] == '\0')
        prctl(PR_GET_NAME, context->name);
}

void kymo_plan_rings(struct kymo_ring_plan *plan)
{
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    cpu_set_t of_process;

    *plan = (struct kymo_ring_plan){0};
    if (sched_getaffinity(0, sizeof plan->processors, &plan->processors) != 0) {
        for (size_t id = 0; (long)id < online && id < KYMO_PROCESSOR_IDS; id++)
            CPU_SET(id, &plan->processors);
    }
    if (sched_getaffinity(getpid(), sizeof of_process, &of_process) == 0)
        CPU_OR(&plan->processors, &plan->processors, &of_process);
    kymo_plan_rings_for(plan, online);
}
