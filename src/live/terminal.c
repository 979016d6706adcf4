#include "live/terminal.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/text.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <termcap.h>
#include <wchar.h>

enum {
    FRAME_MS = 100,
    ESCAPE_MS = 50,
    ESCAPE = 033,
    CONTROL_L = 'L' - '@',
    CONTROL_Z = 'Z' - '@',
    TO_THE_END = 1 << 30,
};

static volatile sig_atomic_t closing_signal;

struct window {
    struct vrs_screen screen;
    attr_t styles[VRS_STYLE_COUNT];
};

bool vrs_terminal_is_capable(void)
{
    return getenv("TERM") && tgetent(NULL, getenv("TERM")) == 1 && tgetstr("cm", NULL);
}

void vrs_terminal_rescue(void)
{
    static const char *const capabilities[] = {"me", "ke", "ve", "te"};
    for (size_t i = 0; i < VRS_COUNT(capabilities); i++)
        putp(tgetstr(capabilities[i], NULL) ?: "");
    fflush(stdout);
}

static char *escape(const char *text)
{
    char *escaped = NULL;
    size_t size;
    FILE *out = open_memstream(&escaped, &size);
    if (out) {
        vrs_print(out, "%s", text);
        fclose(out);
    }
    return escaped;
}

static void put_line(struct vrs_screen *screen, enum vrs_style style, const char *text)
{
    VRS_AUTO_FREE char *escaped = escape(text);
    /* Terminals disagree on what writing to the very last cell does. */
    size_t column = 0, columns = screen->columns - (screen->used_rows + 1 == (size_t)LINES);
    move((int)screen->used_rows, 0);
    attrset((int)((struct window *)screen)->styles[style]);
    for (const char *at = escaped ?: ""; *at;) {
        size_t length = vrs_utf8_length(at) ?: 1;
        wchar_t character;
        if (mbrtowc(&character, at, length, &(mbstate_t){0}) != length || wcwidth(character) < 1)
            character = L'?'; /* marks of no width can reverse or hide their neighbours */
        if (column + (size_t)wcwidth(character) > columns)
            break;
        column += (size_t)wcwidth(character);
        addnwstr(&character, 1);
        at += length;
    }
    for (; column < columns; column++)
        addch(' ');
}

static struct window make_window(void)
{
    struct window window = {.screen.put = put_line,
                            .styles = {[VRS_STYLE_TITLE] = A_BOLD,
                                       [VRS_STYLE_HEADING] = A_REVERSE,
                                       [VRS_STYLE_CHOSEN] = A_BOLD,
                                       [VRS_STYLE_ALARM] = A_BOLD}};
    if (*(getenv("NO_COLOR") ?: "") || !has_colors() || start_color() != OK ||
        use_default_colors() != OK)
        return window;
    init_pair(1, COLOR_CYAN, -1);
    init_pair(2, COLOR_RED, -1);
    window.styles[VRS_STYLE_CHOSEN] |= COLOR_PAIR(1);
    window.styles[VRS_STYLE_CHART] |= COLOR_PAIR(1);
    window.styles[VRS_STYLE_ALARM] |= COLOR_PAIR(2);
    return window;
}

static void start_list(struct vrs_view *view)
{
    view->cursor = 0;
    view->follows_place = view->shows_stack = false;
}

static void toggle_pane(struct vrs_view *view, enum vrs_pane pane)
{
    view->pane = view->pane == pane ? VRS_PANE_SITES : pane;
    view->place = NULL;
    start_list(view);
}

static long cursor_steps(int key)
{
    const struct {
        int key, letter;
        long steps;
    } moves[] = {
        {KEY_UP, 'k', -1},           {KEY_DOWN, 'j', 1},           {KEY_PPAGE, 'u', -LINES / 3},
        {KEY_NPAGE, 'd', LINES / 3}, {KEY_HOME, 'g', -TO_THE_END}, {KEY_END, 'G', TO_THE_END}};
    for (size_t i = 0; i < VRS_COUNT(moves); i++)
        if (key == moves[i].key || key == moves[i].letter)
            return moves[i].steps;
    return 0;
}

static void obey(struct vrs_view *view, int key)
{
    switch (key) {
    case '\t':
    case KEY_RIGHT:
    case KEY_BTAB:
    case KEY_LEFT:
        view->memory_steps = key == '\t' || key == KEY_RIGHT ? 1 : -1;
        start_list(view);
        break;
    case '\n':
    case '\r':
    case KEY_ENTER:
        view->shows_stack = !view->shows_stack && view->place;
        view->scroll = 0;
        break;
    case ESCAPE:
        view->pane = view->shows_stack ? view->pane : VRS_PANE_SITES;
        view->shows_stack = false;
        break;
    case 's':
        view->order = (view->order + 1) % VRS_ORDER_COUNT;
        start_list(view);
        break;
    case 'f':
        toggle_pane(view, VRS_PANE_FAILURES);
        break;
    case 'o':
        toggle_pane(view, view->output >= 0 ? VRS_PANE_OUTPUT : VRS_PANE_SITES);
        break;
    case '?':
    case 'h':
        toggle_pane(view, VRS_PANE_HELP);
        break;
    case 'p':
    case ' ':
        view->job->is_paused = !view->job->is_paused;
        break;
    case CONTROL_L:
        clearok(curscr, true);
        break;
    case CONTROL_Z:
        closing_signal = SIGTSTP;
        break;
    default:
        view->cursor_steps = cursor_steps(key);
    }
}

static bool has_hung_up(FILE *keys)
{
    struct pollfd terminal = {fileno(keys), 0};
    return poll(&terminal, 1, 0) > 0;
}

static void interact(struct vrs_view *view, FILE *keys)
{
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    set_escdelay(ESCAPE_MS);
    timeout(FRAME_MS);
    struct window window = make_window();
    for (int key = ERR; key != 'q' && !closing_signal && !has_hung_up(keys); key = getch()) {
        window.screen = (struct vrs_screen){put_line, (size_t)LINES, (size_t)COLS};
        pthread_mutex_lock(&view->job->lock);
        obey(view, key);
        vrs_view_draw(view, &window.screen);
        pthread_mutex_unlock(&view->job->lock);
        refresh();
    }
}

static void note_signal(int number)
{
    closing_signal = number;
}

static void close_at(FILE **file)
{
    if (*file)
        fclose(*file);
}

vrs_status vrs_terminal_show(struct vrs_view *view, int *out_signal)
{
    view->has_unicode = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    VRS_SCOPED(close_at) FILE *keys = fopen(ttyname(STDOUT_FILENO) ?: "/dev/tty", "re");
    keys = keys ?: fopen("/dev/tty", "re"); /* after su, only that is ours */
    if (!keys)
        return vrs_io_error("read keys from", "the terminal");
    static const int signals[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT};
    for (size_t i = 0; i < (view->output >= 0 ? 1 : VRS_COUNT(signals)); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = note_signal}, NULL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);

    SCREEN *terminal = newterm(NULL, stdout, keys);
    if (!terminal)
        return vrs_fail(VRS_ERROR_UNSUPPORTED, "cannot draw on this terminal. Check TERM");
    interact(view, keys);
    endwin();
    delscreen(terminal);
    *out_signal = closing_signal;
    return VRS_OK;
}
