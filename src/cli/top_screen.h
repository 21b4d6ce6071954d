/* The terminal, for kymo top. There is only one, so its state is not passed around. */
#ifndef KYMO_CLI_TOP_SCREEN_H
#define KYMO_CLI_TOP_SCREEN_H

#include "host/top/page.h"

/* False if standard output is not a terminal that can show a screen. */
bool screen_open(void);

/* The descriptor that keys come from, or -1. */
int screen_keyboard(void);

/* Takes the keys that were pressed. Returns whether the screen must be drawn again. */
bool screen_take_keys(struct top_choices *choices, const struct top_figures *figures);

/* The user or a signal has asked for the end, or the terminal is gone. */
bool screen_is_done(void);

void screen_draw(const struct top_figures *figures, const struct diagnostics *lasting,
                 struct top_choices *choices);

void screen_close(void);

#endif
