/* Starting and stopping: the memory of the region, and who the process is. */
#include "core/ring.h"
#include "modules.h"
#include "rings.h"
#include "settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The recorder sits in front of its region, in the same mapping. */
#define RECORDER_ROOM ((sizeof(struct kymo_recorder) + 127) & ~(size_t)127)

static struct kymo_recorder *map_recorder(const struct kymo_region_shape *shape)
{
    size_t size = RECORDER_ROOM + (size_t)kymo_region_size(shape);
    int saved_errno = errno;
    uint8_t *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct kymo_recorder *recorder = memory != MAP_FAILED ? (struct kymo_recorder *)memory : NULL;

    if (recorder != NULL && !kymo_recorder_init(recorder, memory + RECORDER_ROOM, shape)) {
        munmap(memory, size);
        recorder = NULL;
    }
    errno = saved_errno;
    return recorder;
}

struct kymo_recorder *kymo_port_first_recorder(void)
{
    struct kymo_region_shape shape = kymo_shape_for(&(struct kymo_config){0}, 0, NULL);

    /* It only holds names and adoptions. */
    shape.cells = shape.executors;
    shape.histograms = shape.long_runs = shape.snapshots = shape.crash_bytes = 0;
    return map_recorder(&shape);
}

/* The mapping stays, since a writer may be in the middle of an event. */
static void free_ring_pages(const struct kymo_region_view *view)
{
    size_t page = (size_t)getpagesize();
    uint8_t *start = (uint8_t *)view->items + (page - (uintptr_t)view->items % page) % page;
    uint8_t *end = (uint8_t *)view->header + view->size;
    int saved_errno = errno;

    if (start < end)
        madvise(start, (size_t)(end - start), MADV_DONTNEED);
    errno = saved_errno;
}

static void copy_text(char *target, size_t size, const char *text)
{
    memset(target, 0, size);
    memcpy(target, text, strnlen(text, size - 1));
}

static void describe_process(struct kymo_process_identity *process)
{
    struct utsname system;

    process->pid = (uint64_t)getpid();
    copy_text(process->name, sizeof process->name, program_invocation_short_name);
    copy_text(process->platform, sizeof process->platform, "linux");
    if (uname(&system) == 0)
        copy_text(process->architecture, sizeof process->architecture, system.machine);
}

/* The child has a copy of the parent's region. It keeps the names and begins its own recording. */
static void begin_again_in_child(void)
{
    struct kymo_recorder *recorder = kymo_registry();
    kymo_port_hold hold;

    kymo_port_lock(&hold);
    kymo_context.thread = 0;
    kymo_context.depth = 0;
    if (recorder != NULL) {
        kymo_unlock_rings(recorder);
        /* Another thread may have been half way through kymo_start. */
        kymo_store(&recorder->superseded, 0);
        recorder->view.header->process.pid = (uint64_t)getpid();
    }
    if (kymo_running() != NULL)
        kymo_recorder_start(kymo_counter.frequency);
    kymo_port_unlock(&hold);
}

static int start_locked(const struct kymo_config *settings, const struct kymo_ring_plan *plan)
{
    struct kymo_recorder *recorder = kymo_registry();

    if (kymo_running() != NULL)
        return -EALREADY;
    /* Without rseq a thread may change rings at any event, so all must share one exact clock. */
    kymo_choose_counter(plan->rseq_rings != 0);

    struct kymo_region_shape shape = kymo_shape_for(settings, kymo_planned_rings(plan),
                                                    recorder != NULL ? &recorder->view : NULL);

    if (recorder == NULL || memcmp(&shape, &recorder->view.shape, sizeof shape) != 0 ||
        !kymo_rings_follow(recorder, plan)) {
        recorder = map_recorder(&shape);
        if (recorder == NULL)
            return -ENOMEM;
        kymo_assign_rings(recorder, plan);
        kymo_recorder_install(recorder);
    }
    describe_process(&recorder->view.header->process);
    kymo_recorder_start(kymo_counter.frequency);
    return 0;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, begin_again_in_child);
}

int kymo_start(const struct kymo_config *config)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct kymo_config settings;
    struct kymo_ring_plan plan;
    kymo_port_hold hold;
    int cancel_state;

    if (!kymo_read_settings(config, &settings))
        return -EINVAL;
    pthread_once(&once, watch_forks);
    kymo_plan_rings(&plan);

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    kymo_port_lock(&hold);

    int result = start_locked(&settings, &plan);

    kymo_port_unlock(&hold);
    pthread_setcancelstate(cancel_state, NULL);
    if (result == -ENOMEM)
        fputs("kymo: not enough memory for the rings; lower KYMO_RING_ITEMS or ring_items\n",
              stderr);
    if (result != 0)
        return result;
    kymo_scan_modules();
    /* A first mark, so that even a recording with no events says when it began. */
    kymo_ring_write(kymo_registry(), NULL, 0, NULL);
    return 0;
}

void kymo_stop(void)
{
    kymo_port_hold hold;

    kymo_port_lock(&hold);

    struct kymo_recorder *recorder = kymo_running();

    if (recorder != NULL) {
        kymo_recorder_stop();
        free_ring_pages(&recorder->view);
    }
    kymo_port_unlock(&hold);
}
