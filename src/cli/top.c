#include "cli/top_screen.h"
#include "cli/top_source.h"
#include "format/monotonic.h"

#include <locale.h>
#include <stdio.h>

#define REFRESH_NS UINT64_C(500000000)

/* Without a terminal, one frame covers this long, or waits longer for a server's first events. */
#define PLAIN_NS UINT64_C(1000000000)
#define FIRST_EVENTS_NS UINT64_C(10000000000)
#define PLAIN_WIDTH 100u

/* A pause freezes only the screen, so that a server is still read and the window has no gap. */
static void show_screen(struct top_source *source, uint64_t duration_ns)
{
    const struct diagnostics *diagnostics = source->session->diagnostics;
    struct top_choices choices = {.order = BY_SHARE};
    struct top_figures paused = {0};
    uint64_t start_ns = monotonic_ns();
    uint64_t refreshed_ns = start_ns;

    for (bool is_stale = true; !screen_is_done() && diagnostics->error == NULL &&
                               (duration_ns == 0 || monotonic_ns() - start_ns < duration_ns);) {
        if (is_stale)
            screen_draw(choices.is_paused ? &paused : &source->figures, diagnostics, &choices);
        top_source_wait(source, screen_keyboard());

        bool was_paused = choices.is_paused;

        is_stale = screen_take_keys(&choices, &source->figures);
        if (choices.is_paused && !was_paused)
            top_figures_copy(&paused, &source->figures);
        if (!source->figures.is_final && monotonic_ns() - refreshed_ns >= REFRESH_NS) {
            top_source_refresh(source);
            refreshed_ns = monotonic_ns();
            is_stale = true;
        }
    }
    top_figures_free(&paused);
}

static bool awaits_events(const struct top_source *source)
{
    return source->stream != NULL && source->analysis == NULL &&
           (source->stream->recording == NULL || source->stream->recording->events == 0);
}

static void print_frame(struct top_source *source, uint64_t duration_ns)
{
    const struct diagnostics *diagnostics = source->session->diagnostics;
    struct page page = {.width = PLAIN_WIDTH};
    uint64_t start_ns = monotonic_ns();

    while (!source->figures.is_final && source->ending == NULL && diagnostics->error == NULL &&
           monotonic_ns() - start_ns < (duration_ns != 0        ? duration_ns
                                        : awaits_events(source) ? FIRST_EVENTS_NS
                                                                : PLAIN_NS))
        top_source_wait(source, -1);
    top_source_hang_up(source, "connected");
    top_source_refresh(source);
    if (diagnostics->error != NULL)
        return;
    /* Write UTF-8 whatever the locale is, as every other output does. */
    setlocale(LC_CTYPE, "C.UTF-8");
    draw_top_page(&page, UNLIMITED_HEIGHT, &source->figures, diagnostics,
                  &(struct top_choices){.order = BY_SHARE});
    for (size_t i = 0; i < page.lines.count; i++)
        puts(page.lines.items[i].text);
    page_free(&page);
}

static enum exit_status run(struct session *session, const struct options *options)
{
    struct top_source source;
    bool is_open = top_source_open(&source, session, options);

    if (is_open && screen_open()) {
        show_screen(&source, options->source_choice.duration_ns);
        screen_close();
    } else if (is_open) {
        print_frame(&source, options->source_choice.duration_ns);
    }
    top_source_close(&source);
    return STATUS_FINE;
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch where a program's time goes, and what holds it up",
    .synopsis = "SOURCE [OPTION]...",
    .examples = "  # A process on this machine\n"
                "  kymo top pid:4242\n"
                "  # A record server, with every run over 10 ms as a stall\n"
                "  kymo top tcp://board:1234 --stall 10ms\n",
    .takes = TAKES(ELF) | TAKES_WATCHER | TAKES_SOURCE,
    .run = run,
};
