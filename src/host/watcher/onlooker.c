#include "host/watcher/watcher.h"

#include <stdlib.h>

struct lone_watcher {
    struct sampler *sampler;
    struct watcher *watcher;
};

static void *open_lone(const struct watch *watch, const struct source_choice *choice)
{
    struct lone_watcher *lone = allocate(1, sizeof *lone);

    lone->sampler = sampler_open(&(struct watcher_options){choice->stall_ns, choice->no_stop});
    lone->watcher = watcher_open(lone->sampler, watch, false);
    return lone;
}

static uint64_t look(void *context)
{
    const struct lone_watcher *lone = context;

    return watcher_look(lone->watcher, NULL, NULL);
}

static void close_lone(void *context, struct note_list *notes)
{
    struct lone_watcher *lone = context;

    watcher_finish(lone->watcher, notes);
    watcher_close(lone->watcher);
    sampler_close(lone->sampler);
    free(lone);
}

const struct onlooker stall_onlooker = {open_lone, look, close_lone};
