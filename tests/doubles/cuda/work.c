/* Kernels, copies and memsets. Each stream runs its work in order, in real time. */
#include "driver.h"

struct CUmod_st {
    struct CUfunc_st functions[64];
};

CUresult submit(CUstream handle, struct double_activity work)
{
    CUstream stream = stream_of(handle);
    if (!stream)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stream->capture) {
        add_work_node(stream->capture, work);
        return CUDA_SUCCESS;
    }
    uint64_t now_ns = double_now_ns();
    work.start_ns = stream->busy_until_ns > now_ns ? stream->busy_until_ns : now_ns;
    stream->busy_until_ns = work.end_ns += work.start_ns;
    work.device = (uint32_t)stream->context->device;
    work.context = stream->context->id;
    work.stream = stream->id;
    trace(work);
    return CUDA_SUCCESS;
}

static CUresult submit_and_wait(struct double_activity work)
{
    CUresult result = submit(NULL, work);
    if (!result)
        wait_until(stream_of(NULL)->busy_until_ns);
    return result;
}

/* There is one module, and it has a function of every name. */
ENTRY(cuModuleLoadData, module, image)
{
    static struct CUmod_st the_module;
    *module = &the_module;
    return CUDA_SUCCESS;
}

ENTRY(cuModuleGetFunction, hfunc, hmod, name)
{
    for (size_t i = 0; i < sizeof hmod->functions / sizeof *hmod->functions; i++) {
        *hfunc = &hmod->functions[i];
        if (!(*hfunc)->name)
            (*hfunc)->name = strdup(name);
        if (strcmp((*hfunc)->name, name) == 0)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

struct double_activity kernel_work(CUfunction function, unsigned grid_width)
{
    return (struct double_activity){CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                    .end_ns = grid_width * (uint64_t)1000, .name = function->name};
}

static CUresult launch(CUfunction function, unsigned grid_width, CUstream stream)
{
    return grid_width ? submit(stream, kernel_work(function, grid_width))
                      : CUDA_ERROR_INVALID_VALUE;
}

LAUNCH_ENTRY(cuLaunchKernel, _ptsz, f->name, f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY,
             blockDimZ, sharedMemBytes, hStream, kernelParams, extra)
{
    return launch(f, gridDimX, hStream);
}

LAUNCH_ENTRY(cuLaunchCooperativeKernel, _ptsz, f->name, f, gridDimX, gridDimY, gridDimZ, blockDimX,
             blockDimY, blockDimZ, sharedMemBytes, hStream, kernelParams)
{
    return launch(f, gridDimX, hStream);
}

LAUNCH_ENTRY(cuLaunchKernelEx, _ptsz, f->name, config, f, kernelParams, extra)
{
    return launch(f, config->gridDimX, config->hStream);
}

static CUpti_ActivityMemoryKind kind_at(CUdeviceptr address)
{
    const struct block *block = block_around(address);
    if (!block)
        return CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    if (block->origin == PINNED || block->origin == REGISTERED)
        return CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    return block->origin == MANAGED ? CUPTI_ACTIVITY_MEMORY_KIND_MANAGED
                                    : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
}

static struct double_activity copy_work(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    static const CUpti_ActivityMemcpyKind directions[2][2] = {
        {CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD},
        {CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD},
    };
    struct double_activity work = {CUPTI_ACTIVITY_KIND_MEMCPY, .end_ns = bytes, .bytes = bytes,
                                   .source_kind = kind_at(from), .memory_kind = kind_at(to)};
    work.operation = (int)directions[work.source_kind >= CUPTI_ACTIVITY_MEMORY_KIND_DEVICE]
                                    [work.memory_kind >= CUPTI_ACTIVITY_MEMORY_KIND_DEVICE];
    return work;
}

static struct double_activity peer_work(CUcontext to, CUcontext from, size_t bytes)
{
    return (struct double_activity){
        .kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
        .end_ns = bytes,
        .bytes = bytes,
        .operation = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
        .source_kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        .memory_kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        .source_device = (uint32_t)from->device,
        .destination_device = (uint32_t)to->device,
    };
}

static struct double_activity memset_work(CUdeviceptr to, size_t bytes)
{
    return (struct double_activity){CUPTI_ACTIVITY_KIND_MEMSET, .end_ns = bytes, .bytes = bytes,
                                    .memory_kind = kind_at(to)};
}

/* A call that waits for `work`, and one that takes a stream and does not. */
#define TRANSFER(name, async_name, work, ...) \
    TRANSFER_WITH(name, async_name, work, CUDA_SUCCESS, __VA_ARGS__)
#define TRANSFER_WITH(name, async_name, work, effect, ...) \
    STREAM_ENTRY(name, _ptds, __VA_ARGS__)                 \
    {                                                      \
        return submit_and_wait(work);                      \
    }                                                      \
    STREAM_ENTRY(async_name, _ptsz, __VA_ARGS__, hStream)  \
    {                                                      \
        return submit(hStream, work) ?: (effect);          \
    }

TRANSFER(cuMemcpy, cuMemcpyAsync, copy_work(dst, src, ByteCount), dst, src, ByteCount)
TRANSFER(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2,
         copy_work(dstDevice, (CUdeviceptr)srcHost, ByteCount), dstDevice, srcHost, ByteCount)
TRANSFER_WITH(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2,
              copy_work((CUdeviceptr)dstHost, srcDevice, ByteCount),
              transfer(hStream, srcDevice, ByteCount, dstHost, 0), dstHost, srcDevice, ByteCount)
TRANSFER(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, copy_work(dstDevice, srcDevice, ByteCount),
         dstDevice, srcDevice, ByteCount)
TRANSFER(cuMemcpy2D_v2, cuMemcpy2DAsync_v2,
         copy_work(pCopy->dstDevice ?: (CUdeviceptr)pCopy->dstHost,
                   pCopy->srcDevice ?: (CUdeviceptr)pCopy->srcHost,
                   pCopy->WidthInBytes * pCopy->Height),
         pCopy)
TRANSFER(cuMemcpyPeer, cuMemcpyPeerAsync, peer_work(dstContext, srcContext, ByteCount), dstDevice,
         dstContext, srcDevice, srcContext, ByteCount)
TRANSFER_WITH(cuMemsetD8_v2, cuMemsetD8Async, memset_work(dstDevice, N),
              transfer(hStream, dstDevice, N, NULL, uc), dstDevice, uc, N)
TRANSFER(cuMemsetD32_v2, cuMemsetD32Async, memset_work(dstDevice, 4 * N), dstDevice, ui, N)
