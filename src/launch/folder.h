/* The folder that a run records into. */
#pragma once

#include "base/arena.h"

#include <vramscope/status.h>

struct vrs_run_folder {
    const char *name; /* as the user would type it */
    const char *absolute_path;
    const char *label; /* see share.h */
    bool is_new;
};

/* Makes `wanted`, or if that is NULL a new folder named after the program or the job. Returns
 * VRS_ERROR_EXISTS if it holds an earlier recording, and VRS_ERROR_IO if it cannot be written. */
vrs_status vrs_run_folder_make(const char *wanted, const char *program, bool is_shared,
                               struct vrs_arena *arena, struct vrs_run_folder *out);
