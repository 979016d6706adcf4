/* Writes a ring's folded file. See trace/ring_format.h. */
#pragma once

#include "fold/fold.h"
#include "trace/ring.h"

/* Replaces it in one step with the fold of all events up to `horizon_ns`, which end at `bookmark`.
 * The caller holds the ring's lock. */
vrs_status vrs_folded_file_commit(int directory, const struct vrs_ring_paths *paths,
                                  const struct stat *ring, struct vrs_fold *fold,
                                  const struct vrs_bookmark *bookmark, uint64_t horizon_ns);
