/* `vramscope run`, from making the folder to the summary. */
#pragma once

#include "launch/environment.h"
#include "launch/folder.h"
#include "launch/supervise.h"

#include <stdint.h>

struct vrs_launch_options {
    char *const *argv;
    const char *folder;   /* NULL for a new one */
    const char *backends; /* NULL for those that suit the machine */
    bool is_shared;       /* other runs record into the folder too */
    bool memory_only;
    bool is_live;        /* show the live view meanwhile */
    unsigned max_frames; /* 0 for the default */
    uint64_t ring_bytes; /* 0 for traces that grow */
};

/* Fails only before the command starts. What goes wrong later is said on stderr, and leaves the
 * outcome the command's own. */
vrs_status vrs_run(const struct vrs_launch_options *options, struct vrs_outcome *out);

/* The steps that `vramscope env` takes too. */
vrs_status vrs_run_load_backends(const struct vrs_launch_options *options,
                                 struct vrs_backends *backends);
struct vrs_recording vrs_run_recording(const struct vrs_launch_options *options,
                                       const struct vrs_run_folder *folder);

/* In a parallel job, one rank says what is true of all. */
bool vrs_run_speaks_for_job(void);
