#include "output/screen.h"

#include "output/palette.h"
#include "output/wrap.h"

#include "analyze/words.h"
#include "base/text.h"
#include "base/units.h"
#include "base/when.h"

#include <curses.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <wchar.h>

#define FIGURES_WIDTH 40 /* five columns of eight */
#define NARROWEST_BAR 10
#define WIDEST_BAR 40
#define MOST_VERDICT_LINES 11
#define LEAST_COLUMNS_FOR_CLOCK 60
#define FOOTER_LINES 2
#define LINES_FOR_EACH_MOUNT 6 /* of the terminal, for one that is listed */

struct screen {
    SCREEN *terminal;
    enum live_view view;
    enum live_order order;
    bool paused, colours;
    int first_row;
    int title_line; /* with --all, the mounts are above it */
};

static bool start_colours(void)
{
    const char *refusal = getenv("NO_COLOR");
    if ((refusal && refusal[0]) || !has_colors() || start_color() == ERR)
        return false;
    use_default_colors();
    for (enum part part = 0; part < PART_COUNT; part++)
        init_pair((short)(part + 1), COLOR_BLACK,
                  (short)(COLORS >= 256 ? part_colours[part].of_256 : part_colours[part].of_8));
    return true;
}

struct screen *screen_open(enum live_view view, enum live_order order)
{
    SCREEN *terminal = isatty(STDOUT_FILENO) ? newterm(NULL, stdout, stdin) : NULL;
    if (!terminal)
        return NULL;
    struct screen *screen = NEW(struct screen);
    *screen = (struct screen){.terminal = terminal, .view = view, .order = order};
    if (!tigetstr("cup")) { /* it cannot move its cursor */
        screen_close(screen);
        return NULL;
    }
    screen->colours = start_colours();
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    return screen;
}

/* It depends on the terminal alone, so that the table stays in place as verdicts come and go. */
static int verdict_lines(const struct screen *screen)
{
    return MIN(MAX((LINES - screen->title_line) / 2 - 2, 2), MOST_VERDICT_LINES);
}

/* After the title, the verdict and the tabs. */
static int heading_line(const struct screen *screen)
{
    return screen->title_line + verdict_lines(screen) + 2;
}

static int rows_that_fit(const struct screen *screen)
{
    return MAX(LINES - heading_line(screen) - 1 - FOOTER_LINES, 1);
}

static void choose_view(struct screen *screen, int view)
{
    screen->view = (view + VIEW_COUNT) % VIEW_COUNT;
    screen->first_row = 0;
}

bool screen_read_keys(struct screen *screen)
{
    for (int key; (key = getch()) != ERR;) {
        if (key == 'q' || key == 'Q')
            return false;
        if (key >= '1' && key < '1' + VIEW_COUNT)
            choose_view(screen, key - '1');
        else if (key == '\t' || key == KEY_RIGHT)
            choose_view(screen, (int)screen->view + 1);
        else if (key == KEY_BTAB || key == KEY_LEFT)
            choose_view(screen, (int)screen->view - 1);
        else if (key == 's')
            screen->order = (screen->order + 1) % ORDER_COUNT;
        else if (key == 'p' || key == ' ')
            screen->paused = !screen->paused;
        else if (key == KEY_DOWN || key == KEY_UP)
            screen->first_row += key == KEY_DOWN ? 1 : -1;
        else if (key == KEY_NPAGE || key == KEY_PPAGE)
            screen->first_row += key == KEY_NPAGE ? rows_that_fit(screen) : -rows_that_fit(screen);
    }
    struct pollfd terminal = {.fd = STDOUT_FILENO};
    return poll(&terminal, 1, 0) <= 0; /* or it has hung up */
}

bool screen_is_paused(const struct screen *screen)
{
    return screen->paused;
}

