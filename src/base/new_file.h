/* A file that appears whole, in place of any old one, or not at all. */
#pragma once

#include "base/common.h"
#include "base/place.h"

#include <sys/stat.h>
#include <vramscope/status.h>

struct vrs_new_file {
    int fd;
    const char *path;
    struct vrs_place place;
    char draft_name[48];
    bool draft_exists;
};

/* `path` is not copied. A link to the file stays a link.
 * Call vrs_new_file_deinit whatever this returns. */
vrs_status vrs_new_file_init(struct vrs_new_file *file, const char *path, mode_t mode);

/* Gives a new file the mode, the group and the owner of `model`, as far as this user may. */
void vrs_copy_access(int fd, const struct stat *model);

/* Flushes it to the disk and puts it in place. */
vrs_status vrs_new_file_commit(struct vrs_new_file *file);

/* Discards it, unless it was committed. */
void vrs_new_file_deinit(struct vrs_new_file *file);
