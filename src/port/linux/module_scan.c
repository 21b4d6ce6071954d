/* How the library looks for modules: through /proc, while other threads may be unloading them. */
#include "core/recorder.h"
#include "identity.h"
#include "modules.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int pipe_ends[2];

/* Through a pipe, a bad address is an error and not a crash. */
static bool peek(uintptr_t address, void *out, size_t size)
{
    long written = syscall(SYS_write, pipe_ends[1], address, size);

    return written > 0 && syscall(SYS_read, pipe_ends[0], out, written) == (long)size;
}

void kymo_scan_modules(void)
{
    kymo_port_hold hold;

    kymo_port_lock(&hold);
    /* The start, each save and a crash all come here. */
    kymo_note_wall_clock();

    bool has_pipe = pipe2(pipe_ends, O_CLOEXEC | O_NONBLOCK) == 0;

    if (!has_pipe || !kymo_note_mapped_modules(&(struct kymo_module_reader){peek, true}))
        kymo_count_shortfall(kymo_registry(), KYMO_SHORT_OF_MODULES);
    if (has_pipe) {
        syscall(SYS_close, pipe_ends[0]);
        syscall(SYS_close, pipe_ends[1]);
    }
    kymo_port_unlock(&hold);
}

bool kymo_look_for_module(const struct kymo_loaded_object *object)
{
    kymo_port_hold hold;

    kymo_scan_modules();
    /*
     * If the scan failed, as with no free descriptor, this keeps new code from getting an old name.
     */
    kymo_port_lock(&hold);
    kymo_note_object(NULL, object);
    kymo_port_unlock(&hold);
    return true;
}
