#include "cli/top_screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define ESCAPE 27
#define CONTROL_L 12

/* Each mark's colour pair is its index plus one. */
static const char bar_marks[] = "#?!+";
static const short colours[] = {COLOR_GREEN, COLOR_CYAN, COLOR_MAGENTA, COLOR_YELLOW, COLOR_RED};

#define ALERT_PAIR ((short)COUNT_OF(colours))

static SCREEN *screen;
static FILE *keyboard;
static volatile sig_atomic_t is_done;

static void ask_for_end(int number)
{
    (void)number;
    is_done = true;
}

static void restore_terminal(void)
{
    if (screen != NULL && !isendwin())
        endwin();
}

static void catch_signals(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = ask_for_end}, NULL);
    /* This covers the exit after a failed allocation. */
    atexit(restore_terminal);
}

static void choose_colours(void)
{
    const char *refusal = getenv("NO_COLOR");

    if ((refusal != NULL && refusal[0] != '\0') || !has_colors() || start_color() == ERR)
        return;

    short background = use_default_colors() == OK ? -1 : COLOR_BLACK;

    for (size_t i = 0; i < COUNT_OF(colours); i++)
        init_pair((short)(i + 1), colours[i], background);
}

bool screen_open(void)
{
    if (!isatty(STDOUT_FILENO))
        return false;
    /* Names are UTF-8. Any other character set gets ASCII, with escapes. */
    if (setlocale(LC_CTYPE, "") == NULL || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C");
    /* Standard input may have been the source. */
    keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    screen = newterm(NULL, stdout, keyboard != NULL ? keyboard : stdin);
    if (screen == NULL || tigetstr("cup") == NULL) {
        screen_close();
        return false;
    }
    catch_signals();
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(50);
    curs_set(0);
    choose_colours();
    return true;
}

int screen_keyboard(void)
{
    return keyboard != NULL ? fileno(keyboard) : -1;
}

static void scroll_by_key(size_t *position, int key)
{
    size_t step = key == KEY_UP || key == KEY_DOWN ? 1 : (size_t)LINES / 3 + 1;

    if (key == KEY_DOWN || key == KEY_NPAGE)
        *position += step;
    else if (key == KEY_UP || key == KEY_PPAGE)
        *position -= step < *position ? step : *position;
    else if (key == KEY_HOME || key == KEY_END)
        *position = key == KEY_END ? SIZE_MAX / 2 : 0;
}

static void take_key(struct top_choices *choices, const struct top_figures *figures, int key)
{
    switch (key) {
    case 'q':
    case 'Q':
        is_done = true;
        return;
    case 'p':
    case ' ':
        choices->is_paused = !choices->is_paused;
        return;
    case CONTROL_L:
        clearok(curscr, TRUE);
        return;
    case 's':
    case 'S':
        choices->order = (choices->order + (key == 's' ? 1 : TASK_ORDERS - 1)) % TASK_ORDERS;
        break;
    case '\t':
        if (!choices->shows_help)
            turn_view(choices, figures);
        choices->shows_help = false;
        break;
    case 'h':
    case '?':
        choices->shows_help = !choices->shows_help;
        break;
    case ESCAPE:
        choices->view = VIEW_ALL;
        choices->shows_help = false;
        break;
    default:
        scroll_by_key(&choices->scroll, key);
        return;
    }
    choices->scroll = 0;
}

bool screen_take_keys(struct top_choices *choices, const struct top_figures *figures)
{
    struct pollfd terminal = {screen_keyboard(), 0, 0};
    bool has_keys = false;

    if (poll(&terminal, 1, 0) > 0)
        is_done = true;
    for (int key; !is_done && (key = getch()) != ERR; has_keys = true)
        take_key(choices, figures, key);
    return has_keys;
}

bool screen_is_done(void)
{
    return is_done;
}

static void draw_line(int row, const struct line *line)
{
    const attr_t looks[] = {[LINE_PLAIN] = A_NORMAL,
                            [LINE_TITLE] = A_BOLD,
                            [LINE_HEADING] = A_REVERSE,
                            [LINE_ALERT] = A_BOLD};
    short pair = line->style == LINE_ALERT ? ALERT_PAIR : 0;
    size_t bar_size = line->style != LINE_HEADING ? line->bar_size : 0;
    const char *next = line->text;

    attr_set(looks[line->style], pair, NULL);
    if (line->style == LINE_HEADING)
        mvhline(row, 0, ' ' | A_REVERSE, COLS);
    move(row, 0);
    if (bar_size != 0) {
        addnstr(next, (int)line->bar_start);
        next += line->bar_start;
    }
    for (; bar_size > 0 && *next != '\0'; bar_size--, next++) {
        const char *mark = strchr(bar_marks, *next);

        attr_set(A_NORMAL, (short)(mark != NULL ? mark - bar_marks + 1 : 0), NULL);
        addch((unsigned char)*next);
    }
    attr_set(looks[line->style], pair, NULL);
    addstr(next);
}

void screen_draw(const struct top_figures *figures, const struct diagnostics *lasting,
                 struct top_choices *choices)
{
    struct page page = {.width = (size_t)COLS};

    draw_top_page(&page, (size_t)LINES, figures, lasting, choices);
    erase();
    for (size_t i = 0; i < page.lines.count; i++)
        draw_line((int)i, &page.lines.items[i]);
    refresh();
    page_free(&page);
}

void screen_close(void)
{
    restore_terminal();
    if (screen != NULL)
        delscreen(screen);
    if (keyboard != NULL && keyboard != stdin)
        fclose(keyboard);
    screen = NULL;
    keyboard = NULL;
}
