/* The allocators that a run can be replayed through. None of them touches real memory. */
#pragma once

#include "base/array.h"

#define VRS_NO_LIMIT (UINT64_C(1) << 62)

/* What one allocator draws on. */
struct vrs_model_device {
    uint64_t size_bytes;  /* all of it, or VRS_NO_LIMIT */
    uint64_t limit_bytes; /* the part that may be reserved */
    uint64_t reserved_bytes, peak_bytes;
    bool out_of_memory; /* our own ran out, so the figures mean nothing */
};

static inline bool vrs_model_device_take(struct vrs_model_device *device, uint64_t bytes)
{
    if (bytes > vrs_excess(device->limit_bytes, device->reserved_bytes))
        return false;
    device->reserved_bytes += bytes;
    device->peak_bytes = vrs_max(device->peak_bytes, device->reserved_bytes);
    return true;
}

struct vrs_request {
    uint64_t bytes; /* never 0 */
    uint64_t stream;
    uint64_t address; /* that the recorded run got; 0 when unknown */
    uint64_t serial;  /* of its block in the playback */
};

/* What was there before the history began. Both lists are in order of address. */
struct vrs_inheritance {
    VRS_ARRAY(struct vrs_request) segments, blocks;
    uint64_t reserved_bytes; /* the segments' total, which may be all that is known of them */
};

/* Which of two equal free pieces PyTorch takes. It depends on the version. */
enum vrs_segment_order {
    VRS_LOWEST_SEGMENT_FIRST,
    VRS_OLDEST_SEGMENT_FIRST,
};

struct vrs_allocator {
    const char *name, *summary;
    /* NULL when out of memory. */
    void *(*create)(struct vrs_model_device *device, enum vrs_segment_order order);
    void (*destroy)(void *model);
    /* The block's place, or NULL if it does not fit. */
    void *(*allocate)(void *model, const struct vrs_request *request);
    void (*deallocate)(void *model, void *place, uint64_t bytes, uint64_t stream);
    void (*release_cache)(void *model);
    /* Takes over the segments of its own kind that a recorded run had, and sets the place of each
     * block that it can. NULL for an allocator that is never known to be the recorded one. */
    void (*inherit)(void *model, const struct vrs_inheritance *inheritance, void **places);
};

extern const struct vrs_allocator vrs_torch_allocator, vrs_expandable_allocator, vrs_pool_allocator,
    vrs_arena_allocator, vrs_binning_allocator, vrs_lower_bound_allocator;

enum {
    VRS_ALLOCATORS = 6
};

extern const struct vrs_allocator *const vrs_allocators[VRS_ALLOCATORS];
