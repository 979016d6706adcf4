/* From the paths that a user names to the list of trace files. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"

#include <vramscope/status.h>

/* A zeroed list is empty. */
struct vrs_inputs {
    VRS_ARRAY(const char *) files;
    struct vrs_map seen; /* by device and inode: a file named twice is read once */
    size_t repeats;
    struct vrs_arena arena;
};

void vrs_inputs_deinit(struct vrs_inputs *inputs);

/* Adds a file, or the traces in a folder, of which there may be none. */
vrs_status vrs_inputs_add(struct vrs_inputs *inputs, const char *path);

/* Adds the files of any kind that lie `depth` folders below this one. */
vrs_status vrs_inputs_add_any(struct vrs_inputs *inputs, const char *folder, unsigned depth);

/* Adds several. A folder with no traces is an error. */
vrs_status vrs_inputs_add_all(struct vrs_inputs *inputs, const char *const *paths, size_t count);
