/* Starting and stopping, in static memory. */
#include "core/errors.h"
#include "core/recorder.h"

#include <kymo/firmware.h>

#ifdef KYMO_REGION_SECTION
__attribute__((section(KYMO_REGION_SECTION)))
#endif
struct kymo_static_region kymo_region;

static struct kymo_recorder the_recorder;

static struct {
    struct kymo_task_slot tasks[KYMO_TASK_SLOTS];
    struct kymo_node_entry nodes[KYMO_NODE_SLOTS];
    uint16_t cell_index[KYMO_EXECUTOR_SLOTS * KYMO_NODE_SLOTS];
} tables;

struct kymo_recorder *kymo_port_first_recorder(void)
{
    static const struct kymo_capacity capacity = {KYMO_STATIC_SHAPE, KYMO_NODE_SLOTS,
                                                  KYMO_TASK_SLOTS};

    __builtin_memset(&kymo_region, 0, sizeof kymo_region);
    kymo_recorder_init(&the_recorder, &tables, &kymo_region, &capacity);
    return &the_recorder;
}

int kymo_start(const struct kymo_config *config)
{
    struct kymo_region_header *header = &kymo_region.header;
    kymo_port_hold hold;

    if (config != NULL)
        return -KYMO_EINVAL;
    kymo_open_registry();
    if (kymo_running() != NULL)
        return -KYMO_EALREADY;
    kymo_tick();
    kymo_port_lock(&hold);
    __builtin_memset(kymo_region.rings, 0, sizeof kymo_region.rings);
    __builtin_memset(kymo_region.threads, 0,
                     offsetof(struct kymo_static_region, items) -
                         offsetof(struct kymo_static_region, threads));
    __builtin_memset(header->holdups, 0, sizeof header->holdups);
    header->thread_count = 0;
    header->process = (struct kymo_process_identity){
        .name = "firmware", .architecture = KYMO_ARCHITECTURE, .platform = "firmware"};
    kymo_recorder_start(KYMO_COUNTER_HZ);
    kymo_port_unlock(&hold);
    return 0;
}

void kymo_stop(void)
{
    kymo_port_hold hold;

    kymo_port_lock(&hold);
    if (kymo_running() != NULL) {
        kymo_recorder_stop();
        kymo_region.header.started.uptime = 0;
    }
    kymo_port_unlock(&hold);
}
