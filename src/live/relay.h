/*
 * `run --live`: lends the terminal to the view, and gives the command a pseudo-terminal meanwhile.
 *
 * A small process relays between the two. It keeps the command's output in a file while the view is
 * open, prints that when the view closes, and from then on passes bytes both ways. The view is its
 * child, so nothing that befalls the view reaches the command or leaves the terminal broken. The
 * command stays in our session and group, and gets the keyboard's signals directly.
 */
#pragma once

#include <stdbool.h>
#include <vramscope/status.h>

/* A zeroed one does nothing. */
struct vrs_relay {
    bool is_active;
    int line;     /* to the relay's process */
    int saved[3]; /* the standard descriptors that were the terminal; -1 for the others */
};

/* Opens the view, and points those standard descriptors at the pseudo-terminal. */
vrs_status vrs_relay_init(struct vrs_relay *relay, const char *folder);

/* Puts them back, and waits until the view has closed and the output has been printed. */
void vrs_relay_deinit(struct vrs_relay *relay);
