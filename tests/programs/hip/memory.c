/* Ways to get memory, and to be refused it. */
#include "rig.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* With the argument "leak", it frees nothing. */
SCENARIO(every_allocation)
{
    static char own[16 * KIB];
    void *plain[6], *host[4], *async[2];
    size_t pitch;
    hipPitchedPtr volume;
    hipArray_t arrays[4];
    hipMipmappedArray_t mipmap;
    hipMemGenericAllocationHandle_t handle;
    hipChannelFormatDesc two_halves = {16, 16, 0, 0, hipChannelFormatKindFloat};
    HIP_ARRAY_DESCRIPTOR image = {64, 32, HIP_AD_FORMAT_FLOAT, 4};
    HIP_ARRAY3D_DESCRIPTOR cube = {16, 8, 4, HIP_AD_FORMAT_HALF, 2};

    OK(hipMalloc(&plain[0], 1 * MIB));
    OK(hipExtMallocWithFlags(&plain[1], 2 * MIB, hipDeviceMallocFinegrained));
    OK(hipMallocPitch(&plain[2], &pitch, 1000, 30));
    OK(hipMemAllocPitch(&plain[3], &pitch, 1000, 31, 4));
    OK(hipMalloc3D(&volume, (hipExtent){500, 10, 3}));
    OK(hipMallocManaged(&plain[4], 3 * MIB, hipMemAttachGlobal));
    OK(hipHostMalloc(&host[0], 4 * MIB, hipHostMallocPortable));
    OK(hipHostAlloc(&host[1], 5 * MIB, 0));
    OK(hipMallocHost(&host[2], 6 * MIB));
    OK(hipMemAllocHost(&host[3], 7 * MIB));
    OK(hipHostRegister(own, sizeof own, 0));
    OK(hipMallocArray(&arrays[0], &two_halves, 100, 0, 0));
    OK(hipMalloc3DArray(&arrays[1], &two_halves, (hipExtent){10, 10, 10}, 0));
    OK(hipArrayCreate(&arrays[2], &image));
    OK(hipArray3DCreate(&arrays[3], &cube));
    OK(hipMallocMipmappedArray(&mipmap, &two_halves, (hipExtent){64, 64, 0}, 3, 0));
    OK(hipMalloc(&plain[5], 0));

    /* A stream, a pool and a set of properties each name a device, whatever is current. */
    hipStream_t far = create_stream(1);
    OK(hipMallocAsync(&async[0], 8 * MIB, far));
    OK(hipMallocFromPoolAsync(&async[1], 16 * MIB, create_pool(1), NULL));
    OK(hipMemCreate(&handle, 10 * MIB, ON_DEVICE(1), 0));
    if (argument_is(0, "leak"))
        return;

    /* Nor does a free need the block's own device. */
    OK(hipSetDevice(1));
    for (size_t i = 0; i < COUNT(plain); i++)
        OK(hipFree(plain[i]));
    OK(hipFree(volume.ptr));
    for (size_t i = 0; i < COUNT(host); i++)
        OK(i % 2 ? hipFreeHost(host[i]) : hipHostFree(host[i]));
    OK(hipHostUnregister(own));
    for (size_t i = 0; i < COUNT(arrays); i++)
        OK(i < 2 ? hipFreeArray(arrays[i]) : hipArrayDestroy(arrays[i]));
    OK(hipFreeMipmappedArray(mipmap));
    OK(hipFreeAsync(async[0], far));
    OK(hipFree(async[1]));
    OK(hipMemRelease(handle));
    OK(hipDeviceSynchronize());
}

SCENARIO(peak_and_leak)
{
    void *weights = ALLOCATE(100 * MIB);
    for (int step = 0; step < 3; step++)
        OK(hipFree(ALLOCATE(50 * MIB)));
    ALLOCATE(7 * MIB);
    OK(hipFree(weights));
}

