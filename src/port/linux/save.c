/* The calls that write the recording out when the program chooses. */
#include "modules.h"
#include "snapshot.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

/* To `path`, or if that is NULL, as a dump. */
static int write_out(const char *path, unsigned format, kymo_write_function *write, void *context)
{
    const struct kymo_recorder *recorder = kymo_running();

    if (recorder == NULL)
        return -ENODATA;

    int saved_errno = errno;
    int result = -ENOMEM;
    struct kymo_snapshot *snapshot = kymo_map_snapshot(recorder);

    if (snapshot != NULL) {
        int cancel_state;

        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        kymo_scan_modules();
        result = kymo_take_snapshot(snapshot, recorder, KYMO_ENDING_SAVED);
        if (result == 0)
            result = path != NULL
                         ? kymo_save_snapshot(snapshot, path)
                         : kymo_dump_snapshot(snapshot, format, UINT64_MAX, write, context);
        munmap(snapshot, snapshot->mapped_size);
        pthread_setcancelstate(cancel_state, NULL);
    }
    errno = saved_errno;
    return result;
}

int kymo_save(const char *path)
{
    return path != NULL && path[0] != '\0' ? write_out(path, 0, NULL, NULL) : -EINVAL;
}

int kymo_dump(unsigned format, kymo_write_function *write, void *context)
{
    return kymo_is_dump_format(format) && write != NULL ? write_out(NULL, format, write, context)
                                                        : -EINVAL;
}
