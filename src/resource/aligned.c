#include "base/map.h"
#include "resource/resource.h"

#include <vramscope/adaptors.h>

struct aligned {
    vrs_resource *upstream;
    size_t alignment, threshold_bytes;
    size_t padding_bytes; /* the furthest that a block may have to move */
    pthread_mutex_t mutex;
    struct vrs_map shifts; /* by the address that was given out, for those that moved */
};

static size_t padding_for(const struct aligned *aligned, size_t bytes)
{
    return bytes && bytes >= aligned->threshold_bytes ? aligned->padding_bytes : 0;
}

static bool remember(struct aligned *aligned, const void *ptr, size_t shift)
{
    VRS_HOLD(&aligned->mutex);
    return vrs_map_put(&aligned->shifts, (uintptr_t)ptr, 0, shift);
}

static size_t forget(struct aligned *aligned, const void *ptr)
{
    VRS_HOLD(&aligned->mutex);
    return vrs_map_take(&aligned->shifts, (uintptr_t)ptr, 0);
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct aligned *aligned = state;
    size_t padding = padding_for(aligned, bytes);
    if (bytes + padding < bytes)
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "%zu bytes are too many to align", bytes);
    vrs_status status = vrs_allocate(aligned->upstream, bytes + padding, stream, out);
    size_t shift = padding ? -(uintptr_t)*out & (aligned->alignment - 1) : 0;
    if (status != VRS_OK || !shift)
        return status;

    char *start = vrs_take(*out);
    if (shift <= padding && remember(aligned, start + shift, shift)) {
        *out = start + shift;
        return VRS_OK;
    }
    vrs_deallocate(aligned->upstream, start, bytes + padding, stream);
    return shift <= padding ? vrs_out_of_memory()
                            : vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                                       "the %s gave %p, which lacks the alignment that it promised",
                                       aligned->upstream->info.name, (void *)start);
}

/* The address says whether a block may have moved. The size could be wrong, and the upstream would
 * then get a pointer that it never gave. */
static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct aligned *aligned = state;
    bool may_have_moved = aligned->padding_bytes && !((uintptr_t)ptr & (aligned->alignment - 1));
    size_t shift = may_have_moved ? forget(aligned, ptr) : 0;
    size_t padding = shift ? aligned->padding_bytes : padding_for(aligned, bytes);
    vrs_deallocate(aligned->upstream, (char *)ptr - shift, bytes + padding, stream);
}

static void destroy(void *state)
{
    vrs_map_deinit(&((struct aligned *)state)->shifts);
    free(state);
}

vrs_status vrs_aligned_create(vrs_resource *upstream, size_t alignment,
                              const vrs_aligned_options *options, vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate, destroy};
    vrs_aligned_options given = {0};
    vrs_status status = vrs_check_stacking(__func__, upstream, out)
                            ?: vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    if (!vrs_is_power_of_two(alignment))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "an alignment of %zu is not a power of two",
                        alignment);
    size_t padding = vrs_excess(alignment, upstream->info.alignment);
    struct aligned *aligned = VRS_NEW(struct aligned, upstream, alignment, given.threshold_bytes,
                                      padding, PTHREAD_MUTEX_INITIALIZER);
    return vrs_resource_adopt(
        (vrs_resource_options){.ops = &ops,
                               .state = aligned,
                               .name = "aligned adaptor",
                               .alignment = padding && given.threshold_bytes <= 1 ? alignment : 0,
                               .upstream = upstream},
        out);
}
