/* Memory that belongs to a context: plain, managed, pinned, arrays, and other processes'. */
#include "driver.h"

#include <sys/mman.h>
#include <unistd.h>

/* All the memory that the host will lock or manage in one piece. */
#define HOST_BYTES ((size_t)64 << 30)

static CUdeviceptr common_region(void)
{
    static CUdeviceptr region;
    return region ?: (region = new_region());
}

static CUresult allocate(enum origin origin, size_t bytes, void *out)
{
    if (!has_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!bytes)
        return CUDA_ERROR_INVALID_VALUE;
    struct block block = {.bytes = bytes, .origin = origin, .context = double_current};
    block.device = origin == PINNED ? HOST : double_current->device;
    if (bytes > HOST_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (origin == MANAGED || origin == PINNED) {
        void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (pages == MAP_FAILED)
            return CUDA_ERROR_OUT_OF_MEMORY;
        block.address = (CUdeviceptr)pages;
    } else {
        block.charged_bytes = round_up(bytes, bytes < MIB ? 512 : GRANULE_BYTES);
        if (!charge(block.device, block.charged_bytes))
            return CUDA_ERROR_OUT_OF_MEMORY;
    }
    const struct block *added = add_block(block, block.address ? 0 : common_region());
    trace_block(added, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
    memcpy(out, &added->address, sizeof added->address);
    return CUDA_SUCCESS;
}

/* `origins` has a bit for each that the call accepts. */
static CUresult release(CUdeviceptr address, unsigned origins)
{
    struct block *block = block_at(address);
    if (!block || !(origins >> block->origin & 1))
        return CUDA_ERROR_INVALID_VALUE;
    free_block(block);
    return CUDA_SUCCESS;
}

ENTRY(cuMemGetInfo_v2, free, total)
{
    if (!has_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    const struct double_gpu *gpu = gpu_of(double_current->device);
    *total = gpu->capacity_bytes;
    *free = *total - gpu->others_bytes - gpu->used_bytes;
    return CUDA_SUCCESS;
}

ENTRY(cuMemAlloc_v2, dptr, bytesize)
{
    return allocate(PLAIN, bytesize, dptr);
}

ENTRY(cuMemAllocPitch_v2, dptr, pPitch, WidthInBytes, Height, ElementSizeBytes)
{
    CUresult result = allocate(PLAIN, round_up(WidthInBytes, 512) * Height, dptr);
    if (!result)
        *pPitch = round_up(WidthInBytes, 512);
    return result;
}

ENTRY(cuMemAllocManaged, dptr, bytesize, flags)
{
    return allocate(MANAGED, bytesize, dptr);
}

/* The first version, which CUDA 13's header hides and its driver keeps. */
#undef cuMemPrefetchAsync
CUresult first_prefetch(CUdeviceptr address, size_t bytes, CUdevice device,
                        CUstream stream) __asm__("cuMemPrefetchAsync");

static CUresult prefetch(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream)
{
    const struct block *block = block_around(address);
    if (!block || block->origin != MANAGED || address - block->address + bytes > block->bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (!gpu_of(device) || double_setting("DOUBLE_CUDA_NO_PREFETCH", 0))
        return CUDA_ERROR_INVALID_DEVICE;
    return stream_of(stream) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult first_prefetch(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream)
{
    cuMemPrefetchAsync_params params = {address, bytes, device, stream};
    struct double_call call = CALL(DRIVER, cuMemPrefetchAsync, cuMemPrefetchAsync, &params, NULL);
    return end_call(&call, begin_call(&call) ?: prefetch(address, bytes, device, stream));
}

ENTRY(cuMemFree_v2, dptr)
{
    return dptr ? release(dptr, 1 << PLAIN | 1 << MANAGED | 1 << POOLED | 1 << GRAPH)
                : CUDA_SUCCESS;
}

ENTRY(cuMemAllocHost_v2, pp, bytesize)
{
    return allocate(PINNED, bytesize, pp);
}

ENTRY(cuMemHostAlloc, pp, bytesize, Flags)
{
    return allocate(PINNED, bytesize, pp);
}

ENTRY(cuMemFreeHost, p)
{
    return release((CUdeviceptr)p, 1 << PINNED);
}

ENTRY(cuMemHostRegister_v2, p, bytesize, Flags)
{
    if (!has_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (block_around((CUdeviceptr)p))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    add_block((struct block){(CUdeviceptr)p, bytesize, 0, REGISTERED, HOST, double_current}, 0);
    return CUDA_SUCCESS;
}

ENTRY(cuMemHostUnregister, p)
{
    return release((CUdeviceptr)p, 1 << REGISTERED) ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED
                                                    : CUDA_SUCCESS;
}

/* It knows the formats of whole bytes, and neither layers nor cube maps. */
static size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    size_t element_bytes = 4, elements = 0;
    if (shape->Format == CU_AD_FORMAT_UNSIGNED_INT8 || shape->Format == CU_AD_FORMAT_SIGNED_INT8)
        element_bytes = 1;
    else if (shape->Format == CU_AD_FORMAT_UNSIGNED_INT16 ||
             shape->Format == CU_AD_FORMAT_SIGNED_INT16 || shape->Format == CU_AD_FORMAT_HALF)
        element_bytes = 2;
    for (unsigned i = 0; i < levels; i++)
        elements += (shape->Width >> i ?: 1) * (shape->Height >> i ?: 1) * (shape->Depth >> i ?: 1);
    return elements * element_bytes * shape->NumChannels;
}

ENTRY(cuArrayCreate_v2, pHandle, pAllocateArray)
{
    const CUDA_ARRAY_DESCRIPTOR *flat = pAllocateArray;
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width, flat->Height, 0, flat->Format, flat->NumChannels};
    return allocate(ARRAY, array_bytes(&shape, 1), pHandle);
}

ENTRY(cuArray3DCreate_v2, pHandle, pAllocateArray)
{
    return allocate(ARRAY, array_bytes(pAllocateArray, 1), pHandle);
}

ENTRY(cuMipmappedArrayCreate, pHandle, pMipmappedArrayDesc, numMipmapLevels)
{
    return allocate(ARRAY, array_bytes(pMipmappedArrayDesc, numMipmapLevels), pHandle);
}

ENTRY(cuArrayDestroy, hArray)
{
    return release((CUdeviceptr)hArray, 1 << ARRAY);
}

ENTRY(cuMipmappedArrayDestroy, hMipmappedArray)
{
    return release((CUdeviceptr)hMipmappedArray, 1 << ARRAY);
}

struct ipc_handle {
    pid_t owner;
    CUdeviceptr address;
    size_t bytes;
};

ENTRY(cuIpcGetMemHandle, pHandle, dptr)
{
    const struct block *block = block_at(dptr);
    if (!block)
        return CUDA_ERROR_INVALID_VALUE;
    *pHandle = (CUipcMemHandle){0};
    memcpy(pHandle, &(struct ipc_handle){getpid(), dptr, block->bytes}, sizeof(struct ipc_handle));
    return CUDA_SUCCESS;
}

/* Opening a handle again gives the same address, and takes one more close. */
ENTRY(cuIpcOpenMemHandle_v2, pdptr, handle, Flags)
{
    static CUdeviceptr region;
    struct ipc_handle theirs;
    memcpy(&theirs, &handle, sizeof theirs);
    if (!has_context() || theirs.owner == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    region = region ?: new_region();
    CUdeviceptr address = region + (theirs.address & (((CUdeviceptr)1 << 40) - 1));
    struct block *block = block_at(address)
                              ?: add_block((struct block){address, theirs.bytes, 0, SHARED,
                                                          double_current->device, double_current},
                                           0);
    block->opens++;
    *pdptr = address;
    return CUDA_SUCCESS;
}

ENTRY(cuIpcCloseMemHandle, dptr)
{
    struct block *block = block_at(dptr);
    return block && --block->opens > 0 ? CUDA_SUCCESS : release(dptr, 1 << SHARED);
}
