#include "region_folder.h"

#include "format/region_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Empty for the default. */
static struct kymo_text chosen;

void kymo_choose_folder(void)
{
    const char *folder = secure_getenv("KYMO_DIR");

    kymo_text_set(&chosen, "");
    if (folder == NULL || folder[0] == '\0')
        return;
    kymo_text_set_absolute(&chosen, folder);
    /* "link/" and "link/." would follow the link. */
    while (chosen.length > 1 && (chosen.bytes[chosen.length - 1] == '/' ||
                                 strcmp(chosen.bytes + chosen.length - 2, "/.") == 0))
        chosen.bytes[--chosen.length] = '\0';
}

/* Whether the folder is like /tmp: root's, writable by all, and sticky. */
static bool is_for_all_users(const struct stat *status)
{
    return status->st_uid == 0 && (status->st_mode & (S_ISVTX | S_IWOTH)) == (S_ISVTX | S_IWOTH);
}

/* The checks are of the open folder, so nothing can take its place after them. */
static int open_own_folder(int parent, const char *name, bool *is_private, const char **problem)
{
    int made = mkdirat(parent, name, 0700) == 0 ? 0 : errno;
    struct stat status;

    /* The umask may have taken bits away. */
    if (made == 0)
        fchmodat(parent, name, 0700, 0);

    int folder = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (folder < 0 || fstat(folder, &status) != 0) {
        *problem = kymo_error_text(made != 0 && made != EEXIST ? made : errno);
    } else if (S_ISLNK(status.st_mode)) {
        *problem = "it is a link";
    } else if (!S_ISDIR(status.st_mode)) {
        *problem = "it is not a folder";
    } else if (status.st_uid != geteuid() && !is_for_all_users(&status)) {
        *problem = "it belongs to another user";
    } else {
        *is_private = (status.st_mode & 077) == 0;
        return folder;
    }
    if (folder >= 0)
        close(folder);
    return -1;
}

/* Returns the name that it added. */
static const char *add_users_folder(struct kymo_text *path)
{
    size_t length = path->length;

    kymo_text_add(path, "/" KYMO_FOLDER_PREFIX);
    kymo_text_add_number(path, geteuid());
    return path->bytes + length + (length < path->length);
}

int kymo_open_folder(struct kymo_text *path, const char **problem)
{
    bool is_private = false;
    int parent = AT_FDCWD;

    kymo_text_set(path, chosen.length != 0 ? chosen.bytes : KYMO_DEFAULT_PARENT);
    if (chosen.length != 0) {
        parent = open_own_folder(AT_FDCWD, path->bytes, &is_private, problem);
        if (parent < 0 || is_private)
            return parent;
    }

    const char *name = add_users_folder(path);
    int folder = open_own_folder(parent, parent >= 0 ? name : path->bytes, &is_private, problem);

    if (parent >= 0)
        close(parent);
    if (folder < 0 || is_private)
        return folder;
    close(folder);
    *problem = "other users can enter it";
    return -1;
}
