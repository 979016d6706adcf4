/*
 * An adaptor that knows every live block, cheaply enough to leave on. Misuse is logged as an error
 * and counted, and the adaptor goes on:
 *
 *   a free of a block that is not tracked       changes no figure, and is still passed on
 *   a free with the wrong size                  counts, and is passed on, with the recorded size
 *   an upstream that gives a block again        fails that request, and changes nothing
 *
 * vrs_deallocate says what the upstream makes of a second free. All here is thread-safe, and a
 * snapshot never changes.
 */
#ifndef VRAMSCOPE_TRACKING_H
#define VRAMSCOPE_TRACKING_H

#include <vramscope/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vrs_tracking_options {
    size_t struct_size;
    bool captures_stacks;
} vrs_tracking_options;

/* vrs_resource_upstream gives its upstream. Requests for 0 bytes are passed on and not tracked. */
VRS_API vrs_status vrs_tracking_create(vrs_resource *upstream, const vrs_tracking_options *options,
                                       vrs_resource **out);

VRS_API size_t vrs_tracking_allocated_bytes(const vrs_resource *tracking);
VRS_API size_t vrs_tracking_misuse_count(const vrs_resource *tracking);

typedef struct vrs_tracked_block {
    void *ptr;
    size_t bytes;
    const void *const *stack; /* return addresses, innermost first, from vrs_allocate's caller */
    size_t depth;             /* 0 without stacks */
} vrs_tracked_block;

/* The blocks that were live at one moment, by ascending address. It outlives its resource. */
typedef struct vrs_snapshot vrs_snapshot;

/* Other threads may go on allocating. The caller destroys it. */
VRS_API vrs_status vrs_tracking_snapshot(const vrs_resource *tracking, vrs_snapshot **out);

VRS_API size_t vrs_snapshot_count(const vrs_snapshot *snapshot);
VRS_API size_t vrs_snapshot_bytes(const vrs_snapshot *snapshot);

/* NULL past the end. It lives as long as the snapshot. */
VRS_API const vrs_tracked_block *vrs_snapshot_block(const vrs_snapshot *snapshot, size_t index);

/* A line "<ptr>: <n> B" for each block, and under it its stack with functions, files and lines. ""
 * if there are no blocks. Release it with free. */
VRS_API vrs_status vrs_snapshot_text(const vrs_snapshot *snapshot, char **out);

/* Takes NULL. */
VRS_API void vrs_snapshot_destroy(vrs_snapshot *snapshot);

/* The text of a snapshot that is taken now. Release it with free. */
VRS_API vrs_status vrs_tracking_outstanding_text(const vrs_resource *tracking, char **out);

/* Logs that text at VRS_LOG_DEBUG. It costs nothing if that level is off. */
VRS_API vrs_status vrs_tracking_log_outstanding(const vrs_resource *tracking);

#ifdef __cplusplus
}
#endif

#endif
