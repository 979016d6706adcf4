/* The driver's book of addresses and of device memory. */
#include "driver.h"

#include <sys/mman.h>

/* In order of address. */
static struct block *blocks;

bool charge(CUdevice device, size_t bytes)
{
    if (device == HOST)
        return true;
    struct double_gpu *gpu = gpu_of(device);
    if (bytes > gpu->capacity_bytes - gpu->others_bytes - gpu->used_bytes)
        return false;
    gpu->used_bytes += bytes;
    return true;
}

void refund(CUdevice device, size_t bytes)
{
    if (device != HOST)
        gpu_of(device)->used_bytes -= bytes;
}

CUdevice device_at(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : HOST;
}

CUdeviceptr new_region(void)
{
    static CUdeviceptr last = (CUdeviceptr)32 << 40;
    return last += (CUdeviceptr)1 << 40;
}

struct block *add_block(struct block block, CUdeviceptr region)
{
    size_t alignment = block.bytes < MIB ? 512 : GRANULE_BYTES;
    struct block **link = &blocks;
    if (region)
        block.address = region;
    for (; *link && (*link)->address < block.address + block.bytes; link = &(*link)->next) {
        CUdeviceptr end = round_up((*link)->address + (*link)->bytes, alignment);
        if (region && end > block.address)
            block.address = end;
    }
    block.next = *link;
    *link = new_zeroed(sizeof block);
    **link = block;
    return *link;
}

struct block *block_around(CUdeviceptr address)
{
    struct block *block = blocks;
    while (block && address - block->address >= block->bytes)
        block = block->next;
    return block;
}

struct block *block_at(CUdeviceptr address)
{
    struct block *block = block_around(address);
    return block && block->address == address && !block->is_dormant ? block : NULL;
}

void trace_block(const struct block *block, CUpti_ActivityMemoryOperationType operation)
{
    static const CUpti_ActivityMemoryKind kinds[RESERVATION + 1] = {
        [PLAIN] = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        [MANAGED] = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
        [PINNED] = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
        [ARRAY] = CUPTI_ACTIVITY_MEMORY_KIND_ARRAY,
        [POOLED] = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
    };
    struct double_activity activity = {
        .kind = CUPTI_ACTIVITY_KIND_MEMORY2,
        .operation = (int)operation,
        .memory_kind = kinds[block->origin],
        .address = block->address,
        .bytes = block->bytes,
        .device = block->device == HOST ? INT32_MAX : (uint32_t)block->device,
        .context = block->context ? block->context->id : UINT32_MAX,
    };
    if (block->pool)
        describe_pool(block->pool, &activity);
    if (activity.memory_kind)
        trace(activity);
}

static void remove_block(struct block **link)
{
    struct block *block = *link;
    *link = block->next;
    release_contents(block, NULL);
    refund(block->device, block->charged_bytes);
    if (block->origin == MANAGED || block->origin == PINNED)
        munmap((void *)block->address, block->bytes);
    free(block);
}

void free_block(struct block *block)
{
    if (block->origin == GRAPH) {
        return_to_graphs(block);
        return;
    }
    if (block->pool)
        return_to_pool(block->pool, block->bytes);
    trace_block(block, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
    struct block **link = &blocks;
    while (*link != block)
        link = &(*link)->next;
    remove_block(link);
}

void free_blocks_of(CUcontext context)
{
    for (struct block **link = &blocks; *link;) {
        if ((*link)->context == context)
            remove_block(link);
        else
            link = &(*link)->next;
    }
}
