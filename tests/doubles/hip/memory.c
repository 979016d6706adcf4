/* The book of blocks; and plain, managed and pinned memory. */
#include "double.h"

#include <sys/mman.h>

/* All the memory that the host will lock or manage in one piece. */
#define HOST_BYTES ((size_t)64 << 30)

static struct block *blocks;

static char *map_pages(size_t bytes, int protection)
{
    char *pages = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        forbid("mmap failed");
    return pages;
}

hipError_t check_allocation(size_t bytes)
{
    if (setting("DOUBLE_HIP_BROKEN", 0))
        return hipErrorIllegalAddress;
    return bytes > HOST_BYTES ? hipErrorOutOfMemory : hipSuccess;
}

hipError_t add_block(struct block block, void **out)
{
    *out = NULL;
    if (!block.bytes)
        return hipSuccess;
    block.contents = map_pages(block.bytes, PROT_READ | PROT_WRITE);
    bool is_on_device = block.origin == PLAIN || block.origin == POOLED;
    *out = block.address = is_on_device ? map_pages(block.bytes, PROT_NONE) : block.contents;
    block.next = blocks;
    blocks = new_zeroed(sizeof block);
    *blocks = block;
    return hipSuccess;
}

struct block *block_around(const void *address, size_t bytes)
{
    for (struct block *block = blocks; block; block = block->next) {
        size_t offset = (uintptr_t)address - (uintptr_t)block->address;
        if (offset < block->bytes && bytes <= block->bytes - offset)
            return block;
    }
    return NULL;
}

struct block *block_at(const void *address)
{
    struct block *block = block_around(address, 1);
    return block && block->address == address && !block->is_leaving ? block : NULL;
}

void free_block(struct block *block)
{
    struct block **link = &blocks;
    while (*link != block)
        link = &(*link)->next;
    *link = block->next;
    if (block->pool)
        return_to_pool(block);
    else if (block->origin == PLAIN)
        refund(block->device, block->bytes);
    if (block->address != block->contents)
        munmap(block->address, block->bytes);
    munmap(block->contents, block->bytes);
    free(block);
}

static hipError_t allocate(enum origin origin, size_t bytes, void **out)
{
    struct block block = {.bytes = bytes, .origin = origin};
    block.device = origin == PINNED ? HOST : current_device;
    hipError_t result = check_allocation(bytes);
    if (!result && origin == PLAIN && !charge(block.device, bytes))
        result = hipErrorOutOfMemory;
    return result ?: add_block(block, out);
}

/* It waits for the device, as HIP's does. */
static hipError_t release(void *address, bool is_pinned)
{
    if (!address)
        return hipSuccess;
    finish_device(current_device);
    struct block *block = block_at(address);
    if (!block || (block->origin == PINNED) != is_pinned)
        return hipErrorInvalidValue;
    free_block(block);
    return hipSuccess;
}

hipError_t hipMalloc(void **out, size_t bytes)
{
    return CALL(allocate(PLAIN, bytes, out));
}

hipError_t hipMallocManaged(void **out, size_t bytes, unsigned flags)
{
    bool is_valid = bytes && (flags == hipMemAttachGlobal || flags == hipMemAttachHost);
    return CALL(is_valid ? allocate(MANAGED, bytes, out) : hipErrorInvalidValue);
}

hipError_t hipHostMalloc(void **out, size_t bytes, unsigned flags)
{
    (void)flags;
    return CALL(allocate(PINNED, bytes, out));
}

hipError_t hipFree(void *address)
{
    return CALL(release(address, false));
}

hipError_t hipHostFree(void *address)
{
    return CALL(release(address, true));
}
