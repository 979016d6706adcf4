/* Arrays. Their size is that of their elements; the driver's tiling takes somewhat more. */
#include "blocks.h"

static uint64_t at_level(size_t length, unsigned level)
{
    return length >> level ?: 1;
}

static void after_array(const struct call *call, struct hip_extent shape, uint64_t element_bytes,
                        uint64_t flags)
{
    bool has_layers = flags & (HIP_ARRAY_LAYERED | HIP_ARRAY_CUBEMAP);
    size_t longest = shape.width | shape.height | (has_layers ? 0 : shape.depth);
    uint64_t elements = 0;
    for (unsigned level = 0; level < (call->count ?: 1) && level < 64 && longest >> level; level++)
        elements += at_level(shape.width, level) * at_level(shape.height, level) *
                    at_level(shape.depth, has_layers ? 0 : level);
    after_allocation(call, (struct block){.bytes = saturating_product(elements, element_bytes),
                                          .kind = ARRAY,
                                          .heap = heap_of(call->device, VRS_SPACE_DEVICE, false),
                                          .flags = VRS_BLOCK_HANDLE,
                                          .element_bytes = element_bytes});
}

static bool has_valid_shape(const struct call *call)
{
    return call->detail && (call->result == HIP_OK || call->result == HIP_OUT_OF_MEMORY);
}

static void after_by_channels(struct call *call)
{
    const struct hip_channels *bits = call->detail;
    if (has_valid_shape(call))
        after_array(call, *(const struct hip_extent *)call->subject,
                    (uint64_t)(bits->x + bits->y + bits->z + bits->w) / 8, call->flags);
}

/* Of a hipArray_Format: unsigned and signed integers, then half and float. */
static uint64_t channel_bytes(unsigned format)
{
    return format == 0x01 || format == 0x08                     ? 1
           : format == 0x02 || format == 0x09 || format == 0x10 ? 2
                                                                : 4;
}

static void after_2d(struct call *call)
{
    const struct hip_array_2d *array = call->detail;
    if (has_valid_shape(call))
        after_array(call, (struct hip_extent){array->Width, array->Height},
                    channel_bytes(array->Format) * array->NumChannels, 0);
}

static void after_3d(struct call *call)
{
    const struct hip_array_3d *array = call->detail;
    if (has_valid_shape(call))
        after_array(call, (struct hip_extent){array->Width, array->Height, array->Depth},
                    channel_bytes(array->Format) * array->NumChannels, array->Flags);
}

static void before_free(struct call *call)
{
    begin_free(call, ARRAY);
}

const struct hooks array_by_channels = {note_device, after_by_channels, NEEDS_STACK | FOR_MEMORY};
const struct hooks array_2d = {note_device, after_2d, NEEDS_STACK | FOR_MEMORY};
const struct hooks array_3d = {note_device, after_3d, NEEDS_STACK | FOR_MEMORY};
const struct hooks freeing_array = {before_free, after_free, FOR_MEMORY};