/* A character that the locale lacks becomes a question mark. The caller frees the result. */
static wchar_t *widen(const char *text)
{
    AUTO_FREE char *safe = text_for_terminal(text);
    wchar_t *wide = must(calloc(strlen(safe) + 1, sizeof(*wide))), *out = wide;
    for (const char *in = safe; *in; out++) {
        size_t size = mbrtowc(out, in, strlen(in), &(mbstate_t){0});
        if (size > strlen(in) || wcwidth(*out) < 0) {
            *out = L'?';
            size = 1;
            while ((in[size] & 0xc0) == 0x80)
                size++;
        }
        in += size;
    }
    return wide;
}

/* Of a path that does not fit, the end says most. */
static void put_text(int line, int column, int width, const char *text, bool keep_end)
{
    AUTO_FREE wchar_t *wide = widen(text);
    wchar_t *start = wide;
    int length = (int)wcslen(wide), used = wcswidth(wide, (size_t)length);
    bool cut = used > width;
    if (width < 3 || move(line, column) == ERR)
        return;
    for (; cut && used > width - 2; length--)
        used -= wcwidth(keep_end ? *start++ : start[length - 1]);
    addstr(cut && keep_end ? ".." : "");
    addnwstr(start, length);
    addstr(cut && !keep_end ? ".." : "");
}

static void put_part(const struct screen *screen, enum part part)
{
    addch((chtype)part_colours[part].letter | (screen->colours ? COLOR_PAIR(part + 1) : A_NORMAL));
}

static void put_bar(const struct screen *screen, const struct split *split, int width)
{
    double total = (double)split_total(split), before = 0;
    int drawn = 0;
    for (enum part part = 0; part < PART_COUNT; part++) {
        before += (double)split_part(split, part);
        for (; drawn < (int)(ratio(before, total) * width + 0.5); drawn++)
            put_part(screen, part);
    }
}

static void draw_tabs(const struct screen *screen, int line)
{
    if (move(line, 0) == ERR)
        return;
    for (enum live_view view = 0; view < VIEW_COUNT; view++) {
        attrset(view == screen->view ? A_REVERSE : A_NORMAL);
        if (getcurx(stdscr) + (int)strlen(view_name(view)) + 4 < COLS)
            printw(" %u %s ", view + 1, view_name(view));
    }
    attrset(A_NORMAL);
}

/* The heading is on `line`. */
static void draw_table(const struct screen *screen, int line, const char *heading,
                       const struct live_row *rows, int count)
{
    int bar = MIN(MAX((COLS - FIGURES_WIDTH) / 3, NARROWEST_BAR), WIDEST_BAR);
    bool figures = COLS >= FIGURES_WIDTH + 2 * NARROWEST_BAR + 2;
    int name = COLS - bar - 2 - (figures ? FIGURES_WIDTH : 0);
    attrset(A_BOLD);
    put_text(line, 0, name, heading, false);
    if (figures)
        mvprintw(line, name, "%8s%8s%8s%8s%8s", "OPS/S", "MiB/S", "P50", "P99", "MEAN");
    mvaddstr(line, COLS - bar, "WHERE");
    attrset(A_NORMAL);
    for (int i = 0; i < count; i++) {
        struct live_figures shown = live_figures(&rows[i]);
        put_text(++line, 0, name, rows[i].name, true);
        if (figures)
            mvprintw(line, name, "%8s%8s%8s%8s%8s", shown.rate.text, shown.throughput.text,
                     shown.p50.text, shown.p99.text, shown.mean.text);
        if (move(line, COLS - bar) != ERR)
            put_bar(screen, &rows[i].split, bar);
    }
}

static void draw_rows(struct screen *screen, const struct moment *moment)
{
    const live_rows *rows = &moment->views[screen->view];
    screen->first_row = MAX(MIN(screen->first_row, (int)rows->count - rows_that_fit(screen)), 0);
    draw_table(screen, heading_line(screen), view_heading(screen->view),
               rows->count ? rows->items + screen->first_row : NULL,
               MIN(rows_that_fit(screen), (int)rows->count - screen->first_row));
    if (!rows->count)
        put_text(heading_line(screen) + 1, 0, COLS, "Nothing in the last second.", false);
}

