/* Stream-ordered pools. They grow in steps, and shrink in silence when the program synchronises. */
#include "driver.h"

#define STEP_BYTES (32 * MIB)

struct CUmemPoolHandle_st {
    CUdevice device;
    CUdeviceptr region;
    size_t reserved_bytes, used_bytes, threshold_bytes;
    size_t max_bytes; /* 0 for no limit */
    bool is_destroyed;
    struct CUmemPoolHandle_st *next;
};

static CUmemoryPool pools, default_pools[GPU_COUNT], current_pools[GPU_COUNT];

void describe_pool(CUmemoryPool pool, struct double_activity *activity)
{
    activity->pool.address = pool->region;
    activity->pool.bytes = pool->reserved_bytes;
    activity->pool.used_bytes = pool->used_bytes;
    activity->pool.threshold_bytes = pool->threshold_bytes;
}

static void trace_pool(CUmemoryPool pool, CUpti_ActivityMemoryPoolOperationType operation,
                       size_t kept_bytes)
{
    struct double_activity activity = {
        .kind = CUPTI_ACTIVITY_KIND_MEMORY_POOL,
        .operation = (int)operation,
        .bytes = kept_bytes,
        .device = pool->device == HOST ? INT32_MAX : (uint32_t)pool->device,
    };
    describe_pool(pool, &activity);
    trace(activity);
}

static CUmemoryPool new_pool(CUdevice device)
{
    CUmemoryPool pool = new_zeroed(sizeof *pool);
    *pool = (struct CUmemPoolHandle_st){device, new_region(), .next = pools};
    trace_pool(pool, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_CREATED, 0);
    return pools = pool;
}

static CUmemoryPool default_pool(CUdevice device)
{
    return default_pools[device] ?: (default_pools[device] = new_pool(device));
}

static CUmemoryPool current_pool(CUdevice device)
{
    CUmemoryPool pool = current_pools[device];
    return pool && !pool->is_destroyed ? pool : default_pool(device);
}

static void trim(CUmemoryPool pool, size_t kept_bytes)
{
    if (kept_bytes >= pool->reserved_bytes)
        return;
    kept_bytes =
        round_up(kept_bytes > pool->used_bytes ? kept_bytes : pool->used_bytes, STEP_BYTES);
    refund(pool->device, pool->reserved_bytes - kept_bytes);
    pool->reserved_bytes = kept_bytes;
}

void shrink_pools(void)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        trim(pool, pool->threshold_bytes);
}

void return_to_pool(CUmemoryPool pool, size_t bytes)
{
    pool->used_bytes -= bytes;
    if (pool->is_destroyed)
        trim(pool, 0);
}

static CUresult allocate(CUmemoryPool pool, size_t bytes, CUstream handle, CUdeviceptr *out)
{
    CUstream stream = stream_of(handle);
    if (!stream)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stream->capture) {
        *out =
            add_alloc_node(stream->capture, pool ? pool->device : stream->context->device, bytes);
        return CUDA_SUCCESS;
    }
    pool = pool ?: current_pool(stream->context->device);
    size_t needed_bytes = round_up(pool->used_bytes + bytes, STEP_BYTES);
    if (needed_bytes > pool->reserved_bytes) {
        if ((pool->max_bytes && needed_bytes > pool->max_bytes) ||
            !charge(pool->device, needed_bytes - pool->reserved_bytes))
            return CUDA_ERROR_OUT_OF_MEMORY;
        pool->reserved_bytes = needed_bytes;
    }
    pool->used_bytes += bytes;
    const struct block *block = add_block(
        (struct block){.bytes = bytes, .origin = POOLED, .device = pool->device, .pool = pool},
        pool->region);
    trace_block(block, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
    *out = block->address;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemAllocAsync, _ptsz, dptr, bytesize, hStream)
{
    return allocate(NULL, bytesize, hStream, dptr);
}

STREAM_ENTRY(cuMemAllocFromPoolAsync, _ptsz, dptr, bytesize, pool, hStream)
{
    return allocate(pool, bytesize, hStream, dptr);
}

STREAM_ENTRY(cuMemFreeAsync, _ptsz, dptr, hStream)
{
    CUstream stream = stream_of(hStream);
    if (!stream)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stream->capture)
        return add_free_node(stream->capture, dptr);
    struct block *block = block_at(dptr);
    if (!block)
        return CUDA_ERROR_INVALID_VALUE;
    release_contents(block, stream);
    free_block(block);
    return CUDA_SUCCESS;
}

ENTRY(cuMemPoolCreate, pool, poolProps)
{
    *pool = new_pool(device_at(poolProps->location));
#if CUDA_VERSION >= 12020
    (*pool)->max_bytes = poolProps->maxSize;
#endif
    return CUDA_SUCCESS;
}

/* Its blocks stay valid, and may be freed later. */
ENTRY(cuMemPoolDestroy, pool)
{
    if (pool->device != HOST && pool == default_pools[pool->device])
        return CUDA_ERROR_INVALID_VALUE;
    trace_pool(pool, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED, 0);
    pool->is_destroyed = true;
    trim(pool, 0);
    return CUDA_SUCCESS;
}

ENTRY(cuMemPoolTrimTo, pool, minBytesToKeep)
{
    trim(pool, minBytesToKeep);
    trace_pool(pool, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED, minBytesToKeep);
    return CUDA_SUCCESS;
}

ENTRY(cuMemPoolGetAttribute, pool, attr, value)
{
    if (attr != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT && attr != CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        return CUDA_ERROR_NOT_SUPPORTED;
    *(cuuint64_t *)value =
        attr == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ? pool->used_bytes : pool->reserved_bytes;
    return CUDA_SUCCESS;
}

ENTRY(cuMemPoolSetAttribute, pool, attr, value)
{
    if (attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->threshold_bytes = *(const cuuint64_t *)value;
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGetDefaultMemPool, pool_out, dev)
{
    *pool_out = default_pool(dev);
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGetMemPool, pool, dev)
{
    *pool = current_pool(dev);
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceSetMemPool, dev, pool)
{
    current_pools[dev] = pool;
    return CUDA_SUCCESS;
}
