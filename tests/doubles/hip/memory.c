/* The book of blocks; and plain, pitched, managed, pinned and registered memory. */
#include "double.h"

#include <sys/mman.h>

/* All the memory that the host will lock or manage in one piece. */
#define HOST_BYTES ((size_t)64 << 30)

static struct block *blocks;

char *map_pages(size_t bytes, int protection)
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
    if (!block.address) {
        block.contents = map_pages(block.bytes, PROT_READ | PROT_WRITE);
        bool is_on_device = block.origin != MANAGED && block.origin != PINNED;
        block.address = is_on_device ? map_pages(block.bytes, PROT_NONE) : block.contents;
    }
    *out = block.address;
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
    if (block->origin != REGISTERED && block->origin != MAPPED) {
        if (block->address != block->contents)
            munmap(block->address, block->bytes);
        munmap(block->contents, block->bytes);
    }
    free(block);
}

hipError_t allocate_block(enum origin origin, size_t bytes, void **out)
{
    static uintptr_t hollow_address;
    *out = is_hollow ? (void *)(hollow_address += bytes) : NULL;
    if (is_hollow)
        return hipSuccess;
    struct block block = {.bytes = bytes, .origin = origin};
    block.device = origin == PINNED ? HOST : current_device;
    hipError_t result = check_unsafe_call() ?: check_allocation(bytes);
    if (!result && origin == PLAIN && !charge(block.device, bytes))
        result = hipErrorOutOfMemory;
    return result ?: add_block(block, out);
}

/* It waits for the device, as HIP's does. */
static hipError_t release(void *address, bool is_pinned)
{
    if (!address || is_hollow)
        return hipSuccess;
    hipError_t result = check_unsafe_call() ?: finish_device(current_device);
    if (result)
        return result;
    struct block *block = block_at(address);
    if (!block || (block->origin == PINNED) != is_pinned)
        return hipErrorInvalidValue;
    free_block(block);
    return hipSuccess;
}

hipError_t hipMalloc(void **out, size_t bytes)
{
    return CALL(allocate_block(PLAIN, bytes, out));
}

hipError_t hipMallocManaged(void **out, size_t bytes, unsigned flags)
{
    bool is_valid = bytes && (flags == hipMemAttachGlobal || flags == hipMemAttachHost);
    return CALL(is_valid ? allocate_block(MANAGED, bytes, out) : hipErrorInvalidValue);
}

hipError_t hipHostMalloc(void **out, size_t bytes, unsigned flags)
{
    return CALL(allocate_block(PINNED, bytes, out));
}

hipError_t hipFree(void *address)
{
    return CALL(release(address, false));
}

hipError_t hipHostFree(void *address)
{
    return CALL(release(address, true));
}

hipError_t hipExtMallocWithFlags(void **out, size_t bytes, unsigned flags)
{
    return CALL(allocate_block(PLAIN, bytes, out));
}

hipError_t hipMallocHost(void **out, size_t bytes) SAME_AS(hipMemAllocHost);
hipError_t hipHostAlloc(void **out, size_t bytes, unsigned flags) SAME_AS(hipHostMalloc);
hipError_t hipFreeHost(void *address) SAME_AS(hipHostFree);

hipError_t hipMemAllocHost(void **out, size_t bytes)
{
    return hipHostMalloc(out, bytes, 0);
}

hipError_t hipMallocPitch(void **out, size_t *pitch, size_t width, size_t height)
{
    *pitch = (width + 255) / 256 * 256;
    return hipMalloc(out, *pitch * height);
}

hipError_t hipMemAllocPitch(void **out, size_t *pitch, size_t width, size_t height,
                            unsigned element_bytes)
{
    return hipMallocPitch(out, pitch, width, height);
}

hipError_t hipMalloc3D(hipPitchedPtr *out, hipExtent extent)
{
    *out = (hipPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return hipMallocPitch(&out->ptr, &out->pitch, extent.width, extent.height * extent.depth);
}

hipError_t hipHostRegister(void *address, size_t bytes, unsigned flags)
{
    return CALL(
        block_around(address, 1)
            ? hipErrorHostMemoryAlreadyRegistered
            : add_block((struct block){address, address, bytes, REGISTERED, HOST}, &address));
}

static hipError_t unregister(struct block *block)
{
    if (!block || block->origin != REGISTERED)
        return hipErrorHostMemoryNotRegistered;
    finish_device(current_device);
    free_block(block);
    return hipSuccess;
}

hipError_t hipHostUnregister(void *address)
{
    return CALL(unregister(block_at(address)));
}

static hipError_t reset(void)
{
    finish_device(current_device);
    for (struct block *block = blocks, *next; block; block = next) {
        next = block->next;
        if (block->device == current_device)
            free_block(block);
    }
    destroy_streams(current_device);
    destroy_events(current_device);
    return hipSuccess;
}

hipError_t hipDeviceReset(void)
{
    return CALL(reset());
}

/* Before ROCm 6, asking about pageable memory is an error. */
static hipError_t describe(const struct block *block, void *address, hipPointerAttribute_t *out)
{
    *out = (hipPointerAttribute_t){0};
    if (!block)
        return HIP_VERSION_MAJOR < 6 ? hipErrorInvalidValue : hipSuccess;
    bool is_host = block->device == HOST;
    *out = (hipPointerAttribute_t){is_host ? hipMemoryTypeHost : hipMemoryTypeDevice,
                                   is_host ? 0 : block->device, address, is_host ? address : NULL,
                                   block->origin == MANAGED};
    return hipSuccess;
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *out, const void *address)
{
    return CALL(describe(block_around(address, 1), (void *)address, out));
}
