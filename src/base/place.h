/*
 * Where a file is to be written: its folder, held open, and its name there. The path is walked one
 * name at a time, so no link that somebody else planted is followed, however late it appears.
 * Nothing here calls malloc.
 */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>

#define VRS_PLANTED_LINK \
    "it leads through a symbolic link that another user made. If you trust it, name its target"

struct vrs_place {
    int folder;       /* for openat and its kin; -1 if the walk failed */
    const char *name; /* not that of a link. The file need not exist */
    bool folder_is_new;
    bool met_planted_link;
    char unwalked[PATH_MAX];
};

/* False with errno set. Call vrs_place_deinit whatever this returns. */
bool vrs_place_init(struct vrs_place *place, const char *path, bool makes_folders);

/* vrs_place_init, and then open(2) of the file. */
int vrs_place_open(struct vrs_place *place, const char *path, int flags);

void vrs_place_deinit(struct vrs_place *place);

/* vrs_io_error, for one of those that has just failed. */
static inline vrs_status vrs_place_error(const struct vrs_place *place, const char *verb,
                                         const char *path)
{
    return vrs_fail(VRS_ERROR_IO, "cannot %s %s: %s", verb, path,
                    place->met_planted_link ? VRS_PLANTED_LINK : strerror(errno));
}
