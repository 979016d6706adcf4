/* Arrays. Each holds a plain block with no padding, and its handle is not that block's address. */
#include "double.h"

static size_t or_one(size_t length)
{
    return length ?: 1;
}

static hipError_t create(void *out, size_t element_bytes, hipExtent extent, unsigned levels)
{
    size_t bytes = 0;
    for (unsigned level = 0; level < levels; level++)
        bytes += element_bytes * or_one(extent.width >> level) * or_one(extent.height >> level) *
                 or_one(extent.depth >> level);
    void *block;
    hipError_t result = hipMalloc(&block, bytes);
    if (!result) {
        void **array = new_zeroed(256);
        *array = block;
        memcpy(out, &array, sizeof array);
    }
    return result;
}

static hipError_t destroy(void *array)
{
    if (!array)
        return CALL(hipErrorInvalidValue);
    hipError_t result = hipFree(*(void **)array);
    free(array);
    return result;
}

static size_t channels_bytes(const hipChannelFormatDesc *channels)
{
    return (size_t)(channels->x + channels->y + channels->z + channels->w) / 8;
}

static size_t format_bytes(enum hipArray_Format format)
{
    switch (format) {
    case HIP_AD_FORMAT_UNSIGNED_INT8:
    case HIP_AD_FORMAT_SIGNED_INT8:
        return 1;
    case HIP_AD_FORMAT_UNSIGNED_INT16:
    case HIP_AD_FORMAT_SIGNED_INT16:
    case HIP_AD_FORMAT_HALF:
        return 2;
    default:
        return 4;
    }
}

hipError_t hipMallocArray(hipArray_t *out, const hipChannelFormatDesc *channels, size_t width,
                          size_t height, unsigned flags)
{
    return create(out, channels_bytes(channels), (hipExtent){width, height}, 1);
}

hipError_t hipMalloc3DArray(hipArray_t *out, const hipChannelFormatDesc *channels, hipExtent extent,
                            unsigned flags)
{
    return create(out, channels_bytes(channels), extent, 1);
}

hipError_t hipMallocMipmappedArray(hipMipmappedArray_t *out, const hipChannelFormatDesc *channels,
                                   hipExtent extent, unsigned levels, unsigned flags)
{
    return create(out, channels_bytes(channels), extent, levels);
}

hipError_t hipArrayCreate(hipArray_t *out, const HIP_ARRAY_DESCRIPTOR *shape)
{
    return create(out, format_bytes(shape->Format) * shape->NumChannels,
                  (hipExtent){shape->Width, shape->Height}, 1);
}

hipError_t hipArray3DCreate(hipArray_t *out, const HIP_ARRAY3D_DESCRIPTOR *shape)
{
    return create(out, format_bytes(shape->Format) * shape->NumChannels,
                  (hipExtent){shape->Width, shape->Height, shape->Depth}, 1);
}

hipError_t hipFreeArray(hipArray_t array)
{
    return destroy(array);
}

hipError_t hipArrayDestroy(hipArray_t array) SAME_AS(hipFreeArray);

hipError_t hipFreeMipmappedArray(hipMipmappedArray_t array)
{
    return destroy(array);
}
