/* Stream-ordered pools. They grow in steps, and shrink when the program synchronises. */
#include "double.h"

#define STEP_BYTES (8 * MIB)

struct ihipMemPoolHandle_t {
    int device;
    size_t reserved_bytes, threshold_bytes;
    size_t used_bytes;    /* with what is leaving */
    size_t leaving_bytes; /* freed in a stream that has not got there */
    struct ihipMemPoolHandle_t *next;
};

static hipMemPool_t pools, default_pools[MAX_DEVICES], current_pools[MAX_DEVICES];

static size_t whole_steps(size_t bytes)
{
    return (bytes + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES;
}

static hipError_t trim(hipMemPool_t pool, size_t kept_bytes)
{
    if (kept_bytes < pool->reserved_bytes) {
        kept_bytes = whole_steps(kept_bytes > pool->used_bytes ? kept_bytes : pool->used_bytes);
        refund(pool->device, pool->reserved_bytes - kept_bytes);
        pool->reserved_bytes = kept_bytes;
    }
    return hipSuccess;
}

void shrink_pools(void)
{
    for (hipMemPool_t pool = pools; pool; pool = pool->next)
        trim(pool, pool->threshold_bytes);
}

void return_to_pool(const struct block *block)
{
    block->pool->used_bytes -= block->bytes;
    block->pool->leaving_bytes -= block->is_leaving ? block->bytes : 0;
}

static hipMemPool_t new_pool(int device)
{
    hipMemPool_t pool = new_zeroed(sizeof *pool);
    *pool = (struct ihipMemPoolHandle_t){device, .next = pools};
    return pools = pool;
}

static hipError_t create(const hipMemPoolProps *properties, hipMemPool_t *out)
{
    if (properties->allocType != hipMemAllocationTypePinned ||
        properties->location.type != hipMemLocationTypeDevice ||
        !is_device(properties->location.id))
        return hipErrorInvalidValue;
    *out = new_pool(properties->location.id);
    return hipSuccess;
}

static hipError_t allocate(hipMemPool_t pool, size_t bytes, void **out)
{
    size_t needed_bytes = whole_steps(pool->used_bytes + bytes);
    if (needed_bytes > pool->reserved_bytes) {
        if (!charge(pool->device, needed_bytes - pool->reserved_bytes))
            return hipErrorOutOfMemory;
        pool->reserved_bytes = needed_bytes;
    }
    pool->used_bytes += bytes;
    return add_block(
        (struct block){.bytes = bytes, .origin = POOLED, .device = pool->device, .pool = pool},
        out);
}

static hipMemPool_t default_pool(int device)
{
    return default_pools[device] ?: (default_pools[device] = new_pool(device));
}

static hipMemPool_t current_pool(int device)
{
    return current_pools[device] ?: default_pool(device);
}

static hipError_t get_pool(hipMemPool_t (*choose)(int device), int device, hipMemPool_t *out)
{
    if (!is_device(device))
        return hipErrorInvalidDevice;
    *out = choose(device);
    return hipSuccess;
}

static hipError_t set_pool(int device, hipMemPool_t pool)
{
    if (pool->device != device)
        return hipErrorInvalidDevice;
    current_pools[device] = pool;
    return hipSuccess;
}

/* With no pool, it takes the current one of the stream's device. */
static hipError_t allocate_in_turn(hipMemPool_t pool, size_t bytes, hipStream_t handle, void **out)
{
    hipError_t result = check_allocation(bytes) ?: submit(handle, (struct work){0});
    if (result)
        return result;
    hipStream_t stream = stream_of(handle);
    if (stream->capture)
        return add_block((struct block){NULL, NULL, bytes, IN_GRAPH, stream->device}, out);
    return allocate(pool ?: current_pool(stream->device), bytes, out);
}

static void run_free(const struct work *work)
{
    free_block(work->to);
}

static hipError_t free_in_turn(struct block *block, hipStream_t stream)
{
    if (block && block->origin == IN_GRAPH)
        return submit(stream, (struct work){0});
    if (!block || !block->pool)
        return hipErrorInvalidValue;
    hipError_t result = submit(stream, (struct work){run_free, .to = block});
    if (!result) {
        block->is_leaving = true;
        block->pool->leaving_bytes += block->bytes;
    }
    return result;
}

static hipError_t get_attribute(hipMemPool_t pool, hipMemPoolAttr attribute, uint64_t *out)
{
    if (attribute == hipMemPoolAttrReservedMemCurrent)
        *out = pool->reserved_bytes;
    else if (attribute == hipMemPoolAttrUsedMemCurrent)
        *out = pool->used_bytes - pool->leaving_bytes;
    else
        return hipErrorInvalidValue;
    return hipSuccess;
}

static hipError_t set_threshold(hipMemPool_t pool, uint64_t bytes)
{
    pool->threshold_bytes = bytes;
    return hipSuccess;
}

hipError_t hipMemPoolCreate(hipMemPool_t *out, const hipMemPoolProps *properties)
{
    return CALL(create(properties, out));
}

/* Its blocks stay valid, and may be freed later. */
hipError_t hipMemPoolDestroy(hipMemPool_t pool)
{
    return CALL(set_threshold(pool, 0) ?: trim(pool, 0));
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t kept_bytes)
{
    return CALL(trim(pool, kept_bytes));
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value)
{
    return CALL(get_attribute(pool, attribute, value));
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value)
{
    return CALL(attribute == hipMemPoolAttrReleaseThreshold
                    ? set_threshold(pool, *(const uint64_t *)value)
                    : hipErrorInvalidValue);
}

hipError_t hipMallocFromPoolAsync(void **out, size_t bytes, hipMemPool_t pool, hipStream_t stream)
{
    return CALL(allocate_in_turn(pool, bytes, stream, out));
}

hipError_t hipFreeAsync(void *address, hipStream_t stream)
{
    return CALL(free_in_turn(block_at(address), stream));
}

hipError_t hipMallocAsync(void **out, size_t bytes, hipStream_t stream)
{
    return CALL(allocate_in_turn(NULL, bytes, stream, out));
}

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t *out, int device)
{
    return CALL(get_pool(default_pool, device, out));
}

hipError_t hipDeviceGetMemPool(hipMemPool_t *out, int device)
{
    return CALL(get_pool(current_pool, device, out));
}

hipError_t hipDeviceSetMemPool(int device, hipMemPool_t pool)
{
    return CALL(set_pool(device, pool));
}
