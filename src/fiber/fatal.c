#include "fiber/fatal.h"

#include "fiber/figures.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

bool kymo_is_forked_child;

static uint32_t last_fatal;

void kymo_abort_runtime(enum kymo_fatal_context context, const char *message)
{
    const struct iovec parts[] = {
        {"kymo: fatal: ", 13}, {(void *)message, strlen(message)}, {"\n", 1}};

    /* Partner: kymo_last_fatal. */
    kymo_store_release(&last_fatal, context);
    kymo_publish_fatal();
    (void)!writev(STDERR_FILENO, parts, 3);
    abort();
}

enum kymo_fatal_context kymo_last_fatal(void)
{
    return kymo_load_acquire(&last_fatal);
}
