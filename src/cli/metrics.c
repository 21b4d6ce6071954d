#include "host/export/metrics/metrics.h"
#include "cli/command.h"
#include "host/export/metrics/server.h"

static bool check(struct options *options)
{
    union listen_address address;

    return options->listen == NULL || parse_listen_address(options->listen, &address) ||
           usage_error("--listen takes PORT, IPV4:PORT or [IPV6]:PORT, with a port from 0 to "
                       "65535, not \"%s\"",
                       options->listen);
}

static enum exit_status run(struct session *session, const struct options *options)
{
    union listen_address address;
    struct metrics metrics = {0};

    if (options->listen != NULL && parse_listen_address(options->listen, &address)) {
        serve_metrics(address, session->diagnostics);
    } else {
        metrics_collect(&metrics, session->diagnostics);
        metrics_write(&metrics, stdout);
        metrics_free(&metrics);
    }
    return STATUS_FINE;
}

const struct command metrics_command = {
    .name = "metrics",
    .summary = "Print or serve Prometheus metrics of this user's live programs, or for root of all",
    .synopsis = "[--listen ADDRESS]",
    .examples = "  # Print them once\n"
                "  kymo metrics\n"
                "  # Serve them for Prometheus to scrape\n"
                "  kymo metrics --listen 127.0.0.1:9464\n",
    .takes = TAKES(LISTEN),
    .source_use = SOURCE_NONE,
    .check = check,
    .run = run,
};
