/* The library's own sub-allocators, as they ship, over addresses that lead nowhere. */
#include "plan/replay/allocator.h"

#include "base/error.h"

#include <vramscope/suballocators.h>

struct stack {
    struct vrs_model_device *device;
    vrs_resource *top;
    uint64_t next_address;
    bool was_refused;
};

static vrs_status take(void *state, size_t bytes, vrs_stream stream, void **out)
{
    (void)stream;
    struct stack *stack = state;
    if (bytes > vrs_excess(VRS_NO_LIMIT, stack->next_address) ||
        !vrs_model_device_take(stack->device, bytes)) {
        stack->was_refused = true;
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "the replayed device is full");
    }
    *out = (void *)(uintptr_t)stack->next_address;
    stack->next_address += vrs_round_up(bytes, VRS_ALIGNMENT);
    return VRS_OK;
}

static void give(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)ptr, (void)stream;
    ((struct stack *)state)->device->reserved_bytes -= bytes;
}

/* No stream ever has to wait. But without these, a sub-allocator would not tell streams apart. */
static vrs_status record(void *state, vrs_stream stream, void **event)
{
    (void)stream;
    *event = state;
    return VRS_OK;
}

static vrs_status queue_wait(void *state, vrs_stream stream, void *event)
{
    (void)state, (void)stream, (void)event;
    return VRS_OK;
}

static vrs_status synchronize(void *state, void *event)
{
    (void)state, (void)event;
    return VRS_OK;
}

static void destroy_event(void *state, void *event)
{
    (void)state, (void)event;
}

/* NULL when out of memory. */
static vrs_resource *create_bottom(struct stack *stack)
{
    static const vrs_resource_ops ops = {sizeof ops, take, give};
    static const vrs_stream_ops streams = {sizeof streams, record, queue_wait, synchronize,
                                           destroy_event};
    vrs_resource_options options = {sizeof options,
                                    &ops,
                                    stack,
                                    "replayed device",
                                    VRS_RESOURCE_UNRECORDED,
                                    VRS_ALIGNMENT,
                                    .stream_ops = &streams};
    vrs_resource *bottom = NULL;
    vrs_resource_create(&options, &bottom);
    return bottom;
}

static void *create(struct vrs_model_device *device, const struct vrs_allocator *kind)
{
    struct stack *stack = malloc(sizeof *stack);
    if (!stack)
        return NULL;
    *stack = (struct stack){device, .next_address = VRS_ALIGNMENT};
    vrs_resource *bottom = create_bottom(stack);
    vrs_status status = !bottom                       ? VRS_ERROR_OUT_OF_MEMORY
                        : kind == &vrs_pool_allocator ? vrs_pool_create(bottom, NULL, &stack->top)
                        : kind == &vrs_arena_allocator
                            ? vrs_arena_create(bottom, NULL, &stack->top)
                            : vrs_binning_create(bottom, NULL, &stack->top);
    vrs_resource_release(bottom);
    if (status == VRS_OK)
        return stack;
    free(stack);
    return NULL;
}

static void *create_pool(struct vrs_model_device *device, enum vrs_segment_order order)
{
    (void)order;
    return create(device, &vrs_pool_allocator);
}

static void *create_arena(struct vrs_model_device *device, enum vrs_segment_order order)
{
    (void)order;
    return create(device, &vrs_arena_allocator);
}

static void *create_binning(struct vrs_model_device *device, enum vrs_segment_order order)
{
    (void)order;
    return create(device, &vrs_binning_allocator);
}

static void destroy(void *model)
{
    vrs_resource_release(((struct stack *)model)->top);
    free(model);
}

static void *allocate(void *model, const struct vrs_request *request)
{
    struct stack *stack = model;
    void *place;
    stack->was_refused = false;
    if (vrs_allocate(stack->top, request->bytes, (vrs_stream)(uintptr_t)request->stream, &place))
        stack->device->out_of_memory |= !stack->was_refused;
    return place;
}

static void deallocate(void *model, void *place, uint64_t bytes, uint64_t stream)
{
    vrs_deallocate(((struct stack *)model)->top, place, bytes, (vrs_stream)(uintptr_t)stream);
}

static void release_cache(void *model)
{
    struct stack *stack = model;
    stack->device->out_of_memory |= vrs_resource_trim(stack->top, 0) != VRS_OK;
}

#define OPERATIONS destroy, allocate, deallocate, release_cache

const struct vrs_allocator vrs_pool_allocator = {"pool", "vrs_pool: best fit, growing by doubling",
                                                 create_pool, OPERATIONS};
const struct vrs_allocator vrs_arena_allocator = {"arena", "vrs_arena: first fit, for each stream",
                                                  create_arena, OPERATIONS};
const struct vrs_allocator vrs_binning_allocator = {
    "binning", "vrs_binning: caches nothing above 1 MiB", create_binning, OPERATIONS};
