/* The live parts of a terminal: its size, colour, the progress bar and Ctrl-C. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "client/nntctl/text.h"

#define CTL_RED "\033[31m"
#define CTL_GREEN "\033[32m"
#define CTL_YELLOW "\033[33m"
#define CTL_CYAN "\033[36m"
#define CTL_PLAIN "\033[0m"

typedef struct {
    size_t columns; /* That a line may fill. */
    size_t rows;
    bool colour;
} ctl_screen;

/* What standard output offers. A file or a pipe has the usual size, and no colour. */
ctl_screen ctl_output_screen(void);

/* Draws or redraws "title [bar] 42% details" on standard error, if that is a terminal. Details are
 * ASCII; where the terminal is narrow, the bar shrinks and then the last details are left out. */
void ctl_progress_draw(const char *title, double fraction, const ctl_phrase *details,
                       size_t n_details);

/* Erases the bar, if there is one. Call it before printing anything else. */
void ctl_progress_erase(void);

/* From now on the first Ctrl-C only sets a flag. */
void ctl_interrupt_catch(void);
bool ctl_interrupt_came(void);

/* Ends the process by that signal, if it came, which is how a shell knows to stop its script. */
void ctl_interrupt_pass_on(void);
