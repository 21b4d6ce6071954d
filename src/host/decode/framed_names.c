/* The first pass's part on threads: the names in the header, and those that follow a create. */
#include "host/decode/framing.h"

#include <stdlib.h>

void finish_listed_name(struct framing *framing)
{
    struct pending_name *pending = &framing->listed;
    struct thread_listing *listing =
        pending->is_open ? open_listing(framing->recording, pending->id) : NULL;

    if (listing != NULL) {
        if (listing->name == NULL)
            *LIST_ADD(framing->recording->listed_ids) = pending->id;
        free(listing->name);
        listing->name = item_string_take(&pending->string);
    }
    pending->is_open = false;
}

void finish_created_name(struct framing *framing, struct pending_name *pending)
{
    struct thread_listing *listing =
        pending->is_open ? open_listing(framing->recording, pending->id) : NULL;

    if (listing != NULL) {
        char *name = item_string_take(&pending->string);

        listing->creates++;
        if (name[0] == '\0' || (listing->name != NULL && strcmp(name, listing->name) == 0))
            listing->listed_owner_was_created = true;
        free(name);
    }
    pending->is_open = false;
}

static void open_name(struct pending_name *pending, uint64_t id, uint64_t continues_at)
{
    pending->is_open = true;
    pending->id = id;
    pending->continues_at = continues_at;
    pending->string.size = 0;
}

void frame_thread_item(struct framing *framing, enum role role, uint64_t data, uint64_t offset)
{
    const struct recording *recording = framing->recording;
    struct pending_name *pending = &framing->listed;
    uint64_t position = offset / recording->format.size;

    if (framing->processor != NO_INDEX) {
        pending = &framing->processors[framing->processor].created;
        position = framing->processors[framing->processor].items +
                   (offset - framing->extent_start) / recording->format.size;
    }
    if (role == ROLE_THREAD_NAME && pending->is_open && pending->continues_at == position) {
        item_string_add(&pending->string, recording->format, data);
        pending->continues_at++;
    } else if (role == ROLE_THREAD_ID && pending == &framing->listed) {
        finish_listed_name(framing);
        open_name(pending, data, position + 1);
    } else if (role == ROLE_THREAD_CREATE && pending != &framing->listed && !recording->is_kymo) {
        finish_created_name(framing, pending);
        open_name(pending, data, position + 1);
    }
}
