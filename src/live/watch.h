/* `vramscope top`: the live view on a terminal, and otherwise one snapshot on stdout. */
#pragma once

#include <stdbool.h>
#include <vramscope/status.h>

/* Sets `*out_signal` if a signal closed the view. */
vrs_status vrs_watch_job(const char *path, bool is_once, bool has_unicode, int *out_signal);