static void draw_mounts(struct screen *screen, const live_rows *mounts)
{
    int shown = MIN((int)mounts->count, LINES / LINES_FOR_EACH_MOUNT);
    AUTO_FREE char *heading =
        (size_t)shown < mounts->count
            ? format(MOUNTS_HEADING " (worst %d of %zu)", shown, mounts->count)
            : COPY_TEXT(MOUNTS_HEADING);
    screen->title_line = shown ? shown + 2 : 0;
    if (shown)
        draw_table(screen, 0, heading, mounts->items, shown);
}

static void draw_footer(const struct screen *screen)
{
    move(LINES - 2, 0);
    for (enum part part = 0; part < PART_COUNT; part++)
        if (getcurx(stdscr) + (int)strlen(part_word(part)) + 4 < COLS) {
            put_part(screen, part);
            printw(" %s  ", part_word(part));
        }
    AUTO_FREE char *keys =
        format("1-%d view   s sort: %s   p %s   arrows scroll   q quit", VIEW_COUNT,
               order_name(screen->order), screen->paused ? "resume (PAUSED)" : "pause");
    put_text(LINES - 1, 0, COLS - 1, keys, false);
}

static void draw_verdict(const struct screen *screen, const struct moment *moment)
{
    enum { HEADLINE, EVIDENCE, ADVICE, BLOCKED, WARNING, COUNT };
    static const int by_importance[COUNT] = {HEADLINE, BLOCKED, WARNING, EVIDENCE, ADVICE};
    const char *texts[COUNT] = {moment->headline, moment->evidence, moment->advice, moment->blocked,
                                moment->warning};
    struct passage passages[COUNT];
    size_t room = (size_t)verdict_lines(screen);
    for (int i = 0; i < COUNT; i++)
        passages[i] = passage_of(texts[i], (size_t)COLS, i == EVIDENCE);
    for (size_t most = 1; most <= MOST_VERDICT_LINES; most++)
        for (int i = 0; i < COUNT; i++)
            passage_grow(&passages[by_importance[i]], most, &room);
    for (int i = 0, line = screen->title_line + 1; i < COUNT; i++) {
        attrset(i == EVIDENCE || i == ADVICE ? A_NORMAL : A_BOLD);
        for (size_t row = 0; row < passages[i].shown; row++) {
            AUTO_FREE char *text = passage_line(&passages[i], row);
            put_text(line++, 0, COLS, text, false);
        }
        passage_free(&passages[i]);
    }
    attrset(A_NORMAL);
}

/* ncurses would keep to LINES and COLUMNS, where those are in the environment. */
static void follow_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
}

static void draw_title(int line, const struct moment *moment)
{
    struct label clock = show_clock(moment->clock, CLOCK_WITH_ZONE);
    int width = moment->title && COLS >= LEAST_COLUMNS_FOR_CLOCK ? (int)strlen(clock.text) + 1 : 0;
    put_text(line, 0, COLS - width, moment->title ?: "Measuring the first second...", false);
    put_text(line, COLS - width + 1, width - 1, clock.text, false);
}

void screen_draw(struct screen *screen, struct moment *moment)
{
    follow_size();
    erase();
    draw_mounts(screen, &moment->mounts);
    draw_title(screen->title_line, moment);
    draw_verdict(screen, moment);
    draw_tabs(screen, heading_line(screen) - 1);
    if (moment->title) {
        moment_sort(moment, screen->view, screen->order);
        draw_rows(screen, moment);
    }
    if (LINES > heading_line(screen) + 1 + FOOTER_LINES)
        draw_footer(screen);
    refresh();
}

void screen_close(struct screen *screen)
{
    endwin();
    delscreen(screen->terminal);
    free(screen);
}
