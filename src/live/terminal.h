/* The live view on the terminal that stdout is. All use of ncurses is behind this. */
#pragma once

#include "live/view.h"

#include <signal.h>

/* Whether ncurses knows this terminal, and it can move its cursor. */
bool vrs_terminal_is_capable(void);

/* Shows the view until it is closed, and restores the terminal. `*out_signal` is 0, or the signal
 * that closed it. Under `run --live`, Ctrl-Z closes it as SIGTSTP, and Ctrl-C does not. */
vrs_status vrs_terminal_show(struct vrs_view *view, int *out_signal);

/* Brings back the screen and the cursor after a view that was killed. */
void vrs_terminal_rescue(void);
