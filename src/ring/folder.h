/* Folds one ring: its oldest slots go into the folded file, and then back to the recorder. */
#pragma once

#include "base/place.h"
#include "fold/fold.h"
#include "trace/ring.h"

struct vrs_ring_folder {
    const char *path;
    struct vrs_place place;
    int fd;
    int lock_fd; /* -1 until this folder has the ring to itself */
    struct stat file;
    struct vrs_ring_paths paths;
    struct vrs_follower follower;
    struct vrs_fold *fold; /* NULL until the first step, and after one that failed */
    struct vrs_bookmark bookmark;
    bool is_known_local;
};

/* `path` is not copied. Call vrs_ring_folder_deinit whatever this returns. */
vrs_status vrs_ring_folder_init(struct vrs_ring_folder *folder, const char *path);
void vrs_ring_folder_deinit(struct vrs_ring_folder *folder);

/* False once there is nothing to do for good: it is no ring, has ended, or is another machine's. */
bool vrs_ring_folder_is_needed(struct vrs_ring_folder *folder);

/* Whether a step is due. It takes one small read. `*filled_slots` rises as the program records. */
bool vrs_ring_folder_is_due(const struct vrs_ring_folder *folder, uint64_t *filled_slots);

/* VRS_ERROR_BUSY if another folder has the ring. After any error it may be tried again. */
vrs_status vrs_ring_folder_step(struct vrs_ring_folder *folder);
