/*
 * Starting, stopping, exiting and forking.
 *
 * Names and adoptions take effect before kymo_start too, so handles are numbers, and a start with
 * new sizes copies the tables into a new region. Old regions stay mapped, as a hook may still be in
 * one. Stop and fork put another region at the same address with one mremap. The indexes from names
 * and tasks to nodes are in private memory, since no reader needs them and a fork then copies them.
 *
 * Names and adoptions that are made before kymo_start take up to 2 MiB more.
 */
#include "core/ring.h"
#include "crash.h"
#include "fiber_figures.h"
#include "handover.h"
#include "lock.h"
#include "mapping.h"
#include "modules.h"
#include "process.h"
#include "region_file.h"
#include "region_folder.h"
#include "rings.h"
#include "server.h"
#include "settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uint32_t catalog_lock;

/* These change under that lock. */
static bool is_recording;
static bool awaits_file;

static void start_recorder(struct kymo_recorder *recorder)
{
    struct kymo_region_header *header = recorder->view.header;

    header->process.pid = (uint64_t)kymo_process_id();
    header->counter_kind = kymo_counter.is_cycles ? KYMO_COUNTER_CYCLES : KYMO_COUNTER_MONOTONIC_NS;
    header->counter_shift = kymo_counter.shift;
    /* Partner: kymo_port_first_hook, by way of the running recorder. */
    kymo_store(&awaits_file, true);
    kymo_recorder_start(kymo_counter.frequency);
}

/* A child has its parent's region mapped. It keeps the names, and begins a recording of its own. */
static void leave_parents_region(void)
{
    struct kymo_recorder *recorder = kymo_registry();

    if (recorder == NULL)
        return;
    kymo_recorder_stop();
    kymo_forget_region_file();
    kymo_unlock_rings(recorder);
    /* Another thread may have been half way through kymo_start. */
    kymo_store(&recorder->superseded, 0);
    if (!kymo_renew_region(recorder)) {
        /* Nothing must reach the parent's, so the child records nothing and adds no names. */
        is_recording = false;
        recorder->view.shape.catalog_bytes = recorder->registered.catalog_size;
    }
    if (is_recording)
        start_recorder(recorder);
}

void kymo_port_lock(kymo_port_hold *hold)
{
    hold->signals = kymo_lock_word(&catalog_lock);
    hold->saved_errno = errno;
    /* Files are opened under the lock, and glibc's calls for that are cancellation points. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &hold->cancel_state);

    pid_t process = kymo_process_id();

    if (process != kymo_process_page.region_owner) {
        kymo_process_page.region_owner = process;
        leave_parents_region();
    }
}

void kymo_port_unlock(const kymo_port_hold *hold)
{
    errno = hold->saved_errno;
    kymo_unlock_word(&catalog_lock, hold->signals);
    pthread_setcancelstate(hold->cancel_state, NULL);
}

static void notice_fork(void)
{
    kymo_port_hold hold;

    /* In a new pid namespace, the child may have its parent's number. */
    catalog_lock = 0;
    kymo_wipe_process_page();
    kymo_forget_server();
    kymo_port_lock(&hold);
    kymo_port_unlock(&hold);
}

struct kymo_recorder *kymo_port_first_recorder(void)
{
    struct kymo_capacity capacity = kymo_capacity_for(&(struct kymo_config){0}, 0, NULL);

    return kymo_map_recorder(&capacity);
}

static void publish_locked(void)
{
    if (awaits_file && is_recording)
        kymo_publish_region(kymo_registry());
    /* Partner: kymo_port_first_hook. */
    kymo_store_release(&awaits_file, false);
}

/* Reserving a file takes milliseconds, and most children only call exec. */
void kymo_port_first_hook(void)
{
    kymo_port_hold hold;

    kymo_prepare_for_crash();
    if (!kymo_load_acquire(&awaits_file))
        return;
    kymo_port_lock(&hold);
    publish_locked();
    kymo_port_unlock(&hold);
}

