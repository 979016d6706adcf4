/* `vramscope run`, from making the folder to the summary. */
#pragma once

#include "launch/supervise.h"

struct vrs_run_options {
    char *const *argv;
    const char *folder;   /* NULL for a new one */
    const char *backends; /* NULL for those that suit the machine */
    bool memory_only;
    bool is_live;        /* show the live view meanwhile */
    unsigned max_frames; /* 0 for the default */
};

/* Fails only before the command starts. What goes wrong later is said on stderr, and leaves the
 * outcome the command's own. */
vrs_status vrs_run(const struct vrs_run_options *options, struct vrs_outcome *out);
