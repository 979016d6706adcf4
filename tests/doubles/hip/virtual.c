/* Virtual memory. A handle's memory goes when it has been both released and unmapped. */
#include "double.h"

#include <sys/mman.h>

struct ihipMemGenericAllocationHandle {
    int device;
    size_t bytes, references;
    char *contents;
};

static hipError_t create(const hipMemAllocationProp *properties, size_t bytes,
                         hipMemGenericAllocationHandle_t *out)
{
    int device = properties->location.id;
    if (properties->location.type != hipMemLocationTypeDevice || !is_device(device) || !bytes)
        return hipErrorInvalidValue;
    if (!charge(device, bytes))
        return hipErrorOutOfMemory;
    *out = new_zeroed(sizeof **out);
    **out = (struct ihipMemGenericAllocationHandle){device, bytes, 1,
                                                    map_pages(bytes, PROT_READ | PROT_WRITE)};
    return hipSuccess;
}

static hipError_t release(hipMemGenericAllocationHandle_t handle)
{
    if (!--handle->references) {
        refund(handle->device, handle->bytes);
        munmap(handle->contents, handle->bytes);
        free(handle);
    }
    return hipSuccess;
}

static hipError_t map(void *address, size_t bytes, hipMemGenericAllocationHandle_t handle)
{
    if (bytes > handle->bytes || block_around(address, 1))
        return hipErrorInvalidValue;
    handle->references++;
    return add_block(
        (struct block){address, handle->contents, bytes, MAPPED, handle->device, .handle = handle},
        &address);
}

static hipError_t unmap(char *address, size_t bytes)
{
    for (char *end = address + bytes; address < end;) {
        struct block *block = block_at(address);
        if (!block || !block->handle)
            return hipErrorInvalidValue;
        address += block->bytes;
        release(block->handle);
        free_block(block);
    }
    return hipSuccess;
}

static hipError_t retain(const struct block *block, hipMemGenericAllocationHandle_t *out)
{
    if (!block || !block->handle)
        return hipErrorInvalidValue;
    *out = block->handle;
    block->handle->references++;
    return hipSuccess;
}

hipError_t hipMemAddressReserve(void **out, size_t bytes, size_t alignment, void *hint,
                                unsigned long long flags)
{
    *out = map_pages(bytes, PROT_NONE);
    return CALL(hipSuccess);
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t *out, size_t bytes,
                        const hipMemAllocationProp *properties, unsigned long long flags)
{
    return CALL(create(properties, bytes, out));
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle)
{
    return CALL(release(handle));
}

hipError_t hipMemMap(void *address, size_t bytes, size_t offset,
                     hipMemGenericAllocationHandle_t handle, unsigned long long flags)
{
    return CALL(offset ? hipErrorInvalidValue : map(address, bytes, handle));
}

hipError_t hipMemUnmap(void *address, size_t bytes)
{
    return CALL(unmap(address, bytes));
}

hipError_t hipMemRetainAllocationHandle(hipMemGenericAllocationHandle_t *out, void *address)
{
    return CALL(retain(block_around(address, 1), out));
}
