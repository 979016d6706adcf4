#include "plan/replay/allocator.h"

const struct vrs_allocator *const vrs_allocators[VRS_ALLOCATORS] = {
    &vrs_torch_allocator, &vrs_expandable_allocator, &vrs_pool_allocator,
    &vrs_arena_allocator, &vrs_binning_allocator,    &vrs_lower_bound_allocator,
};

/* The lower bound has no state but its device. */
static void *create(struct vrs_model_device *device, enum vrs_segment_order order)
{
    (void)order;
    return device;
}

static void do_nothing(void *device)
{
    (void)device;
}

static void *allocate(void *device, const struct vrs_request *request)
{
    return vrs_model_device_take(device, request->bytes) ? device : NULL;
}

static void deallocate(void *device, void *place, uint64_t bytes, uint64_t stream)
{
    (void)place, (void)stream;
    ((struct vrs_model_device *)device)->reserved_bytes -= bytes;
}

const struct vrs_allocator vrs_lower_bound_allocator = {
    "lower-bound", "the live bytes alone", create, do_nothing, allocate, deallocate, do_nothing,
};
