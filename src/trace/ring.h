/* A ring as a list of chunks: those of its folded file, and the slots that it does not cover. */
#pragma once

#include "trace/container.h"

/* Called by vrs_container_scan: replaces the racks in the list. Returns VRS_ERROR_BUSY if the ring
 * was sealed meanwhile. */
vrs_status vrs_ring_list_chunks(struct vrs_container *container);
void vrs_ring_view_deinit(struct vrs_ring_view *ring);

/* Whether a slot holds another chunk by now. */
bool vrs_ring_has_reused(const struct vrs_container *container, const struct vrs_chunk_ref *chunk);

/* Removes the events in a payload's first `bytes`. Others that are no later than the horizon were
 * published too late to be folded, and move to just after it. */
vrs_status vrs_ring_trim(struct vrs_payload *payload, size_t bytes, uint64_t horizon_ns,
                         struct vrs_payload *scratch);

/* What to tell the user of events that found the ring full; NULL if none did. */
const char *vrs_ring_describe_drops(const struct vrs_container *container);

/* The files that lie beside the ring at `path`. */
struct vrs_ring_paths {
    char *folded, *draft, *lock;
};

/* Call vrs_ring_paths_deinit whatever this returns. */
vrs_status vrs_ring_paths_init(struct vrs_ring_paths *paths, const char *path);
void vrs_ring_paths_deinit(struct vrs_ring_paths *paths);
void vrs_ring_paths_remove(int directory, const struct vrs_ring_paths *paths);