static bool has_capacity(const struct kymo_recorder *recorder, const struct kymo_capacity *capacity)
{
    return memcmp(&capacity->region, &recorder->view.shape, sizeof capacity->region) == 0 &&
           capacity->nodes == recorder->node_capacity &&
           capacity->task_slots == recorder->task_mask + 1;
}

static int start_locked(const struct kymo_config *settings, const struct kymo_ring_plan *plan)
{
    struct kymo_recorder *recorder = kymo_registry();

    if (is_recording)
        return -EALREADY;
    /* Without rseq a thread may change rings at any event, so all must share one exact clock. */
    kymo_choose_counter(plan->rseq_rings != 0);
    kymo_choose_folder();
    kymo_find_command();

    struct kymo_capacity capacity = kymo_capacity_for(settings, kymo_planned_rings(plan), recorder);

    if (settings->ring_items == 0)
        kymo_shrink_rings(&capacity.region, kymo_region_file_budget());
    if (recorder == NULL || !has_capacity(recorder, &capacity) ||
        !kymo_rings_follow(recorder, plan)) {
        recorder = kymo_map_recorder(&capacity);
        if (recorder == NULL)
            return -ENOMEM;
        kymo_assign_rings(recorder, plan);
        kymo_recorder_install(recorder);
    } else if (!kymo_renew_region(recorder)) {
        return -ENOMEM;
    }
    if (!kymo_arm_crash_handler(recorder, settings))
        return -ENOMEM;
    is_recording = true;
    start_recorder(recorder);
    publish_locked();
    return 0;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, notice_fork);
    /* _Fork and the bare system calls run no handler. Their child's hooks find no recorder at
     * first. */
    madvise(&kymo_running_page, sizeof kymo_running_page, MADV_WIPEONFORK);
    kymo_wipe_process_page_on_fork();
}

static int start(const struct kymo_config *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct kymo_ring_plan plan;
    kymo_port_hold hold;

    pthread_once(&once, watch_forks);
    kymo_plan_rings(&plan);
    kymo_port_lock(&hold);

    int result = start_locked(settings, &plan);

    kymo_port_unlock(&hold);
    if (result != 0)
        return result;
    kymo_call_fiber_publisher();
    kymo_scan_modules();
    /* A first mark, so that even a recording with no events says when it began. */
    kymo_ring_write(kymo_registry(), NULL, 0, NULL);
    return 0;
}

int kymo_start(const struct kymo_config *config)
{
    struct kymo_config settings;
    int result = kymo_read_settings(config, &settings) ? start(&settings) : -EINVAL;

    if (result == -ENOMEM)
        fputs("kymo: not enough memory for the rings; lower KYMO_RING_ITEMS or ring_items\n",
              stderr);
    return result == 0 ? kymo_serve_as_environment_says() : result;
}

/* The ending is marked for readers, and in case the process may no longer remove the file. */
static void close_region(void)
{
    kymo_store(&kymo_registry()->view.header->ending, KYMO_ENDING_CLOSED);
    kymo_remove_region_file();
    kymo_store(&awaits_file, false);
}

void kymo_stop(void)
{
    kymo_port_hold hold;

    kymo_wait_for_crash_report();
    kymo_end_server(KYMO_ENDING_CLOSED);
    kymo_port_lock(&hold);
    if (is_recording && !kymo_is_vfork_child()) {
        is_recording = false;
        kymo_disarm_crash_handler();
        kymo_recorder_stop();
        close_region();
        kymo_renew_region(kymo_registry());
    }
    kymo_port_unlock(&hold);
}

/* Recording goes on, since other threads and later destructors may still call hooks, or save. */
__attribute__((destructor(101))) static void close_at_exit(void)
{
    kymo_port_hold hold;

    kymo_wait_for_crash_report();
    kymo_end_server(KYMO_ENDING_CLOSED);
    kymo_port_lock(&hold);
    /* A handler of the program's may call exit after a crash, which is no clean end. */
    if (is_recording && !kymo_is_vfork_child() &&
        kymo_load(&kymo_registry()->view.crash->signal) == 0)
        close_region();
    kymo_port_unlock(&hold);
}
