/* Memsets, copies and prefetches. */
#include "double.h"

static char *contents_at(const void *address, size_t bytes)
{
    const struct block *block = block_around(address, bytes);
    if (!block)
        forbid("work touched memory that is not allocated");
    return block->contents + ((const char *)address - block->address);
}

static void run_memset(const struct work *work)
{
    memset(contents_at(work->to, work->bytes), work->value, work->bytes);
}

static void run_copy(const struct work *work)
{
    bool is_to_host = work->value == hipMemcpyDeviceToHost;
    bool is_from_host = work->value == hipMemcpyHostToDevice;
    memcpy(is_to_host ? work->to : contents_at(work->to, work->bytes),
           is_from_host ? work->from : contents_at(work->from, work->bytes), work->bytes);
}

static hipError_t prefetch(const struct block *block, int device, hipStream_t stream)
{
    if (!block || block->origin != MANAGED)
        return hipErrorInvalidValue;
    return is_device(device) ? submit(stream, (struct work){0}) : hipErrorInvalidDevice;
}

hipError_t hipMemsetAsync(void *to, int value, size_t bytes, hipStream_t stream)
{
    return CALL(
        submit(stream, (struct work){run_memset, .to = to, .bytes = bytes, .value = value}));
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream)
{
    return CALL(submit(stream, (struct work){run_copy, {0}, to, from, bytes, (int)kind}));
}

hipError_t hipMemPrefetchAsync(const void *address, size_t bytes, int device, hipStream_t stream)
{
    return CALL(prefetch(block_around(address, bytes), device, stream));
}
