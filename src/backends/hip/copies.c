#include "copies.h"

#include "blocks.h"
#include "runtime.h"

static const void *address_in(const void *base, size_t pitch, size_t rows, struct hip_position at)
{
    return (const void *)(WORD(base) + (at.z * rows + at.y) * pitch + at.x);
}

/* With an array at either end, the width is in its elements. */
struct transfer copy_3d(const struct hip_copy_3d *copy)
{
    if (!copy)
        return (struct transfer){0};
    const struct hip_pitched *to = &copy->dstPtr, *from = &copy->srcPtr;
    const void *array = copy->srcArray ?: copy->dstArray;
    return (struct transfer){
        copy->dstArray ?: address_in(to->ptr, to->pitch, to->ysize, copy->dstPos),
        copy->srcArray ?: address_in(from->ptr, from->pitch, from->ysize, copy->srcPos),
        saturating_product(volume_of(copy->extent), array ? block_around(array).element_bytes : 1),
        copy->kind,
        copy->dstArray ? ON_DEVICE : BY_KIND,
        copy->srcArray ? ON_DEVICE : BY_KIND};
}

struct transfer peer_copy_3d(const struct hip_peer_copy_3d *copy)
{
    return copy_3d(copy ? &(struct hip_copy_3d){copy->srcArray, copy->srcPos, copy->srcPtr,
                                                copy->dstArray, copy->dstPos, copy->dstPtr,
                                                copy->extent, HIP_DEVICE_TO_DEVICE}
                        : NULL);
}

/* `skipped_rows` are those of the slices before it. */
static const void *read_end(struct hip_end_2d end, size_t skipped_rows, enum side *side)
{
    bool is_old = is_rocm_5(); /* hipMemoryType was renumbered */
    bool is_host = end.type == (is_old ? 0 : 1), is_array = end.type == (is_old ? 2 : 10);
    *side = is_host ? ON_HOST : is_array || end.type == (is_old ? 1 : 2) ? ON_DEVICE : BY_KIND;
    return is_array ? end.array
                    : address_in(is_host ? end.host : end.device, end.pitch, 0,
                                 (struct hip_position){end.x, skipped_rows + end.y});
}

struct transfer driver_copy_2d(const struct hip_driver_copy_2d *copy)
{
    struct transfer transfer = {.kind = HIP_BY_ADDRESS};
    if (copy) {
        transfer.destination = read_end(copy->dst, 0, &transfer.to);
        transfer.source = read_end(copy->src, 0, &transfer.from);
        transfer.bytes = saturating_product(copy->WidthInBytes, copy->Height);
    }
    return transfer;
}

#define READ_END(end, side)                                                              \
    read_end((struct hip_end_2d){(end).x, (end).y, (end).type, (end).host, (end).device, \
                                 (end).array, (end).pitch},                              \
             (size_t)(end).z *(end).height, side)
#define READ_3D(copy, out)                                 \
    ((out).destination = READ_END((copy)->dst, &(out).to), \
     (out).source = READ_END((copy)->src, &(out).from),    \
     (out).bytes =                                         \
         volume_of((struct hip_extent){(copy)->WidthInBytes, (copy)->Height, (copy)->Depth}))

struct transfer driver_copy_3d(const void *copy)
{
    struct transfer transfer = {.kind = HIP_BY_ADDRESS};
    if (copy && is_rocm_5())
        READ_3D((const struct hip5_driver_copy_3d *)copy, transfer);
    else if (copy)
        READ_3D((const struct hip_driver_copy_3d *)copy, transfer);
    return transfer;
}

/* One copy of all the bytes, between the first pair of addresses. */
struct transfer batch_of_copies(void *const *destinations, void *const *sources,
                                const size_t *sizes, size_t count)
{
    if (!destinations || !sources || !sizes || !count)
        return (struct transfer){0};
    struct transfer transfer = {*destinations, *sources, .kind = HIP_BY_ADDRESS};
    for (size_t i = 0; i < count; i++)
        transfer.bytes += sizes[i];
    return transfer;
}

static bool is_on_device(enum side side, const struct heap *heap)
{
    return side == ON_DEVICE || (side == BY_KIND && heap && heap->space != VRS_SPACE_PINNED);
}

vrs_direction direction_of(const struct transfer *transfer)
{
    static const vrs_direction stated[] = {
        [HIP_HOST_TO_HOST] = VRS_DIRECTION_WITHIN_HOST,
        [HIP_HOST_TO_DEVICE] = VRS_DIRECTION_HOST_TO_DEVICE,
        [HIP_DEVICE_TO_HOST] = VRS_DIRECTION_DEVICE_TO_HOST,
    };
    if ((size_t)transfer->kind < COUNT_OF(stated))
        return stated[transfer->kind];
    bool is_stated = transfer->kind != HIP_BY_ADDRESS;
    if (is_stated && used_device_count < 2)
        return VRS_DIRECTION_WITHIN_DEVICE;

    const struct heap *to = block_around(transfer->destination).heap,
                      *from = block_around(transfer->source).heap;
    bool is_to_device = is_stated || is_on_device(transfer->to, to),
         is_from_device = is_stated || is_on_device(transfer->from, from);
    if (!is_from_device)
        return is_to_device ? VRS_DIRECTION_HOST_TO_DEVICE : VRS_DIRECTION_WITHIN_HOST;
    if (!is_to_device)
        return VRS_DIRECTION_DEVICE_TO_HOST;
    return to && from && to->device != from->device ? VRS_DIRECTION_BETWEEN_DEVICES
                                                    : VRS_DIRECTION_WITHIN_DEVICE;
}
