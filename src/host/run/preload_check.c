#include "host/run/preload_check.h"

#include "host/util/files.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Both are the kernel's. */
#define INTERPRETERS_MAX 4
#define FIRST_LINE_MAX 256

struct program {
    bool is_elf;
    unsigned word_class;
    unsigned machine;
    bool has_loader;
    /* A loader is itself a shared object that needs none. */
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

/* NULL unless it is a script. */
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

/* Where the kernel sets AT_SECURE. */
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
           (program->word_class != own.word_class || program->machine != own.machine);
}

char *obstacle_in(const char *path, const char *name)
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

char *find_obstacle(const char *command, bool *is_foreign)
{
    char *path = search_path(command);
    char *interpreter;

    for (int i = 0; path != NULL && i < INTERPRETERS_MAX && (interpreter = interpreter_of(path));
         i++) {
        free(path);
        path = interpreter;
    }

    struct program program = path != NULL ? read_program(path) : (struct program){0};
    char *obstacle = path != NULL ? obstacle_in(path, path) : NULL;

    *is_foreign = program.has_loader && is_foreign_program(&program);
    free(path);
    return obstacle;
}
