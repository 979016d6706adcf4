/* Memsets, copies and prefetches. */
#include "double.h"

#define BYTES_PER_NS 10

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

static int device_at(const void *address)
{
    const struct block *block = block_around(address, 1);
    return block ? block->device : HOST;
}

static void run_copy(const struct work *work)
{
    int kind = work->value;
    bool is_inferred = kind == hipMemcpyDefault || kind == hipMemcpyHostToHost;
    bool is_to_host = is_inferred ? device_at(work->to) == HOST : kind == hipMemcpyDeviceToHost;
    bool is_from_host = is_inferred ? device_at(work->from) == HOST : kind == hipMemcpyHostToDevice;
    memcpy(is_to_host ? work->to : contents_at(work->to, work->bytes),
           is_from_host ? work->from : contents_at(work->from, work->bytes), work->bytes);
}

static hipError_t move(hipStream_t stream, struct work work)
{
    work.duration_ns = work.bytes / BYTES_PER_NS;
    if (!work.to || (work.run == run_copy && !work.from))
        return hipErrorInvalidValue;
    return submit(stream, work);
}

static hipError_t copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream)
{
    hipError_t result =
        width > to_pitch || width > from_pitch ? hipErrorInvalidPitchValue : hipSuccess;
    for (size_t row = 0; !result && row < height; row++)
        result = move(
            stream,
            (struct work){
                run_copy, {0}, to + row * to_pitch, from + row * from_pitch, width, (int)kind});
    return result;
}

/* Makes a call that has returned `result` a synchronous one. */
static hipError_t then_wait(hipStream_t stream, hipError_t result)
{
    return result ?: CALL(finish_stream(stream));
}

static hipError_t prefetch(const struct block *block, int device, hipStream_t stream)
{
    if (!block || block->origin != MANAGED)
        return hipErrorInvalidValue;
    return is_device(device) ? submit(stream, (struct work){0}) : hipErrorInvalidDevice;
}

hipError_t hipMemsetAsync(void *to, int value, size_t bytes, hipStream_t stream)
{
    return CALL(move(stream, (struct work){run_memset, .to = to, .bytes = bytes, .value = value}));
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream)
{
    return CALL(move(stream, (struct work){run_copy, {0}, to, from, bytes, (int)kind}));
}

hipError_t hipMemPrefetchAsync(const void *address, size_t bytes, int device, hipStream_t stream)
{
    return CALL(prefetch(block_around(address, bytes), device, stream));
}

hipError_t hipMemcpyAsync_spt(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                              hipStream_t stream)
{
    return hipMemcpyAsync(to, from, bytes, kind, PER_THREAD(stream));
}

hipError_t hipMemcpyWithStream(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream)
{
    return then_wait(stream, hipMemcpyAsync(to, from, bytes, kind, stream));
}

hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind kind)
{
    return hipMemcpyWithStream(to, from, bytes, kind, NULL);
}

hipError_t hipMemcpy_spt(void *to, const void *from, size_t bytes, hipMemcpyKind kind)
{
    return hipMemcpyWithStream(to, from, bytes, kind, hipStreamPerThread);
}

/* ROCm 7 made the source const. */
#if HIP_VERSION_MAJOR >= 7
typedef const void *host_source;
#else
typedef void *host_source;
#endif

hipError_t hipMemcpyHtoD(void *to, host_source from, size_t bytes)
{
    return hipMemcpy(to, from, bytes, hipMemcpyHostToDevice);
}

hipError_t hipMemcpyDtoH(void *to, void *from, size_t bytes)
{
    return hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost);
}

hipError_t hipMemcpyDtoDAsync(void *to, void *from, size_t bytes, hipStream_t stream)
{
    return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                              size_t bytes, hipStream_t stream)
{
    return is_device(to_device) && is_device(from_device)
               ? hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, stream)
               : CALL(hipErrorInvalidDevice);
}

hipError_t hipMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream)
{
    return CALL(copy_rows(to, to_pitch, from, from_pitch, width, height, kind, stream));
}

/* Of one slice of linear memory. */
hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms *p, hipStream_t stream)
{
    return p && p->extent.depth == 1
               ? hipMemcpy2DAsync(p->dstPtr.ptr, p->dstPtr.pitch, p->srcPtr.ptr, p->srcPtr.pitch,
                                  p->extent.width, p->extent.height, p->kind, stream)
               : CALL(hipErrorInvalidValue);
}

hipError_t hipMemset(void *to, int value, size_t bytes)
{
    return then_wait(NULL, hipMemsetAsync(to, value, bytes, NULL));
}

hipError_t hipMemset_spt(void *to, int value, size_t bytes)
{
    return then_wait(hipStreamPerThread, hipMemsetAsync(to, value, bytes, hipStreamPerThread));
}

/* Of a value whose four bytes are alike. */
hipError_t hipMemsetD32Async(void *to, int value, size_t count, hipStream_t stream)
{
    return hipMemsetAsync(to, value, 4 * count, stream);
}
