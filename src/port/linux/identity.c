#include "identity.h"

#include "format/process_text.h"
#include "safe_text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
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
