/* Finds out beforehand whether a program can be watched, so that kymo can say why not. */
#include "host/run/preload.h"

#include "host/util/files.h"
#include "host/util/seccomp.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's limits on nested scripts and on the length of a #! line. */
#define INTERPRETERS_MAX 4
#define FIRST_LINE_MAX 256

struct program {
    bool is_elf;
    unsigned elf_class;
    unsigned machine;
    bool has_loader;
    /* The dynamic loader has no PT_INTERP either, but unlike a static program it has a soname. */
    bool has_soname;
};

static char *search_path(const char *command)
{
    const char *folders = getenv("PATH");

    if (strchr(command, '/') != NULL)
        return format_text("%s", command);
    for (folders = folders != NULL ? folders : "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        char *path = format_text("%.*s%s%s", length, folders, length != 0 ? "/" : "", command);
        struct stat status;

        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
        free(path);
        folders += length;
        if (*folders == '\0')
            return NULL;
    }
}

static int open_program(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Returns NULL unless the file is a script. */
static char *interpreter_of(const char *path)
{
    char line[FIRST_LINE_MAX + 1] = "";
    int file = open_program(path);

    if (file >= 0) {
        read_at(file, line, FIRST_LINE_MAX, 0);
        close(file);
    }
    if (strncmp(line, "#!", 2) != 0)
        return NULL;

    const char *name = line + 2 + strspn(line + 2, " \t");

    return format_text("%.*s", (int)strcspn(name, " \t\n"), name);
}

static bool has_soname(Elf *elf, const GElf_Phdr *segment)
{
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_DYN);
    GElf_Dyn entry;

    for (int i = 0; data != NULL && gelf_getdyn(data, i, &entry) != NULL; i++) {
        if (entry.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static struct program read_program(const char *path)
{
    int file = open_program(path);
    Elf *elf = file >= 0 && elf_version(EV_CURRENT) ? elf_begin(file, ELF_C_READ, NULL) : NULL;
    struct program program = {0};
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (elf != NULL && gelf_getehdr(elf, &header) != NULL)
        program = (struct program){true, header.e_ident[EI_CLASS], .machine = header.e_machine};
    for (int i = 0; program.is_elf && gelf_getphdr(elf, i, &segment) != NULL; i++) {
        program.has_loader |= segment.p_type == PT_INTERP;
        program.has_soname |= segment.p_type == PT_DYNAMIC && has_soname(elf, &segment);
    }
    elf_end(elf);
    if (file >= 0)
        close(file);
    return program;
}

/* Says why the kernel will set AT_SECURE for the program, or returns NULL if it will not. */
static const char *privilege_of(const char *path)
{
    struct statvfs system;
    struct stat status;

    if (stat(path, &status) != 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
        (statvfs(path, &system) == 0 && (system.f_flag & ST_NOSUID) != 0))
        return NULL;
    if ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid())
        return "is set-uid";
    if ((status.st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP) && status.st_gid != getgid())
        return "is set-gid";
    return getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0
               ? "has file capabilities"
               : NULL;
}

static bool is_foreign_program(const struct program *program)
{
    struct program own = read_program("/proc/self/exe");

    return program->is_elf && own.is_elf &&
           (program->elf_class != own.elf_class || program->machine != own.machine);
}

char *check_preload_of_file(const char *path, const char *name)
{
    struct program program = read_program(path);
    const char *privilege = privilege_of(path);

    if (program.is_elf && !program.has_loader && !program.has_soname)
        return format_text("%s is statically linked, so the agent cannot be preloaded into it",
                           name);
    if (privilege != NULL)
        return format_text("%s %s, so the loader ignores the agent; run a plain copy as the user "
                           "that it needs",
                           name, privilege);
    return is_foreign_program(&program)
               ? format_text("%s is for another processor than the agent", name)
               : NULL;
}

char *check_preload(const char *command, bool *is_foreign)
{
    char *path = search_path(command);
    char *interpreter;

    for (int i = 0; path != NULL && i < INTERPRETERS_MAX && (interpreter = interpreter_of(path));
         i++) {
        free(path);
        path = interpreter;
    }

    struct program program = path != NULL ? read_program(path) : (struct program){0};
    char *problem = path != NULL ? check_preload_of_file(path, path) : NULL;

    *is_foreign = program.has_loader && is_foreign_program(&program);
    free(path);
    return problem;
}

/* Makes each unusual call that the agent and the watcher use, with arguments that do nothing. */
static void try_system_calls(void)
{
    static const long calls[] = {
        SYS_memfd_create, SYS_ftruncate, SYS_fallocate, SYS_flock,
        SYS_madvise,      SYS_prctl,     SYS_prlimit64, SYS_sched_getaffinity,
        SYS_sigaltstack,  SYS_tgkill,    SYS_signalfd4, SYS_rt_tgsigqueueinfo,
        SYS_socket,       SYS_connect,   SYS_bind,      SYS_listen,
        SYS_accept4,      SYS_sendmsg,   SYS_recvmsg,   SYS_getsockopt,
        SYS_pidfd_open,   SYS_epoll_ctl, SYS_fsync,     SYS_fsetxattr,
    };

    for (size_t i = 0; i < COUNT_OF(calls); i++)
        syscall(calls[i], calls[i] == SYS_socket ? (long)AF_UNIX : -1L, -1L, -1L, -1L, -1L, -1L);

    /* A filter may also refuse a call without killing, and nothing can be watched without these. */
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    if (bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) != 0 ||
        listen(listener, 1) != 0 || ftruncate(memfd_create("", 0), 0) != 0)
        _exit(1);
}

bool seccomp_allows_watching(void)
{
    return survives_seccomp(try_system_calls);
}
