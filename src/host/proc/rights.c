#include "host/proc/rights.h"

#include "host/proc/processes.h"
#include "host/proc/thread_state.h"
#include "host/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARANOID_FOR_OWNERS 2

static long read_setting(const char *name)
{
    char *path = format_text("../sys/kernel/%s", name);
    char *text = read_own_proc(path);
    long value = strtol(text, NULL, 10);

    free(text);
    free(path);
    return value;
}

static char *why_refused(pid_t pid, const char *memory)
{
    char *status = read_proc(pid, "status");
    const char *line = strstr(status, "\nUid:");
    uid_t owner = line != NULL ? (uid_t)strtoul(line + strlen("\nUid:"), NULL, 10) : geteuid();
    const struct passwd *user = getpwuid(owner);
    long scope = read_setting("yama/ptrace_scope");
    struct stat file = {0};

    free(status);
    stat(memory, &file);
    if (geteuid() != 0 && owner != geteuid())
        return format_text("it belongs to user %u (%s); run kymo as that user or as root", owner,
                           user != NULL ? user->pw_name : "no name");
    if (geteuid() != 0 && file.st_uid != geteuid())
        return copy_text("it changed its user or made itself undumpable, so only root may read it");
    if (scope > (geteuid() != 0 ? 0 : 2))
        return format_text("Yama forbids it, as kernel.yama.ptrace_scope is %ld%s", scope,
                           scope < 3 ? "; run kymo as root" : "");
    return copy_text("a container's profile or a security module forbids it; kymo needs "
                     "CAP_SYS_PTRACE, as from docker run --cap-add SYS_PTRACE");
}

/* Returns the class and the machine of an ELF file as one number, or 0. */
static uint32_t read_program(const char *path, bool *is_go)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = file >= 0 && elf_version(EV_CURRENT) ? elf_begin(file, ELF_C_READ, NULL) : NULL;
    GElf_Ehdr header = {0};
    GElf_Shdr section;
    size_t names = 0;

    gelf_getehdr(elf, &header);
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each)) != NULL;) {
        const char *name =
            gelf_getshdr(each, &section) != NULL ? elf_strptr(elf, names, section.sh_name) : NULL;

        *is_go |= name != NULL && strcmp(name, ".go.buildinfo") == 0;
    }
    elf_end(elf);
    if (file >= 0)
        close(file);
    return (uint32_t)header.e_ident[EI_CLASS] << 16 | header.e_machine;
}

static char *why_unsuitable(pid_t pid)
{
    char *path = format_text("/proc/%d/exe", pid);
    bool is_go = false;
    uint32_t kind = read_program(path, &is_go);

    free(path);
    if (is_go)
        return copy_text("it is a Go program, whose threads take turns at waiting and whose "
                         "goroutines hold no loop up; Go's own execution tracer suits it");
    return kind != 0 && kind != read_program("/proc/self/exe", &is_go)
               ? copy_text("it is for another processor than kymo")
               : NULL;
}

char *why_not_observable(pid_t pid)
{
    char *path = format_text("/proc/%d/mem", pid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    bool is_refused = memory < 0 && (errno == EACCES || errno == EPERM);
    char *reason = is_refused ? why_refused(pid, path) : why_unsuitable(pid);

    if (memory >= 0)
        close(memory);
    free(path);
    return reason;
}

char *why_no_perf_events(void)
{
    long level = read_setting("perf_event_paranoid");

    return level > PARANOID_FOR_OWNERS && geteuid() != 0
               ? format_text("kernel.perf_event_paranoid is %ld", level)
               : copy_text("a container's profile or the machine refuses perf breakpoints");
}