/* Its argument names the function that is refused 2000 MiB. */
SCENARIO(out_of_memory)
{
    void *block;
    size_t pitch;
    hipMemGenericAllocationHandle_t handle;
    ALLOCATE(3000 * MIB);
    if (argument_is(0, "hipMalloc"))
        EXPECT(hipMalloc(&block, 2000 * MIB), hipErrorOutOfMemory);
    else if (argument_is(0, "hipMallocPitch"))
        EXPECT(hipMallocPitch(&block, &pitch, MIB, 2000), hipErrorOutOfMemory);
    else if (argument_is(0, "hipMallocAsync"))
        EXPECT(hipMallocAsync(&block, 2000 * MIB, NULL), hipErrorOutOfMemory);
    else
        EXPECT(hipMemCreate(&handle, 2000 * MIB, ON_DEVICE(0), 0), hipErrorOutOfMemory);
    EXPECT(hipGetLastError(), hipErrorOutOfMemory);
    OK(hipGetLastError());
}

SCENARIO(other_errors)
{
    void *block = ALLOCATE(MIB), *refused;
    EXPECT(hipMallocManaged(&refused, MIB, 77), hipErrorInvalidValue);
    EXPECT(hipHostFree(block), hipErrorInvalidValue);
    EXPECT(hipFree((char *)block + 8), hipErrorInvalidValue);
}

/* The steps: m maps, u unmaps, r releases, and k retains the handle again. */
SCENARIO(virtual_steps)
{
    const size_t bytes = 8 * MIB;
    hipMemGenericAllocationHandle_t handle;
    char *top;
    OK(hipMemAddressReserve((void **)&top, 4 * bytes, 0, NULL, 0));
    OK(hipMemCreate(&handle, bytes, ON_DEVICE(0), 0));
    for (const char *step = argument(0); *step; step++) {
        if (*step == 'm')
            OK(hipMemMap((top += bytes) - bytes, bytes, 0, handle, 0));
        else if (*step == 'u')
            OK(hipMemUnmap(top -= bytes, bytes));
        else
            OK(*step == 'r' ? hipMemRelease(handle)
                            : hipMemRetainAllocationHandle(&handle, top - 1));
    }
}

/* It ends with a block of 10 MiB, in a pool that it has trimmed to its argument. */
SCENARIO(pool_cache)
{
    void *large, *small;
    hipMemPool_t pool;
    OK(hipDeviceGetDefaultMemPool(&pool, 0));
    OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX}));
    OK(hipMallocAsync(&large, 75 * MIB, NULL));
    OK(hipMallocAsync(&small, 10 * MIB, NULL));
    OK(hipFreeAsync(large, NULL));
    OK(hipStreamSynchronize(NULL));
    OK(hipMemPoolTrimTo(pool, number_argument(0) * MIB));
}

SCENARIO(reset)
{
    const void *stub = kernel("again");
    OK(hipSetDevice(1));
    ALLOCATE(2 * MIB);
    OK(hipSetDevice(0));
    ALLOCATE(5 * MIB);
    LAUNCH(stub, 10, NULL);
    OK(hipDeviceReset());
    ALLOCATE(1 * MIB);
    LAUNCH(stub, 10, NULL);
    OK(hipDeviceSynchronize());
}

SCENARIO(resource_pool)
{
    vrs_resource *device, *pool;
    void *first, *second;
    vrs_pool_options options = {sizeof options, .initial_bytes = 64 * MIB};
    CHECK(vrs_hip_resource_create(NULL, &device) == VRS_OK);
    CHECK(vrs_pool_create(device, &options, &pool) == VRS_OK);
    CHECK(vrs_allocate(pool, 3 * MIB, NULL, &first) == VRS_OK);
    CHECK(vrs_allocate(pool, 5 * MIB, NULL, &second) == VRS_OK);
    vrs_deallocate(pool, first, 3 * MIB, NULL);
    vrs_deallocate(pool, second, 5 * MIB, NULL);
    vrs_resource_release(pool);
    vrs_resource_release(device);
}
