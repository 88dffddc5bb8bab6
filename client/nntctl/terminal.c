/* The live parts of a terminal. There is one per process, so its state is global. */
#include "client/nntctl/terminal.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/clock.h"

#define ERASE_TO_END "\033[K"

enum {
    DEFAULT_COLUMNS = 80,
    DEFAULT_ROWS = 24,
    BAR_FRAME_COLUMNS = 3, /* A space and two brackets. */
    MIN_BAR_CELLS = 5,
    MAX_BAR_CELLS = 30,
};

static const double redraw_seconds = 0.05;

static double drawn_at_seconds; /* 0 while there is no bar. */
static volatile sig_atomic_t interrupted;

static bool takes_escapes(int fd)
{
    const char *type = getenv("TERM");
    return isatty(fd) && type && *type && strcmp(type, "dumb") != 0;
}

static bool can_draw(void)
{
    /* The reader of a pipe, such as tee, would write over the bar at moments of its own. */
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode))
        return false;
    return takes_escapes(STDERR_FILENO);
}

static ctl_screen screen_of(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        size = (struct winsize){0};
    const char *no_color = getenv("NO_COLOR");
    return (ctl_screen){
        /* The last column stays empty, since writing there makes some terminals wrap. */
        .columns = (size.ws_col ? size.ws_col : DEFAULT_COLUMNS) - 1U,
        .rows = size.ws_row ? size.ws_row : DEFAULT_ROWS,
        .colour = takes_escapes(fd) && !(no_color && *no_color),
    };
}

ctl_screen ctl_output_screen(void)
{
    return screen_of(STDOUT_FILENO);
}

static ctl_phrase make_bar(double fraction, size_t cells, bool colour)
{
    char fill[MAX_BAR_CELLS];
    memset(fill, '=', sizeof fill);
    int filled = (int)(fraction * (double)cells);

    ctl_phrase bar;
    snprintf(bar.text, sizeof bar.text, " [%s%.*s%s%*s]", colour ? CTL_GREEN : "", filled, fill,
             colour ? CTL_PLAIN : "", (int)cells - filled, "");
    return bar;
}

void ctl_progress_draw(const char *title, double fraction, const ctl_phrase *details,
                       size_t n_details)
{
    double now = nnt_clock_seconds();
    if (now - drawn_at_seconds < redraw_seconds || !can_draw())
        return;
    drawn_at_seconds = now;
    fraction = fmin(fmax(fraction, 0), 1);

    ctl_screen screen = screen_of(STDERR_FILENO);
    size_t room = screen.columns;
    size_t title_columns = nnt_min(strlen(title), room);
    room -= title_columns;

    ctl_phrase tail = ctl_phrase_of(" %3d%%", (int)(100 * fraction));
    for (size_t i = 0; i < n_details; i++) {
        if (strlen(tail.text) + strlen("  ") + strlen(details[i].text) > room)
            break;
        ctl_phrase_add(&tail, "  %s", details[i].text);
    }
    size_t tail_columns = nnt_min(strlen(tail.text), room);
    room -= tail_columns;

    ctl_phrase bar = {0};
    if (room >= BAR_FRAME_COLUMNS + MIN_BAR_CELLS)
        bar = make_bar(fraction, nnt_min(room - BAR_FRAME_COLUMNS, MAX_BAR_CELLS), screen.colour);
    fprintf(stderr, "\r%.*s%s%.*s" ERASE_TO_END, (int)title_columns, title, bar.text,
            (int)tail_columns, tail.text);
}

void ctl_progress_erase(void)
{
    if (drawn_at_seconds > 0)
        fputs("\r" ERASE_TO_END, stderr);
    drawn_at_seconds = 0;
}

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = 1;
}

void ctl_interrupt_catch(void)
{
    /* A shell has its background jobs ignore Ctrl-C, and so they should go on doing. */
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) < 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){
        .sa_handler = note_interrupt,
        .sa_flags = SA_RESTART | SA_RESETHAND,
    };
    sigaction(SIGINT, &action, NULL);
}

bool ctl_interrupt_came(void)
{
    return interrupted;
}

void ctl_interrupt_pass_on(void)
{
    if (!interrupted)
        return;
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}
